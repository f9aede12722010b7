"""RLlib's model base classes, helpers and inputs."""
