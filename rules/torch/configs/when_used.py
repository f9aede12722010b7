"""Has a config move itself to the new stack, where the source does not show enough to edit it."""

from __future__ import annotations

import re
from importlib import resources

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge.modelv2_names import REPLACES_POLICY_OPTIONS
from rnn_migrate.rules.project.configs.at_run_time import add_imports
from rnn_migrate.rules.project.configs.launches import OUR_MARK
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import import_name, supplied_path, supply
from rnn_migrate.training.source import MODULE as ALGORITHMS

MIXIN = "RegisteredModules"
_MODULE = "rlmodule_configs"
_OWN_IMPORT = re.compile(r"^from rnn_migrate\S*\.(\w+) import (.*)\n", re.M)
_CONFIG_CLASS = re.compile(r"^class Classic\w+Config\((?=(PPO|Impala)Config\))", re.M)


def move_when_used(draft: Draft, user: PythonFile) -> bool:
    """Whether it could: the mixin goes on the config classes that keep the old loss."""
    algorithms = supplied_path(draft, user, ALGORITHMS, OUR_MARK)
    if not draft.exists(algorithms) or "get_default_learner_class" not in draft.text(algorithms):
        return False
    if MIXIN in draft.text(algorithms):
        return True
    source = (resources.files("rnn_migrate.rules.project.emitted") / f"{_MODULE}.py").read_text()
    path = supplied_path(draft, user, _MODULE)
    text = _OWN_IMPORT.sub("", source).replace("\n\n\n", "\n\n", 1)
    if (draft.origin.ray or REPLACES_POLICY_OPTIONS) >= REPLACES_POLICY_OPTIONS:
        text = re.sub(r"merge_dicts\((self.model), (.*?\))\)", r"\1 | \2", text)
        text = text.replace(", merge_dicts", "")
    draft.write(path, text.replace("\n", user.newline))
    needed = ((m, name) for m, names in _OWN_IMPORT.findall(source) for name in names.split(", "))
    add_imports(draft, path, [supply(draft, user, *each) for each in needed])
    draft.write(algorithms, _CONFIG_CLASS.sub(rf"\g<0>{MIXIN}, ", draft.text(algorithms)))
    add_imports(draft, algorithms, [f"{import_name(draft, user, path)}.{MIXIN}"])
    return True
