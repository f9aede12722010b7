"""Source that is copied into users' projects, one definition at a time, and never imported."""
