"""Finding, reading and safely writing files; settings."""
