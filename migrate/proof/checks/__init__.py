"""What a port is held to. Each module here registers one check, and what that leaves open."""
