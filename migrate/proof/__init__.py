"""Runs the legacy model and its port in processes of their own, and compares them."""
