"""A migration's findings as SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rnn_migrate import __version__
from rnn_migrate.diagnostics import CODES

_LEVELS = {"error": "error", "decline": "warning", "note": "note"}
# Work that `--check` found is no diagnostic, but a scan must show it.
_PENDING = {
    "id": "legacy-code",
    "shortDescription": {"text": "Legacy RLlib model code that rnn-migrate can rewrite."},
    "fullDescription": {"text": "This code does not run on current Ray, and can be rewritten."},
    "help": {"text": "Run rnn-migrate on the file."},
    "defaultConfiguration": {"level": "warning"},
}


def sarif_log(found: Mapping[str, Any], pending: bool) -> dict[str, Any]:
    """`pending` says that the changes were not written."""
    diagnostics = found["diagnostics"]
    rules = [_rule(code) for code in sorted({diagnostic["code"] for diagnostic in diagnostics})]
    results = [_result(d["code"], _LEVELS[d["severity"]], d["message"], d) for d in diagnostics]
    if pending and found["files_changed"]:
        rules.append(_PENDING)
        models = [model for model in found["models"] if model["status"] == "migrated"]
        others = sorted(set(found["files_changed"]) - {model["path"] for model in models})
        work = [(f"{model['name']} can be migrated.", model) for model in models]
        work += [("This file would change.", {"path": path, "line": 1}) for path in others]
        results += [_result("legacy-code", "warning", text, place) for text, place in work]
    run = {
        "tool": {"driver": {"name": "rnn-migrate", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _rule(id: str) -> dict[str, Any]:
    code = CODES[id]
    return {
        "id": code.id,
        "name": code.name,
        "shortDescription": {"text": code.summary},
        "fullDescription": {"text": f"{code.summary} {code.advice}".strip()},
        "help": {"text": code.advice},
        "defaultConfiguration": {"level": _LEVELS[code.severity]},
    }


def _result(rule: str, level: str, text: str, place: Mapping[str, Any]) -> dict[str, Any]:
    path = Path(place["path"])
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(place["path"]))
    location: dict[str, Any] = {"artifactLocation": {"uri": uri}}
    if "cell" in place:  # a line of a cell is not a line of the file
        text = f"Cell {place['cell']}, line {place['line']}: {text}"
    else:
        location["region"] = {"startLine": place["line"], "startColumn": place.get("column") or 1}
    return {
        "ruleId": rule,
        "level": level,
        "message": {"text": text},
        "locations": [{"physicalLocation": location}],
    }
