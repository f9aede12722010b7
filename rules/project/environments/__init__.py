"""From gym to gymnasium."""
