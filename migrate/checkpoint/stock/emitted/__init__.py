"""Source that is copied into converted modules, and never imported."""
