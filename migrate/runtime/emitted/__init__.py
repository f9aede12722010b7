"""Source that is copied into converted folders and projects. It is never imported."""
