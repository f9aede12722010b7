"""The model configs of migrated models, where no trainer's config is upgraded around them."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator

from rnn_migrate.analysis.inventory import Outcome
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.dicts import Entry, written
from rnn_migrate.analysis.values.syntax import looked_up, text_of
from rnn_migrate.knowledge.config_keys import Renamed, fate
from rnn_migrate.knowledge.releases import MOVED_TO_CUSTOM_OPTIONS, RENAMED_MODEL_KEYS
from rnn_migrate.rules import codes
from rnn_migrate.rules.project.configs.editor import DictEditor
from rnn_migrate.rules.project.configs.holding import hold_configs
from rnn_migrate.rules.project.configs.launches import launches_in
from rnn_migrate.rules.project.configs.layout import Source
from rnn_migrate.rules.project.configs.settings import constants
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer

_SHARE = "vf_share_layers"
_OLD_KEYS = (*RENAMED_MODEL_KEYS, *MOVED_TO_CUSTOM_OPTIONS, _SHARE)
_MOVE_IT = "today only the model config's `vf_share_layers` is read: make sure that it is set there"
_NOW_OBEYED = "old PPO overwrote the model's `vf_share_layers` with its own; today's obeys it"
_EXAMPLE = """\
import tensorflow as tf
from ray.rllib.models import Model

MODEL = {"custom_model": "Net", "custom_options": {}}


class Net(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        return tf.layers.dense(input_dict["obs"], num_outputs), input_dict["obs"]"""


@fixer(
    "model-configs",
    "A migrated model's config gets today's keys. That of a declined model stays as it is.",
    Stage.MODELS,
    before=_EXAMPLE,
    after='MODEL = {"custom_model": "Net", "custom_model_config": {}}',
    runs_on="models",
)
def update_model_configs(draft: Draft) -> None:
    if not draft.request.models_only:
        hold_configs(draft)
    if any(outcome.status == "migrated" for outcome in draft.outcomes):
        ModelConfigs(draft).run()


class ModelConfigs:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.launches = draft, launches_in(draft)
        self.editor = DictEditor(draft, self.launches.flow)
        launched = () if draft.request.models_only else self.launches.all
        launched = [one for one in launched if one.can_run]  # No other is upgraded.
        parts = [part for one in launched for part in (one.config, *one.config.overrides)]
        self.upgraded_later = {
            e for part in parts for found in part.by_path.values() for e in found
        }

    def run(self) -> None:
        draft = self.draft
        naming = (
            path
            for model in (outcome.model for outcome in draft.outcomes)
            for path in draft.workspace.mentioning(model.name, *model.registered_as)
            if path.is_relative_to(model.import_root)
        )
        for path in dict.fromkeys([*draft.scope, *naming]):
            text = draft.text(path) if draft.is_python(path) and path not in draft.frozen else ""
            if any(key in text for key in _OLD_KEYS):
                draft.include(path)
                self._update(draft.python(path))
        self.editor.finish()
        if draft.request.models_only:
            self._list_trainer_keys()

    def _update(self, file: PythonFile) -> None:
        for node in (*file.nodes(ast.Dict), *file.nodes(ast.Call)):
            if isinstance(node, ast.Dict) or last_name(node) == "dict":
                entries = {e.key: e for e in written(file, node) if e not in self.upgraded_later}
                if entries.keys() & set(_OLD_KEYS) and not self._is_model_code(file, node):
                    self._update_dict(Definition(file, node), entries)
        stores = {entry.key_node for entry in self.upgraded_later}
        for node in (*file.nodes(ast.Subscript), *file.nodes(ast.Call), *file.nodes(ast.Compare)):
            whole, key = looked_up(node) or (None, None)
            if whole and key and text_of(key) in _OLD_KEYS and key not in stores:
                if not self._is_model_code(file, node) and self._may_update(file, None):
                    self._update_lookup(file, node, whole, key)

    def _is_model_code(self, file: PythonFile, node: ast.AST) -> bool:
        classes = {o.model.name for o in self.draft.outcomes if o.model.path == file.path}
        return any(getattr(above, "name", None) in classes for above in file.ancestors(node))

    def _may_update(self, file: PythonFile, named: Entry | None) -> bool:
        """Whether the nearest models that a config in the file can mean were migrated."""
        names = constants(self.launches.flow, file, named.value) if named else []
        outcomes = self.draft.outcomes
        meant = [
            o for o in outcomes if any(n in (o.model.name, *o.model.registered_as) for n in names)
        ]

        def nearness(outcome: Outcome) -> int:
            return len(os.path.commonpath([file.path, outcome.model.path]))

        nearest = max(map(nearness, meant or outcomes))
        return all(o.status == "migrated" for o in meant or outcomes if nearness(o) == nearest)

    def _update_dict(self, made: Definition, entries: dict[str | None, Entry]) -> None:
        file, node = made.file, made.node
        trainer = _around(file, node)
        if "custom_model" not in entries and trainer is None and not self._is_used_as_model(made):
            if _SHARE in entries and ("model" in entries or "env" in entries):
                self._settle_sharing(entries[_SHARE], entries.get("model"))
        elif self._may_update(file, entries.get("custom_model")):
            for key, entry in entries.items():
                if key == _SHARE and _SHARE not in (trainer or ()):
                    self.draft.report(file, entry.key_node, codes.OLD_CONFIG, _NOW_OBEYED)
                elif key != _SHARE:
                    self._update_entry(entry)

    def _is_used_as_model(self, made: Definition) -> bool:
        launches = self.launches.near(made.file.path)
        return any(made in launch.config.section("model").dicts for launch in launches)

    def _settle_sharing(self, entry: Entry, model: Entry | None) -> None:
        """PPO's own `vf_share_layers` overwrote the model's."""
        file = entry.file
        if not model or not (isinstance(model.value, ast.Dict) or last_name(model.value) == "dict"):
            return self.draft.report(file, entry.key_node, codes.OLD_CONFIG, _MOVE_IT)
        inner = {own.key: own for own in written(file, model.value)}
        if self._may_update(file, inner.get("custom_model")):
            value = Source(file.code(entry.value))
            self.editor.remove(entry)
            if _SHARE in inner:
                self.editor.set_value(inner[_SHARE], value)
            else:
                self.editor.add(Definition(file, model.value), _SHARE, value, leads=True)

    def _update_entry(self, entry: Entry) -> None:
        if entry.key in RENAMED_MODEL_KEYS:
            self.editor.rename(entry, *RENAMED_MODEL_KEYS[entry.key])
        elif entry.key in MOVED_TO_CUSTOM_OPTIONS and is_read_by_a_model(self.draft, entry.key):
            message = f"move `{entry.key}` into `custom_model_config`"
            self.draft.report(entry.file, entry.key_node, codes.OLD_CONFIG, message)
        elif entry.key in MOVED_TO_CUSTOM_OPTIONS:
            self.editor.remove(entry)

    def _update_lookup(
        self, file: PythonFile, node: ast.AST, whole: ast.expr, key: ast.expr
    ) -> None:
        name, line = str(text_of(key)), file.parent[node]
        is_store = isinstance(line, ast.Assign) and node in line.targets
        if self._is_still_in_json(file, whole, name):
            return
        if not self._is_model_section(file, whole):
            if name == _SHARE and isinstance(line, ast.Assign) and is_store:
                self._move_store(Entry(name, file, line, key, line.value), whole)
        elif isinstance(line, ast.Assign) and is_store and name != _SHARE:
            self._update_entry(Entry(name, file, line, key, line.value))
        elif name in RENAMED_MODEL_KEYS:
            self.draft.replace(file, key, file.code(key).replace(name, RENAMED_MODEL_KEYS[name][0]))

    def _is_still_in_json(self, file: PythonFile, whole: ast.expr, key: str) -> bool:
        """A config that the file loads keeps its old keys until it is handed to `upgraded`."""
        flow, workspace = self.launches.flow, self.draft.workspace
        if key not in RENAMED_MODEL_KEYS or "json.load" not in file.text:
            return False
        if any(flow.entries(value, key) for value in flow.definitions(file, whole)):
            return False
        data = (p for p in workspace.sources.other_files() if p.suffix == ".json")
        configs = (p for p in data if p.stem not in ("params", "result"))
        is_loaded = any(launch.config.unfollowed for launch in self.launches.near(file.path))
        return is_loaded and any(f'"{key}"' in workspace.text(path) for path in configs)

    def _is_model_section(self, file: PythonFile, whole: ast.expr) -> bool:
        flow = self.launches.flow
        places = [whole, *(value.node for value in flow.definitions(file, whole))]
        is_looked_up = any(text_of((looked_up(p) or (None, None))[1]) == "model" for p in places)
        return is_looked_up or any(
            flow.entries(value, "custom_model") for value in flow.definitions(file, whole)
        )

    def _move_store(self, entry: Entry, config: ast.expr) -> None:
        file = entry.file
        models = [
            node
            for node in file.nodes(ast.Subscript)
            if text_of(node.slice) == "model" and file.code(node.value) == file.code(config)
        ]
        later = (node for node in models if file.range(node) > file.range(entry.holder))
        if models and not any(isinstance(node.ctx, ast.Store) for node in later):
            self.editor.rename(entry, f"model.{_SHARE}")
        else:
            self.draft.report(file, entry.holder, codes.OLD_CONFIG, _MOVE_IT)

    def _list_trainer_keys(self) -> None:
        for path in self.draft.scope:
            source = self.draft.source(path)
            for match in _old_keys(source.text, path.suffix in (".yaml", ".yml")):
                row = fate(
                    f"model.{match[1]}" if match[1] in _OLD_KEYS[:-1] else match[1],
                    self.draft.request.to_ray,
                )
                paths = row.paths if isinstance(row, Renamed) else ()
                now = " and ".join(f"`{new}`" for new in paths) or "nothing: remove it"
                self.draft.report(
                    source, match.span(1), codes.OLD_CONFIG, f"`{match[1]}` is now {now}"
                )


def is_read_by_a_model(draft: Draft, key: str) -> bool:
    return any(key in o.model.words for o in draft.outcomes if o.status == "migrated")


def _old_keys(text: str, is_yaml: bool) -> Iterator[re.Match[str]]:
    if is_yaml:
        return re.finditer(rf"(?m)^[ \t]*({'|'.join(_OLD_KEYS)}|sample_batch_size)\s*:", text)
    return re.finditer(
        r"""(?m)^[^#\n]*?["'](sample_batch_size)["']""", text * ("batch_size" in text)
    )


def _around(file: PythonFile, node: ast.AST) -> set[str | None] | None:
    """The keys of the dict that has the node as its "model", if there is one."""
    above = file.parent[node]
    holder = file.parent[above] if isinstance(above, ast.keyword) else above
    if (
        isinstance(above, ast.Assign)
        and text_of(getattr(above.targets[0], "slice", None)) == "model"
    ):
        return set()
    entries = written(file, holder)
    is_model = any(entry.key == "model" and entry.value is node for entry in entries)
    return {entry.key for entry in entries} if is_model else None
