"""Cells, the functions that run them, and RLlib's state."""
