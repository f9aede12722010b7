"""The code around trainers: imports, calls, Tune, callbacks, results, and what is left."""
