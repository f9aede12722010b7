"""Feeds one batch to old RLlib's real loss and to a converted folder's, and compares them."""
