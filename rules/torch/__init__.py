"""The last hop: from ModelV2 to RLModule, and what keeps a ModelV2 from running today."""
