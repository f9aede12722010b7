"""Keeps a Ray 2.x config that names a ModelV2 on the API stack that can run it."""

from __future__ import annotations

import ast
import re

from rnn_migrate.analysis.models.modelv2 import ModelV2Classes
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge import modelv2_names as known
from rnn_migrate.knowledge.config_keys import Lost, Renamed, changed_keys, fate
from rnn_migrate.knowledge.targets import NEWEST_TARGET
from rnn_migrate.rules import codes
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.rules.torch import layout
from rnn_migrate.rules.torch.configs.builders import (
    Builder,
    add_step,
    builders,
    key_of,
    method_of,
    remove_keywords,
)
from rnn_migrate.rules.torch.configs.naming import classes_named, custom_models
from rnn_migrate.rules.torch.configs.results import nest_results

# Today's methods still take these, and pass them on to the method that has the new name.
_STILL_TAKEN_BY = ("resources",)
_IDLE = (*known.STACK_SWITCHES, *known.IDLE_KEYWORDS)


@fixer(
    "algorithm-configs",
    "A Ray 2.x `AlgorithmConfig` with a custom model asks for the old API stack, by today's names.",
    Stage.CONFIGS,
    before="from ray.rllib.algorithms.ppo import PPOConfig\n\n"
    'config = PPOConfig().rollouts(num_rollout_workers=1).training(model={"custom_model": "net"})',
    after="PPOConfig().api_stack(\n"
    "    enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False\n"
    ").env_runners(num_env_runners=1)",
    runs_on="any RLlib",
)
def mend_builders(draft: Draft) -> None:
    if draft.request.to_ray != NEWEST_TARGET:
        return
    mended: dict[PythonFile, Builder] = {}
    found = list(builders(draft))
    for builder in found:
        models = list(custom_models(builder.file))
        sets_model = builder.keywords("model") or "model" in map(key_of, builder.stores)
        is_merged = builder.called("update_from_dict")
        if models and (sets_model or is_merged) and not builder.called("api_stack"):
            mended[builder.file] = builder
            switches = [f"{name}=False" for name in known.STACK_SWITCHES[:2]]
            add_step(draft, builder, layout.call("api_stack", switches, layout.WIDTH // 5))
            if not builder.called("framework") and _is_tensorflow(draft, builder, models):
                add_step(draft, builder, 'framework("tf")')
            idle = _idle_statements(builder)
            for statement in idle:
                draft.remove(builder.file, statement)
            for step in builder.steps:
                if builder.file.statement(step) not in idle:
                    _mend_step(draft, builder, step)
            for store in builder.stores:
                if isinstance(store, ast.Attribute) and (new := _new_name(store.attr)):
                    layout.rename(draft, builder.file, store, new)
    followed = {step for builder in found for step in builder.steps}
    for file, builder in mended.items():
        for step in file.calls("rollouts"):  # on a config that a function or an attribute gave
            if step not in followed and method_of(step) and step.keywords and not step.args:
                _mend_step(draft, builder, step)
        nest_results(draft, file)


def _is_tensorflow(draft: Draft, builder: Builder, models: list[ast.expr]) -> bool:
    named = {key for value in models for key in classes_named(draft, builder.file, value)}
    classes = ModelV2Classes(draft, draft.request).all
    kinds = {cls.kind for cls in classes if (cls.file.path, cls.node.name) in named}
    return kinds == {"keras_modelv2"}


def _idle_statements(builder: Builder) -> list[ast.stmt]:
    """Those on the config's variable that only set switches which are gone."""
    file, steps = builder.file, builder.steps[len(builder.chain) :]
    busy = [s for s in steps if not s.keywords or not {word.arg for word in s.keywords} <= {*_IDLE}]
    whole = {file.statement(s): s for s in steps if file.parent[s] is file.statement(s)}
    return [
        line
        for line, last in whole.items()
        if line not in map(file.statement, busy)
        and re.match(rf"(\w+) = \1\.|{re.escape(ast.unparse(last))}", ast.unparse(line))
    ]


def _mend_step(draft: Draft, builder: Builder, step: ast.Call) -> None:
    file = builder.file
    gone = [w for w in step.keywords if w.arg in _IDLE]
    if gone:
        remove_keywords(draft, file, step, gone)
    if gone == step.keywords and gone:
        return
    if isinstance(step.func, ast.Attribute) and method_of(step) in known.RENAMED_STEPS:
        layout.rename(draft, file, step.func, known.RENAMED_STEPS[method_of(step)])
    for word in (word for word in step.keywords if word.arg and word not in gone):
        old = str(word.arg)
        row = fate(old, NEWEST_TARGET)
        if isinstance(row, Lost):
            draft.report(file, word, codes.OLD_CONFIG, f"`{old}`: {row.advice}")
        elif (new := _new_name(old)) and method_of(step) not in _STILL_TAKEN_BY:
            layout.rename(draft, file, word, new)


def _new_name(key: str) -> str | None:
    row = fate(key, NEWEST_TARGET) if key in changed_keys(NEWEST_TARGET) else None
    paths = row.paths if isinstance(row, Renamed) else ()
    return paths[0] if len(paths) == 1 and "." not in paths[0] else known.RENAMED_KEYWORDS.get(key)
