"""Finds spaces and options with which an original runs, where no scenario gives them."""
