"""Proves a model and writes the converted folder, for `checkpoint` and `export` alike."""
