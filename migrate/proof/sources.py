"""Gives a proof the code that it is about: the diff, the hashes, the classes, the blamed lines."""

from __future__ import annotations

import ast
import difflib
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from rnn_migrate.parsing import parse_module
from rnn_migrate.proof.records.class_ref import ClassRef
from rnn_migrate.proof.records.recording import Recording
from rnn_migrate.proof.records.results import Excerpt, Proof
from rnn_migrate.weights.variables import SourceLine


def add_sources(proof: Proof, recording: Recording, port: ClassRef, files: set[str]) -> None:
    """`files` are those that the port loaded."""
    old, new = recording.sources, {name: port.read(port.root / name) for name in sorted(files)}
    old_names = {name: name for name in new} | {port.relative(port.path): recording.path}
    for name, text in new.items():
        lines = old.get(old_names[name], "").splitlines(), text.splitlines()
        diff = difflib.unified_diff(*lines, old_names[name], name, lineterm="")
        proof.diff += "".join(f"{line}\n" for line in diff)
    proof.hashes = {
        side: {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
        for side, texts in (("old", old), ("new", new))
    }
    for found in (run.divergence for run in proof.runs if run.divergence):
        found.old_line, found.new_line = _quoted(found.old_line, old), _quoted(found.new_line, new)
    proof.classes = list(dict.fromkeys(_classes(proof, recording, port, old_names)))


def add_export(proof: Proof, path: Path, name: str) -> None:
    """Sets the class `name`, which was printed to `path`, beside the original."""
    text = path.read_text("utf-8")
    node = next(
        n for n in parse_module(text).body if isinstance(n, ast.ClassDef) and n.name == name
    )
    originals = [old for old, _ in proof.classes if old.lines] or [Excerpt("", "", range(0))]
    proof.classes = [(originals[0], Excerpt(path.name, text, _lines(node))), *proof.classes]


def _classes(
    proof: Proof, recording: Recording, port: ClassRef, old_names: Mapping[str, str]
) -> Iterator[tuple[Excerpt, Excerpt]]:
    """Each class that the port is made of, beside the class that it was, if there was one."""
    for run in proof.runs:
        for path, node in port.for_setup(run.setup).lineage():
            name = port.relative(path)
            old_path = old_names.get(name, name)
            text = recording.sources.get(old_path, "")
            wanted = recording.name if node.name == port.name else node.name
            classes = (n for n in ast.walk(parse_module(text)) if isinstance(n, ast.ClassDef))
            before = next((n for n in classes if n.name == wanted), None)
            after = Excerpt(name, port.read(path), _lines(node))
            yield Excerpt(old_path, text, _lines(before) if before else range(0)), after


def _lines(node: ast.ClassDef) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _quoted(line: SourceLine | None, sources: Mapping[str, str]) -> SourceLine | None:
    if line is None:
        return None
    text = sources.get(line.path, "").splitlines()[line.line - 1 : line.line]
    return SourceLine(line.path, line.line, "".join(text).strip())
