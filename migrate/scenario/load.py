"""Reads scenarios from TOML, naming whatever is mistyped."""

from __future__ import annotations

import codecs
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from rnn_migrate.errors import MigrateError, suggestion
from rnn_migrate.scenario.old_config import check_model_config
from rnn_migrate.scenario.record import Framework, Scenario
from rnn_migrate.scenario.spaces import parse_space
from rnn_migrate.scenario.versions import parse_version

ALGORITHMS = ("PPO", "APPO", "IMPALA", "A3C", "A2C", "PG", "MARWIL", "DQN", "APEX", "ES", "ARS")


def load_scenarios(path: Path) -> list[Scenario]:
    """The `[[scenario]]` tables of a file, or those that a pyproject.toml holds for this tool."""
    document = read_toml(path)
    if "tool" in document:
        document = {"scenario": tool_table(document, path).get("scenario")}
    check_keys(document, ["scenario"], str(path))
    if not document.get("scenario"):
        raise MigrateError(f"{path} holds no [[scenario]] table.")
    return scenarios_from(document["scenario"], path)


def scenarios_from(tables: Any, path: Path) -> list[Scenario]:
    if isinstance(tables, dict):  # written [scenario], which can only mean one
        tables = [tables]
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise MigrateError(f"{path}: write each scenario as a [[scenario]] table.")
    return [_scenario(table, path, number) for number, table in enumerate(tables, 1)]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        # Windows editors and PowerShell add a byte order mark, which TOML does not allow.
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except OSError as error:
        raise MigrateError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise MigrateError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise MigrateError(f"{path} is not valid TOML: {error}.") from None


def tool_table(pyproject: Mapping[str, Any], path: Path) -> dict[str, Any]:
    tools = pyproject.get("tool", {})
    table = tools.get("rnn-migrate", tools.get("rnn_migrate", {})) if isinstance(tools, dict) else 0
    if not isinstance(table, dict):
        raise MigrateError(f"{path}: [tool.rnn-migrate] must be a table.")
    return table


def check_keys(table: Iterable[str], known: Iterable[str], where: str) -> None:
    for key in table:
        if key not in known:
            raise MigrateError(f"{where}: unknown key {key!r}. {suggestion(key, known)}")


def _scenario(table: Mapping[str, Any], path: Path, number: int) -> Scenario:
    where = f"{path}, scenario {number}"
    check_keys(table, KEYS, where)
    fields = {}
    for key, value in table.items():
        try:
            fields[key] = KEYS[key](value, path.absolute().parent)
        except MigrateError as error:
            raise MigrateError(f"{where}, {key}: {error}") from None
    config = {**fields.pop("config", {}), **fields.pop("extra_config", {})}
    return Scenario(**fields, config=config)


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise MigrateError(f"expected text in quotes, not {value!r}.")
    return value.strip()


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise MigrateError(f"expected true or false, not {value!r}.")
    return value


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise MigrateError(f"expected a table such as {{ key = 1 }}, not {value!r}.")
    return value


def _model(value: Any) -> str:
    text = _text(value).replace("\\", "/")
    if not text.rpartition(":")[2].isidentifier():
        raise MigrateError(f'{value!r} names no class. Write "MyModel" or "my/file.py:MyModel".')
    return text


def _algorithm(value: Any) -> str:
    name = _text(value).upper()
    if name not in ALGORITHMS:
        raise MigrateError(f"{value!r} is not a known algorithm. {suggestion(name, ALGORITHMS)}")
    return name


def _framework(value: Any) -> str:
    name, known = _text(value).lower(), get_args(Framework)
    name = "tf2" if name == "tfe" else name  # which RLlib also called eager mode
    if name not in known:
        raise MigrateError(f"{value!r} is not a framework. {suggestion(name, known)}")
    return name


def _tensorflow(value: Any) -> tuple[int, int]:
    match = re.fullmatch(r"([12])\.(\d{1,2})(\.\w+)?", _text(value))
    if not match:
        raise MigrateError(f'{value!r} is not a TensorFlow version, such as "1.15" or "2.1".')
    return int(match[1]), int(match[2])


def _path(value: Any, folder: Path) -> Path:
    """Whether it exists matters only to a proof: the hook also runs where the data is not."""
    return folder / os.path.expanduser(_text(value).replace("\\", "/"))


def _paths(value: Any, folder: Path) -> tuple[Path, ...]:
    return tuple(_path(item, folder) for item in (value if isinstance(value, list) else [value]))


# How each key is read: from its value, and the folder that relative paths start in.
KEYS: dict[str, Callable[[Any, Path], Any]] = {
    "model": lambda value, _: _model(value),
    "ray": lambda value, _: parse_version(str(value)),
    "tensorflow": lambda value, _: _tensorflow(value),
    "framework": lambda value, _: _framework(value),
    "policy": lambda value, _: _text(value),
    "algorithm": lambda value, _: _algorithm(value),
    "observation": lambda value, _: parse_space(_text(value)),
    "action": lambda value, _: parse_space(_text(value)),
    "config": lambda value, _: check_model_config(_table(value)),
    "extra_config": lambda value, _: _table(value),
    "arguments": lambda value, _: _table(value),
    "new_model": lambda value, _: _text(value),
    "weights": lambda value, _: {old: _text(new) for old, new in _table(value).items()},
    "branches": lambda value, _: _switch(value),
    "rollouts": _paths,
    "checkpoint": _path,
}
