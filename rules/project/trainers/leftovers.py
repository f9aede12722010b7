"""Lists, on every run, what will still stop a project on today's Ray or make it train otherwise."""

from __future__ import annotations

import ast
import contextlib
import re
from pathlib import Path

from rnn_migrate.analysis.hints import base_lists
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.dicts import written
from rnn_migrate.analysis.values.syntax import text_of
from rnn_migrate.knowledge import ray_names, rllib_names
from rnn_migrate.knowledge.algorithms import REMOVED, algorithm_of_class, algorithm_of_module
from rnn_migrate.knowledge.config_keys import Derived, Fate, Lost, Renamed, Switch, fate
from rnn_migrate.parsing import parse_module
from rnn_migrate.rules import codes as model_codes
from rnn_migrate.rules.project.configs import codes
from rnn_migrate.rules.project.configs.launches import Launch, Launches, is_ours, launches_in
from rnn_migrate.rules.project.configs.reads import list_other_readers
from rnn_migrate.rules.project.configs.settings import Settings, constants, policy_part
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import is_supplied
from rnn_migrate.rules.project.trainers.kinds import Kinds
from rnn_migrate.rules.project.trainers.references import references
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.training.recipe import ALGORITHMS

_GRAPH_CODE = (
    r"(Session|InteractiveSession|placeholder|ConfigProto|set_random_seed|reset_default_graph"
    r"|contrib|logging|app|flags|gfile|layers|get_variable|variable_scope"
    r"|global_variables_initializer|enable_eager_execution|train\.\w*(Optimizer|Saver))\b"
)
_DEFINITION = re.compile(r"^(class |def |@|if __name__)", re.M)
_ON_RAY = re.compile(r"(?<![\w.])(?<!from )(?<!import )(?:ray\.|(?=tune\.))([\w.]+)")
_MODEL_PARTS = tuple(f"{name}." for name in rllib_names.GONE)
_OLD_CHECKPOINT = r"checkpoint[-_]\d+/checkpoint-\d+$"
_CHECKPOINT_PATTERN = r"(^|/)checkpoint-($|[{%*])"
_NEEDS_GYMNASIUM = "RLlib needs `gymnasium`, whose `reset` returns two values and `step` five"
_COMMANDS = {
    r"! *rllib (train|rollout|evaluate)\b": "the `rllib` command is gone: use Python's API",
    r"[!%] *pip3? install .*\bray(\[.*\])?==[01]\.": "this installs the old Ray: ask for today's",
}
_BY_HAND = "write it with `tf.compat.v1` or in TensorFlow 2's way"


@fixer(
    "old-imports",
    "An import or a TensorFlow 1 call that fails today is listed, with what to use instead.",
    Stage.LEFTOVERS,
    before="from ray.rllib.optimizers import SyncSamplesOptimizer\n\nSyncSamplesOptimizer()",
    after="",
    runs_on="models",
)
def list_imports(draft: Draft) -> None:
    if not (draft.changes if draft.request.models_only else draft.origin.uses_rllib):
        return
    words = ("ray.", "contrib", "sonnet", *["gym"] * draft.request.models_only)
    for file in (_imports_part(draft, path) for path in draft.python_paths(*words)):
        lines: list[ast.Import | ast.ImportFrom] = [
            *file.nodes(ast.Import),
            *file.nodes(ast.ImportFrom),
        ]
        for line in lines:
            guard = file.enclosing(line, ast.Try)
            if not guard or (guard.handlers and "ray" in file.code(guard.handlers[0])):
                for alias in line.names:
                    if _list_import(draft, file, line, alias):
                        break  # One note for a line is enough.
    for path in draft.python_paths("import ray", "from ray import"):
        named = (f"ray.{dotted}" for dotted in _ON_RAY.findall(draft.text(path)))
        if any(name.startswith("ray.rllib.agents") or _is_gone(draft, name) for name in named):
            _list_attributes(draft, draft.python(path))
    for path in draft.python_paths("!rllib ", "pip install") if draft.origin.is_old else ():
        for pattern, message in _COMMANDS.items() if path.suffix == ".ipynb" else ():
            for command in re.finditer(pattern, draft.text(path)):
                draft.report(draft.source(path), command.span(), model_codes.OLD_API, message)
    for path in draft.python_paths("import tensorflow as tf"):
        if re.search(rf"\btf\.{_GRAPH_CODE}", draft.text(path)):
            file = draft.python(path)
            for node, name in references(file, "tensorflow"):
                if re.fullmatch(rf"tensorflow\.{_GRAPH_CODE}", name):
                    advice = "nothing replaces it" if name.endswith("contrib") else _BY_HAND
                    draft.report(
                        file, node, model_codes.OLD_API, f"`{file.code(node)}` is gone: {advice}"
                    )


def _is_gone(draft: Draft, name: str) -> bool:
    return bool(ray_names.why_gone(name, draft.request.to_ray))


def _list_attributes(draft: Draft, file: PythonFile) -> None:
    """As in `tune.checkpoint_dir`, where the import itself still works."""
    is_listed = any("agents" in file.imported_by(alias) for alias in file.nodes(ast.alias))
    for node, name in references(file, "ray"):
        if isinstance(node, ast.Attribute) and not _is_gone(draft, name.rpartition(".")[0]):
            advice = ray_names.why_gone(name, draft.request.to_ray)
            if advice and not (is_listed and "agents" in name):
                draft.report(file, node, model_codes.OLD_API, f"`{name}` is gone: {advice}")


def _imports_part(draft: Draft, path: Path) -> PythonFile:
    """The file up to the first definition after its last import, which is far quicker to parse."""
    text = draft.text(path)
    rest = _DEFINITION.search(text, text.rfind("import") + 1)
    with contextlib.suppress(SyntaxError, ValueError):
        if rest and path.suffix == ".py" and not draft.is_parsed(path):
            return PythonFile(path, text, parse_module(text[: rest.start()]))
    return draft.python(path)


def _list_import(draft: Draft, file: PythonFile, line: ast.stmt, alias: ast.alias) -> bool:
    name, target = file.imported_by(alias), draft.request.to_ray
    may_be_module = "agents" in name and name.rpartition(".")[2].islower()
    uses = (
        [meant for _, meant in references(draft.python(file.path), name)] if may_be_module else []
    )
    named = (*map(algorithm_of_class, [name, *uses]), algorithm_of_module(name))
    removed = next((algorithm for algorithm in named if algorithm in REMOVED), None)
    advice, code = ray_names.why_gone(name, target), model_codes.OLD_API
    if removed:
        advice, code = _instead_of(removed), codes.REMOVED_ALGORITHM
    elif new := ray_names.moved_to(name, target):
        advice = f"it is now `{new}`"
    elif advice and any(words in advice for words in ray_names.CUSTOM_TRAINING_ADVICE):
        code = codes.CUSTOM_TRAINING
    elif not advice and name.startswith("ray.rllib.models") and f"{name}.".startswith(_MODEL_PARTS):
        advice = "only a ModelV1 had a use for it: port the code that uses it to ModelV2"
    if draft.request.models_only:
        code = model_codes.OLD_API
        if name.partition(".")[0] == "gym":
            draft.report(file, line, code, f"`{name}`: {_NEEDS_GYMNASIUM}")
            return True
    if advice:
        draft.report(file, line, code, f"`{name}` is gone: {advice}")
    return bool(advice)


@fixer(
    "changed-classes",
    "Classes that Ray still has, with another interface, and policies of your own are listed.",
    Stage.LAUNCHES,
    before="from ray.rllib.env import ExternalEnv\n\n\nclass Served(ExternalEnv):\n    pass",
    after="RNN301 `ExternalEnv` has changed",
    runs_on="models",
)
def list_changed_classes(draft: Draft) -> None:
    """Only old code is known to have been written for the old interface."""
    if not draft.origin.is_old or (draft.request.models_only and not draft.changes):
        return
    changes = ray_names.CHANGED_CLASSES | ray_names.CHANGED_BASES
    for file in (_imports_part(draft, path) for path in draft.python_paths(*changes)):
        for alias in file.nodes(ast.alias) if not is_supplied(file) else ():
            if alias.name in changes and file.imported_by(alias).startswith("ray."):
                is_base = re.search(rf"\b{alias.name}\b", " ".join(base_lists(file.text)))
                if is_base or alias.name in ray_names.CHANGED_CLASSES:
                    message = f"`{alias.name}` has changed: {changes[alias.name]}"
                    draft.report(file, file.statement(alias), model_codes.OLD_API, message)
    launches = () if draft.request.models_only else launches_in(draft).all
    for spec in (spec for one in launches if one.is_upgraded for spec in one.config.policies):
        cls = policy_part(spec, 0, "policy_class")
        if cls and not re.match(r"None|policy_of\(", spec.file.code(cls)):
            message = (
                f"`{spec.file.code(cls)}` is not the algorithm's own policy: check it against "
                "today's `Policy`, whose `compute_actions` gets more arguments and whose config "
                "has no defaults of another algorithm"
            )
            draft.report(spec.file, cls, codes.CUSTOM_TRAINING, message)


def _instead_of(algorithm: str) -> str:
    if REMOVED[algorithm] == algorithm:
        return f"{algorithm} is not migrated: write its config for today's `{algorithm}Config`"
    return f"today's RLlib has no {algorithm}, and the nearest that it has is {REMOVED[algorithm]}"


@fixer(
    "training-leftovers",
    "Custom policies and trainers, removed algorithms, keys and methods, old checkpoints, and "
    "files that hide a library are listed.",
    Stage.LEFTOVERS,
    before='from ray import tune\n\ntune.run("DDPG", config={"env": "maze"})',
    after="",
    runs_on="any RLlib",
)
def list_training(draft: Draft) -> None:
    launches = launches_in(draft)
    for launch in launches.all:
        _list_launch(draft, launch)
    _list_unfollowed_trainers(draft, launches)
    _list_members(draft, Kinds(launches))
    _list_hidden_libraries(draft, {launch.file.path.parent for launch in launches.all})


def _list_launch(draft: Draft, launch: Launch) -> None:
    place, config = launch.algorithm, launch.config
    for name in launch.choice.algorithms[:1] if launch.kind != "trainer" else ():
        if name in REMOVED:
            draft.report(place.file, place.node, codes.REMOVED_ALGORITHM, _instead_of(name))
    if launch.choice.is_custom and draft.origin.is_old:
        message = (
            "a trainer of the project's own: its config was left with the old keys and defaults"
        )
        draft.report(place.file, place.node, codes.CUSTOM_TRAINING, message)
    if not launch.is_upgraded:
        return
    list_other_readers(draft, launches_in(draft), config)
    for rule in launch.given("stop"):
        for entry in Settings(config.flow, config.flow.values(rule.file, rule.value)).own:
            if isinstance(entry.value, ast.Dict) and written(entry.file, entry.value):
                message = "Tune no longer takes nested stop rules: join the keys with `/`"
                draft.report(entry.file, entry.key_node, model_codes.OLD_API, message)
    for entry in config.entries("horizon"):
        if last_name(entry.value) in ("sample_from", "choice", "randint"):
            message = (
                "`horizon` can now only be a number or a grid: end episodes in the environment"
            )
            draft.report(entry.file, entry.value, model_codes.OLD_CONFIG, message)
    for entry in launch.given("storage_path"):
        is_mended = launch.handover and "with_absolute_paths(" in launch.handover.file.text
        if not is_mended and not re.match(r"[/~]|\w+://", text_of(entry.value) or "/"):
            message = "`storage_path` must be an absolute path"
            draft.report(entry.file, entry.value, model_codes.OLD_CONFIG, message)
    for entry in launch.arguments:
        if advice := ray_names.LOST_TUNE_ARGUMENTS.get(str(entry.key)):
            draft.report(
                entry.file, entry.key_node, model_codes.OLD_API, f"`{entry.key}` is gone: {advice}"
            )
    for settings in (config, *config.overrides):
        for path, entries in settings.by_path.items():
            row = fate(path, draft.request.to_ray)
            if (new := _in_another_dict(path, row)) and not (
                launch.is_wrapped and settings is config
            ):
                for entry in entries:
                    message = f"today's Ray ignores `{entry.key}`: set `{new}` instead"
                    draft.report(entry.file, entry.key_node, model_codes.OLD_CONFIG, message)
            for entry in entries if isinstance(row, (Lost, Derived)) else ():
                values = constants(config.flow, entry.file, entry.value)
                if isinstance(row, Derived) and launch.is_wrapped and settings is config:
                    continue
                if isinstance(row, Derived) or not all(value in row.harmless for value in values):  # type: ignore[union-attr]
                    message = f"today's Ray ignores or rejects `{path}`: {row.advice}"  # type: ignore[union-attr]
                    draft.report(entry.file, entry.key_node, model_codes.OLD_CONFIG, message)
    if not set(launch.choice.algorithms) <= set(ALGORITHMS):
        for entry in config.entries("custom_eval_function"):
            message = "RLlib now calls `custom_eval_function` with no arguments"
            draft.report(entry.file, entry.value, model_codes.OLD_CONFIG, message)


def _list_unfollowed_trainers(draft: Draft, launches: Launches) -> None:
    launched = {name for launch in launches.all for name in launch.choice.algorithms}
    for file in draft.python_files("import Classic"):
        for alias in file.nodes(ast.alias) if not is_ours(file.text) else ():
            algorithm = algorithm_of_class(file.imported_by(alias))
            for use in file.reads.get(alias.asname or alias.name, ()) if algorithm else ():
                by = (
                    last_name(file.parent[use])
                    if use in getattr(file.parent[use], "args", ())
                    else ""
                )
                if by == "partial" or (algorithm not in launched and by != "register_trainable"):
                    message = "this trainer's config cannot be found, and has the old keys still"
                    draft.report(file, use, model_codes.OLD_CONFIG, message)


def _in_another_dict(path: str, row: Fate | None) -> str | None:
    """Today's path of an entry that needs more than a new name."""
    if isinstance(row, Renamed) and row.paths and row.paths[0].count(".") != path.count("."):
        return row.paths[0]
    return row.path if isinstance(row, Switch) else None


def _list_members(draft: Draft, kinds: Kinds) -> None:
    lost = ray_names.LOST_TRAINER_MEMBERS
    names = (*lost, *ray_names.LOST_EPISODE_METHODS, "compute_action")
    for file in draft.python_files(*(f".{name}" for name in names)):
        for node in file.nodes(ast.Attribute):
            if node.attr not in names or last_name(node.value) == "self" or is_ours(file.text):
                continue
            if node.attr in ray_names.LOST_EPISODE_METHODS:
                advice = "keep what you need in `episode.user_data`, or in the step's `info`"
            elif node.attr == "compute_action" and _is_unknown(kinds, file, node):
                advice = (
                    "if this is a trainer, call `compute_single_action` with `clip_action=True`"
                )
            elif node.attr in lost and (
                node.attr != "optimizer" or kinds.is_trainer(file, node.value)
            ):
                advice = lost[node.attr] if "rllib" in file.text or "tune" in file.text else ""
            else:
                continue
            if advice:
                draft.report(file, node, model_codes.OLD_API, f"`{node.attr}` is gone: {advice}")
    for file in draft.python_files(*ray_names.LOST_INFO_KEYS):
        for read in file.nodes(ast.Subscript):
            advice = ray_names.LOST_INFO_KEYS.get(text_of(read.slice) or "", "")
            if advice and text_of(getattr(read.value, "slice", None)) == "info":
                draft.report(file, read.slice, model_codes.OLD_API, f"no result has this: {advice}")
    for file in draft.python_files("checkpoint-"):
        for constant in file.nodes(ast.Constant):
            text = text_of(constant) or ""
            if re.search(_CHECKPOINT_PATTERN, text) and kinds.tunes_algorithms:
                if not is_ours(file.text):
                    message = "Tune's checkpoint is now the folder itself, as `checkpoint_000003`"
                    draft.report(file, constant, model_codes.OLD_API, message)
            elif re.search(_OLD_CHECKPOINT, text):
                message = (
                    "today's Ray cannot restore an old checkpoint: run `rnn-migrate checkpoint`"
                )
                draft.report(file, constant, model_codes.OLD_API, message)


def _is_unknown(kinds: Kinds, file: PythonFile, method: ast.Attribute) -> bool:
    """Whether it is not the method of one of the project's own classes."""
    return any(v.node is method for v in kinds.flow.definitions(file, method))


def _list_hidden_libraries(draft: Draft, script_folders: set[object]) -> None:
    for path in draft.workspace.sources.python_files():
        module = path.parent if path.stem == "__init__" else path
        library = ray_names.LIBRARIES.get(module.stem)
        if library and (
            module.parent in script_folders or module.parent == draft.workspace.sources.root
        ):
            message = f"`import {module.stem}` in RLlib would find this file, and not {library}"
            draft.report(draft.source(path), (0, 0), codes.HIDDEN_LIBRARY, message)
