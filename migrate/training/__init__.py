"""What it takes for today's RLlib to train as an old release did."""
