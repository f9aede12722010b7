"""The `[tool.rnn-migrate]` table of pyproject.toml."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.targets import TARGETS
from rnn_migrate.scenario.versions import parse_version

if TYPE_CHECKING:
    from rnn_migrate.scenario.record import Scenario

KEYS: dict[str, type] = {
    "exclude": list,
    "respect-gitignore": bool,
    "ignore": list,
    "from-ray": str,
    "port-value-function": bool,
    "use-lstm": bool,
    "to-ray": str,
    "models-only": bool,
    "strict": bool,
    "all-options": bool,
}
_TYPE_NAMES = {list: "a list of strings", bool: "true or false", str: "text in quotes"}


class ToolSettings(NamedTuple):
    folder: Path | None = None  # of the pyproject.toml, where `exclude` patterns start
    exclude: tuple[str, ...] = ()
    respect_gitignore: bool = True
    ignore: tuple[str, ...] = ()  # codes of notes that are not shown
    from_ray: RayVersion | None = None
    port_value_function: bool = False
    use_lstm: bool = False
    to_ray: RayVersion | None = None
    models_only: bool = False
    strict: bool = False
    all_options: bool = False
    scenarios: tuple[Scenario, ...] = ()


def find_settings(start: Path) -> ToolSettings:
    """The nearest table at or above the folder `start`, within its repository."""
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        if _mentions_this_tool(path) and (settings := _read(path)):
            return settings
        if (folder / ".git").exists():
            break
    return ToolSettings()


def _mentions_this_tool(path: Path) -> bool:
    """Spares the hook the import of a TOML parser, and other tools' mistakes."""
    try:
        data = path.read_bytes().replace(b"\0", b"")
    except OSError:
        return False
    return b"rnn-migrate" in data or b"rnn_migrate" in data


def _read(path: Path) -> ToolSettings | None:
    from rnn_migrate.scenario.load import check_keys, read_toml, scenarios_from, tool_table

    table = tool_table(read_toml(path), path)
    if not table:
        return None
    where = f"{path}, [tool.rnn-migrate]"
    check_keys(table, [*KEYS, "scenario"], where)
    scenarios = tuple(scenarios_from(table.pop("scenario", []), path))
    try:
        fields = {key.replace("-", "_"): _value(key, value) for key, value in table.items()}
    except MigrateError as error:
        raise MigrateError(f"{where}: {error}") from None
    return ToolSettings(path.parent, scenarios=scenarios, **fields)


def _value(key: str, value: Any) -> Any:
    expected = KEYS[key]
    if not isinstance(value, expected) or (
        isinstance(value, list) and not all(isinstance(item, str) for item in value)
    ):
        raise MigrateError(f"{key} must be {_TYPE_NAMES[expected]}, not {value!r}.")
    if key == "from-ray":
        return parse_version(str(value))
    if key == "to-ray":
        if value not in TARGETS:
            raise MigrateError(f"to-ray cannot be {value!r}. Choose from {', '.join(TARGETS)}.")
        return TARGETS[str(value)]
    return tuple(value) if isinstance(value, list) else value
