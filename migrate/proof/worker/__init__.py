"""Code that runs in the worker processes, beside the user's models.

The legacy worker may be the user's own Python 3.6, where rnn-migrate is not installed. So
all but `replay.py` and `rlmodule.py` keeps to 3.6, and imports only what old Ray itself needs.
"""
