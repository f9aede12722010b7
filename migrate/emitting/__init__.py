"""The definitions that we copy into users' projects, as far as their code uses them."""

from rnn_migrate.emitting.library import Library
from rnn_migrate.emitting.wrapping import LINE_LENGTH, wrapped

__all__ = ["LINE_LENGTH", "Library", "wrapped"]
