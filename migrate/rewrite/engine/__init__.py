"""Runs the rules over a project's models, and checks the result."""
