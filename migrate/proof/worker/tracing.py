"""Notes which of the user's lines run, also where TensorFlow runs them on the user's behalf."""

import contextlib
import importlib
import sys
from typing import Any, Dict, Iterator, Set, Tuple

from rnn_migrate.proof.worker import project

Line = Tuple[str, int]

_origins: Dict[str, Dict[int, Line]] = {}  # by file that AutoGraph wrote, then by its line
lines: Set[Line] = set()  # that ran since the last model was begun


def follow_autograph() -> None:
    """A layer's or cell's `call` runs as a copy that AutoGraph wrote, so keep its source map."""
    origin_info: Any = importlib.import_module("tensorflow.python.autograph.pyct.origin_info")
    create = origin_info.create_source_map

    def create_and_keep(*args: Any, **kwargs: Any) -> Any:
        source_map = create(*args, **kwargs)
        for copied, origin in source_map.items():
            if origin.loc.filename in project.files:
                line = (origin.loc.filename, origin.loc.lineno)
                _origins.setdefault(copied.filename, {})[copied.lineno] = line
        return source_map

    origin_info.create_source_map = create_and_keep


@contextlib.contextmanager
def tracing_lines() -> Iterator[None]:
    """In this thread."""
    previous = sys.gettrace()
    sys.settrace(_on_call)
    try:
        yield
    finally:
        sys.settrace(previous)


def _on_call(frame: Any, *_: Any) -> Any:
    path = frame.f_code.co_filename
    return _on_line if path in project.files or path in _origins else None


def _on_line(frame: Any, event: str, _: Any) -> Any:
    path, number = frame.f_code.co_filename, frame.f_lineno
    line = _origins[path].get(number) if path in _origins else (path, number)
    if event == "line" and line:
        lines.add(line)
    return _on_line
