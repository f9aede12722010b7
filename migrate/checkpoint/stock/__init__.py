"""RLlib's own networks: what each release built, and the same as source for today's."""
