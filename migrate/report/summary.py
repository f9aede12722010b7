"""A migration's findings as terminal text, ending in what to do next."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from click import style

# What became of the changes.
Mode = Literal["written", "copied", "previewed"]

_COLOURS = {"error": "red", "decline": "yellow", "note": "cyan"}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def format_findings(found: Mapping[str, Any], mode: Mode) -> Iterator[str]:
    advised = set()
    for diagnostic in found["diagnostics"]:
        label = style(diagnostic["code"], fg=_COLOURS[diagnostic["severity"]], bold=True)
        place = f"{_place(diagnostic)}:{diagnostic['column']}"
        yield f"{place}: {label} {_printable(diagnostic['message'])}"
        if diagnostic["code"] not in advised and diagnostic["advice"]:
            advised.add(diagnostic["code"])
            yield style(f"    {diagnostic['advice']}", dim=True)
    if found["diagnostics"] and found["models"]:
        yield ""
    for model in found["models"]:
        if model["status"] == "declined":
            status = style("declined", fg="yellow", bold=True)
        else:
            status = style(
                "would migrate" if mode == "previewed" else "migrated", "green", bold=True
            )
        second = model.get("lstm_class", model["name"])
        added = f" (adds {second})" if second != model["name"] else ""
        yield f"{status} {model['name']}{added}  {_place(model)}"
    with_models = {model["path"] for model in found["models"] if model["status"] == "migrated"}
    for path in found["files_changed"]:
        if path not in with_models:
            verb = "would update" if mode == "previewed" else "updated"
            yield f"{style(verb, fg='green')} {_printable(path)}"


def format_summary(found: Mapping[str, Any], mode: Mode) -> str:
    statuses = [model["status"] for model in found["models"]]
    severities = [diagnostic["severity"] for diagnostic in found["diagnostics"]]
    would = "would be " if mode == "previewed" else ""
    counts = [
        _count(statuses.count("migrated"), "model", f" {would}migrated"),
        _count(statuses.count("declined"), "model", " declined"),
        _count(len(found["files_changed"]), "file", f" {would}changed"),
        _count(severities.count("note"), "note"),
        _count(severities.count("error"), "error"),
    ]
    if not statuses and not found["files_changed"]:
        counts.insert(0, _nothing_found(found))
    return style(", ".join(filter(None, counts)) + "." + _outlook(found, mode), bold=True)


def _nothing_found(found: Mapping[str, Any]) -> str:
    if checked := _count(found["files_checked"], "file"):
        return f"No legacy models in {checked}"
    others = _count(found["other_files_checked"], "file")
    return f"Nothing to change in {others}" if others else "No Python files found"


def _outlook(found: Mapping[str, Any], mode: Mode) -> str:
    if "project" not in found:
        return ""
    then = " then" * (mode == "previewed" and bool(found["files_changed"]))
    if left := _count(found["project"]["left_by_hand"], "place"):
        return f"\nThe project is{then} NOT expected to run as it did: see to the {left} above."
    return f"\nThe project is{then} expected to run." if found["files_changed"] else ""


def next_steps(found: Mapping[str, Any], mode: Mode, sets_keras: bool) -> Iterator[str]:
    migrated = any(model["status"] == "migrated" for model in found["models"])
    if mode == "previewed" and found["files_changed"]:
        yield "Run without --check or --diff to write the changes."
    elif migrated:
        if not sets_keras and not any("verdict" in model for model in found["models"]):
            # After a proof, its verdicts have said this.
            yield "Set TF_USE_LEGACY_KERAS=1 and install tf-keras: RLlib cannot train with Keras 3."
        yield "Keep trained weights: rnn-migrate checkpoint FILE --old OLD --new NEW --out DIR"
    if codes := [d["code"] for d in found["diagnostics"] if d["severity"] == "decline"]:
        yield f"Declined classes are untouched. To read more: rnn-migrate explain {codes[0]}"


def _count(number: int, noun: str, rest: str = "") -> str:
    return f"{number} {noun}{'s' * (number != 1)}{rest}" if number else ""


def _place(entry: Mapping[str, Any]) -> str:
    cell = f":cell {entry['cell']}" if "cell" in entry else ""
    return f"{_printable(entry['path'])}{cell}:{entry['line']}"


def _printable(text: str) -> str:
    """File names and source text must not drive the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
