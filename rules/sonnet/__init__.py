"""Sonnet 1."""
