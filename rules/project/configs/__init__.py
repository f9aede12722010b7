"""Trainer configs, in Python, YAML and JSON: which reach RLlib, and what they become."""
