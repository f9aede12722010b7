"""Pins that install, and on which the migrated project runs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from rnn_migrate.analysis.pins import is_setup_file
from rnn_migrate.analysis.source_text import Range, SourceText
from rnn_migrate.knowledge import requirements
from rnn_migrate.knowledge.gym_names import SIMULATORS
from rnn_migrate.rules.project.configs.launches import launches_in
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.codes import OLD_PIN
from rnn_migrate.rules.project.setup.entries import ListedRequirement, entries
from rnn_migrate.rules.project.setup.needs import frameworks, imports_of, is_imported
from rnn_migrate.rules.project.supplying import is_supplied
from rnn_migrate.rules.registry import Stage, fixer

_STACK = ("ray", "gym", "tensorflow")
_NEEDED_BESIDE = {"tf-keras": "tensorflow", "gymnasium": "gym"}
_SHIMS = ("from_gym", "make_any")
_OLD_PYTHON = r"(?<![\d.])(?:2\.7|3\.(?:\d|10))(?!\d)"
_BUILD = r"=[^=]+=[^=]+"  # as conda exports it, for one Python
_BELOW_TODAYS_PYTHON = (
    r"""(?:python_requires|requires-python)\s*=\s*["']?"""
    r"""((?=[^"'\n]*(?:(?:<=?|==)\s*3\.(?:\d|10)\b|<\s*3\.11\b|~=\s*3\.\d\.))[^"'\r\n]*)"""
)
_BEYOND_EDITING = r"(?m)^[^#\n]*(?:[/=]ray[-.#@]|ray-project/ray|egg=(?:ray|gym)\b|--hash=).*"


@fixer(
    "pins",
    "requirements.txt, setup.py, setup.cfg, pyproject.toml, Pipfile and environment.yml ask for "
    "versions that work together.",
    Stage.SETUP,
    file="requirements.txt",
    before="ray[rllib]==0.7.7\ntensorflow-gpu==1.15.0\nnumpy==1.17.4",
    after="ray[rllib]==2.61.0\ntensorflow==2.22.0\ntf-keras==2.22.0\nnumpy\n",
)
def fix(draft: Draft) -> None:
    paths = [path for path in draft.scope if is_setup_file(path, draft.text(path))]
    wanted = _wanted(draft) if paths else {}
    for path in paths:
        if draft.is_python(path) and path.name != "setup.py":
            continue
        file = draft.python(path) if draft.is_python(path) else draft.source(path)
        found = entries(file)
        stack = [
            entry for entry in found if requirements.RENAMED.get(entry.name, entry.name) in _STACK
        ]
        if match := re.search(_BEYOND_EDITING, file.text):
            draft.report(file, match.span(), OLD_PIN, f"install {_listed(wanted)} in its place")
        elif stack and draft.frozen:
            # The old pin says which release a declined class was written for.
            message = f"once no class is declined, a run sets this to {_listed(wanted)}"
            draft.report(file, stack[0].place, OLD_PIN, message)
        elif stack:
            _update(draft, file, found, wanted)
            for match in re.finditer(_BELOW_TODAYS_PYTHON, file.text):
                draft.replace(file, match.span(1), f">={requirements.PYTHON}")


def _wanted(draft: Draft) -> dict[str, str]:
    pins, used = requirements.PINS[draft.request.to_ray], frameworks(draft)
    names = ["ray", *requirements.BOUNDS]
    names += ["tensorflow", "tf-keras"] * ("tf" in used) + ["torch"] * ("torch" in used)
    users = (file for file in draft.python_files(*_SHIMS) if not is_supplied(file))
    is_shimmed = any(name.endswith(_SHIMS) for file in users for name in imports_of(file))
    names += ["gymnasium"] * is_imported(draft, "gymnasium") + ["shimmy"] * is_shimmed
    wanted = {name: pins[name] for name in names if name in pins}
    wanted |= dict.fromkeys(_simulators(draft), "")
    if "tf" in used and any("SAC" in one.choice.algorithms for one in launches_in(draft).all):
        wanted["tensorflow-probability"] = pins["tensorflow-probability"]
    is_on_gym = is_shimmed or is_imported(draft, "gym")
    return wanted | ({"gym": requirements.OLD_GYM} if is_on_gym else {})


def _simulators(draft: Draft) -> list[str]:
    paths = (path for path in filter(draft.existed, draft.scope) if "-v" in draft.text(path))
    ids = {found for path in paths for found in re.findall(r"[\w-]+-v\d\b", draft.text(path))}
    kinds = (kind for kind in SIMULATORS if any(re.fullmatch(kind, found) for found in ids))
    return [package for kind in kinds for package in SIMULATORS[kind]]


def _update(
    draft: Draft, file: SourceText, found: list[ListedRequirement], wanted: Mapping[str, str]
) -> None:
    pins = {**requirements.PINS[draft.request.to_ray], **wanted}
    names = {entry: _new_name(entry, wanted) for entry in found}
    first_of = {name: entry for entry, name in reversed(names.items()) if entry.form != "conda"}
    is_export = any(e.name == "python" and re.search(_OLD_PYTHON, e.version) for e in found)
    for entry, name in names.items():
        is_repeat = name in pins and entry.form == "line" and first_of[name] is not entry
        if name in requirements.OBSOLETE or is_repeat:
            draft.replace(file, _with_its_separator(file, entry), "")
        elif name == "python" and re.search(_OLD_PYTHON, entry.version.removeprefix(">=")):
            version = (
                f"={requirements.PYTHON}" if entry.form == "conda" else f"~{requirements.PYTHON}"
            )
            draft.replace(file, entry.place, entry.spelled(name, "", version))
        elif name in pins and entry.form == "conda":
            draft.replace(file, _with_its_separator(file, entry), "")  # it moves under `pip:`
        elif name == "gym" and re.match(r"[=>]=\s*0\.26", entry.version):
            continue  # The packages that need this one have gymnasium's interface.
        elif name in pins:
            draft.replace(file, entry.place, entry.spelled(name, _extras(name, entry), pins[name]))
        elif (is_export and re.fullmatch(_BUILD, entry.version)) or (
            name in requirements.UNPINNED and entry.version and not entry.version.startswith(">")
        ):
            draft.replace(file, entry.place, entry.spelled(entry.written, entry.extras, ""))
    moved = [name for name in names.values() if name in pins]
    if "ray" in moved or any(entry.form == "conda" for entry in found):
        missing = [n for n in dict.fromkeys([*wanted, *moved]) if n not in first_of]
    else:  # The file leaves Ray to another, or to the user.
        beside = (name for name, other in _NEEDED_BESIDE.items() if other in moved)
        missing = [name for name in beside if name in wanted and name not in first_of]
    last = next((first_of[name] for name in ("tensorflow", "ray", "gym") if name in first_of), None)
    texts = [(name, _extras(name, None), pins[name]) for name in missing]
    if texts:
        _add(draft, file, last or _pip_section(found), texts)


def _new_name(entry: ListedRequirement, wanted: Mapping[str, str]) -> str:
    is_replaced = entry.name == "gym" and "gym" not in wanted
    return "gymnasium" if is_replaced else requirements.RENAMED.get(entry.name, entry.name)


def _extras(name: str, entry: ListedRequirement | None) -> str:
    """Of gym's extras, gymnasium has the same names with hyphens."""
    if name == "ray":
        kept = set(re.findall(r"\w+", entry.extras if entry else "")) & requirements.RAY_EXTRAS
        return f"[{','.join(sorted({'rllib', *kept}))}]"
    return entry.extras.replace("_", "-") if entry and name == "gymnasium" else ""


def _add(
    draft: Draft,
    file: SourceText,
    after: ListedRequirement | Range,
    new: list[tuple[str, str, str]],
) -> None:
    if not isinstance(after, ListedRequirement):
        indent = file.indent(after)
        lines = ["- pip", "- pip:"][bool(re.search(r"(?m)- pip\b(?!:)", file.text)) :]
        lines += [f"  - {''.join(parts)}" for parts in new]
        end = file.lines(after)[1]
        text = "".join(f"{indent}{line}\n" for line in lines)
        return draft.replace(file, (end, end), "\n" * (file.text[end - 1] != "\n") + text)
    start, end = file.lines(after.place)
    lead, quote = file.text[start : after.place[0]], after.form * (len(after.form) == 1)
    texts = [after.spelled(*parts) for parts in new]
    if quote:
        at = file.text.index(quote, after.place[1]) + 1
        gap = f"\n{lead[:-1]}" if lead.strip() == quote else " "
        return draft.replace(file, (at, at), "".join(f",{gap}{quote}{t}{quote}" for t in texts))
    text = "".join(f"{lead}{text}\n" for text in texts)
    draft.replace(file, (end, end), "\n" * (file.text[end - 1] != "\n") + text)


def _pip_section(found: list[ListedRequirement]) -> ListedRequirement | Range:
    """In an environment.yml: an entry under `pip:`, or else the place after which to start one."""
    return next((entry for entry in reversed(found) if entry.form != "conda"), found[-1].place)


def _with_its_separator(file: SourceText, entry: ListedRequirement) -> Range:
    if len(entry.form) > 1:
        return file.lines(entry.place)
    start, (first, last) = entry.place[0] - 1, file.lines(entry.place)
    rest = re.compile(rf".*?{entry.form}\s*?,? ?").match(file.text, entry.place[1])
    end = rest.end() if rest else last
    is_alone = not (file.text[first:start] + file.text[end:last]).strip()
    return (first, last) if is_alone else (start, end)


def _listed(wanted: Mapping[str, str]) -> str:
    return ", ".join(name + _extras(name, None) + version for name, version in wanted.items())
