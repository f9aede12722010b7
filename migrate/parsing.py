"""Python's own parser, made safe to call on users' text from several threads."""

from __future__ import annotations

import ast
import threading
import warnings

from rnn_migrate.collector import without_collecting

# Python 3.11 keeps one depth counter for all threads, and raises SystemError when two overlap.
# Other libraries parse without our lock, and get their turn only if a collection runs Python code.
_ONE_AT_A_TIME = threading.RLock()


def parse_module(text: str) -> ast.Module:
    with _ONE_AT_A_TIME, without_collecting(), warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def parse_expression(text: str) -> ast.expr:
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
        return ast.parse(text, mode="eval").body
