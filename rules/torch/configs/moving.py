"""The fixer that moves each config whose model is now an RLModule to the new API stack."""

from __future__ import annotations

from collections import defaultdict

from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.rules.torch import codes, layout
from rnn_migrate.rules.torch.classes import EXAMPLE
from rnn_migrate.rules.torch.configs.builders import (
    Builder,
    add_step,
    builders,
    key_of,
    remove_keywords,
    remove_step,
)
from rnn_migrate.rules.torch.configs.new_stack import KEYS, Move, StaysOld, planned_move

# The method that takes each setting.
_STEPS = {
    "rl_module_spec": "rl_module",
    "env_to_module_connector": "env_runners",
    "learner_connector": "learners",
    "num_gpus_per_learner": "learners",
}


@fixer(
    "rlmodule-project-configs",
    "With `--to rlmodule`, a config passes its model in an `RLModuleSpec`, with the connectors "
    "that it needs.",
    Stage.NEW_STACK,
    before=f"from ray.rllib.algorithms.ppo import PPOConfig\n{EXAMPLE}\n\n\n"
    'config = PPOConfig().framework("torch").training(model={"custom_model": Net})',
    after="config = PPOConfig().rl_module(rl_module_spec=RLModuleSpec(Net))",
    runs_on="any RLlib",
    to_rlmodule=True,
)
def move_configs(draft: Draft) -> None:
    for builder in builders(draft):
        try:
            _move_builder(draft, builder)
        except StaysOld as reason:
            draft.report(builder.file, builder.start, codes.OLD_STACK_CONFIG, str(reason))


def _move_builder(draft: Draft, builder: Builder) -> None:
    stated = defaultdict(list)
    for word in builder.keywords(*KEYS):
        stated[str(word.arg)].append(word.value)
    if builder.called("update_from_dict") or {*map(key_of, builder.stores)} & {*KEYS}:
        return  # Its `custom_model` is listed with the rest.
    if move := planned_move(draft, builder.file, builder.algorithm, stated):
        _edit_builder(draft, builder, move)


def _edit_builder(draft: Draft, builder: Builder, move: Move) -> None:
    (model,) = (step for step in builder.steps if builder.keywords("model")[0] in step.keywords)
    for step in builder.steps:
        gone = [word for word in step.keywords if word.arg in move.removed]
        if step in builder.called("framework"):
            remove_step(draft, builder.file, step)
        elif gone:
            remove_keywords(draft, builder.file, step, gone, goes_on=step is model)
    for word in builder.keywords(*move.renamed):
        layout.rename(draft, builder.file, word, move.renamed[str(word.arg)])
    steps = defaultdict(list)
    for key, code in move.added.items():
        steps[_STEPS[key]].append(f"{key}={code}")
    for method, arguments in steps.items():
        add_step(draft, builder, layout.call(method, arguments), after=model)
