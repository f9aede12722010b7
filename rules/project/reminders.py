"""Keeps what is left to do in comments, where only the run that migrates the code can see it."""

from __future__ import annotations

import re
import textwrap

from rnn_migrate.analysis.source_text import SourceText
from rnn_migrate.analysis.suppression import is_ignored
from rnn_migrate.analysis.syntax import statements
from rnn_migrate.rules.codes import OLD_API, OLD_CONFIG
from rnn_migrate.rules.project.configs.codes import CUSTOM_TRAINING
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.codes import OLD_GYM
from rnn_migrate.rules.registry import Stage, fixer

_CODES = {code.id: code for code in (OLD_API, OLD_CONFIG, CUSTOM_TRAINING, OLD_GYM)}
_MARK, _GOES_ON = "# TODO(rnn-migrate)", "#   "
_REMINDER = re.compile(rf"{re.escape(_MARK)} (RNN\d+) ?(.*(?:\n[ \t]*{_GOES_ON}.*)*)\n?[ \t]*")
_EXAMPLE = 'from ray.rllib.agents import ppo\n\nppo.PPOTrainer({}, "maze").config["soft_q"]'


@fixer(
    "to-do-comments",
    "What a fixer had to leave gets a comment, since the old code that showed it is gone.",
    Stage.LAUNCHES,
    before=_EXAMPLE,
    after=f"{_MARK} RNN302 no config has `soft_q` today",
)
def write_reminders(draft: Draft) -> None:
    for found in dict.fromkeys(draft.reported()):
        file, code = draft.source(found.path), found.code.id
        can_hold = found.path in draft.scope and found.path.suffix != ".json"
        if code not in _CODES or not can_hold or is_ignored(file.text, found.line, code):
            continue
        if (code, found.message) not in (said for _, said in _reminders(file)):
            start = file.line_start(_first_line(draft, file, found.line))
            indent = file.text[start:].partition(file.text[start:].lstrip(" \t")[:1])[0]
            lines = textwrap.wrap(
                f"{_MARK} {code} {found.message}",
                88,
                initial_indent=indent,
                subsequent_indent=indent + _GOES_ON,
                break_long_words=False,
                break_on_hyphens=False,
            )
            draft.wrap_once(file, (start, start), "\n".join(lines) + "\n", "")


def _first_line(draft: Draft, file: SourceText, line: int) -> int:
    """Of the innermost statement around it, so that no string or continued line is split."""
    found = statements(draft.python(file.path).tree) if draft.is_python(file.path) else ()
    around = (s for s in found if line <= (s.end_lineno or 0))
    return max((s.lineno for s in around if s.lineno <= line), default=line)


def _reminders(file: SourceText) -> list[tuple[int, tuple[str, str]]]:
    """Where each ends, with its code and message."""
    return [
        (found.end(), (found[1], re.sub(rf"\s*\n\s*{_GOES_ON}", " ", found[2]).strip()))
        for found in _REMINDER.finditer(file.text)
    ]


@fixer(
    "to-do-list",
    "Each such comment is listed until you delete it.",
    Stage.LEFTOVERS,
    before=f"from ray import tune\n\n{_MARK} RNN302 mend this\ntune.run(train)",
    after="",
    runs_on="any RLlib",
)
def list_reminders(draft: Draft) -> None:
    listed = {(found.path, found.code.id, found.message) for found in draft.reported()}
    for file in (draft.source(path) for path in draft.scope if _MARK in draft.text(path)):
        for end, (code, message) in _reminders(file):
            if code in _CODES and (file.path, code, message) not in listed:
                draft.report(file, (end, end), _CODES[code], f"{message} (then delete the TODO)")
