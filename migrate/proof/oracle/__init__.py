"""Old RLlib's model layer, tf.contrib and Sonnet 1, rebuilt on today's TensorFlow.

It shares nothing with the rules, and the tests hold it to the real old libraries.
"""
