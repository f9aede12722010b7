"""Code that was Keras already, and what Keras asks of the rest."""
