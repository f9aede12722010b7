"""The releases that the embedded runtime currently behaves as."""

from typing import Tuple

version: Tuple[int, ...] = (0, 7, 7)
loses_masks = False  # as Keras did before TensorFlow 1.15
tensorflow_major = 1  # of a plain `import tensorflow`
