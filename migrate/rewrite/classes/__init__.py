"""Assembles a model class around its converted methods."""
