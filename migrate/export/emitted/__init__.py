"""Source that is copied into exported modules, one definition at a time."""
