"""Runs the rules, assembles each class, and checks the result."""
