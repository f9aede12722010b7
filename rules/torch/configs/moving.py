"""The fixer that moves each config whose model is now an RLModule to the new API stack."""

from __future__ import annotations

import ast
from collections import defaultdict

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.values.data_files import DataFile
from rnn_migrate.knowledge.modelv2_names import VALUE_ALGORITHMS
from rnn_migrate.knowledge.todays_settings import STACK_KEYS
from rnn_migrate.rules.project.configs.editor import DictEditor
from rnn_migrate.rules.project.configs.launches import Launch, launches_in
from rnn_migrate.rules.project.configs.layout import Source
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.rules.torch import codes, layout
from rnn_migrate.rules.torch.classes import EXAMPLE
from rnn_migrate.rules.torch.configs.builders import (
    Builder,
    add_step,
    builders,
    escapes,
    gap_before,
    key_of,
    remove_keywords,
    remove_step,
)
from rnn_migrate.rules.torch.configs.losses import (
    add_custom_loss,
    keep_loss,
    keep_loss_of_launches,
    tell_tune,
)
from rnn_migrate.rules.torch.configs.naming import converted_classes, custom_models
from rnn_migrate.rules.torch.configs.new_stack import (
    CARRIED,
    KEYS,
    StackMove,
    Stated,
    StaysOld,
    Unclear,
    names_converted,
    planned_move,
)
from rnn_migrate.rules.torch.configs.when_used import MIXIN, move_when_used

_PATHS = {key: f"multiagent.{key}" for key in ("policies", "observation_fn")}
# The method that takes each setting.
_STEPS = {
    "rl_module_spec": "rl_module",
    "env_to_module_connector": "env_runners",
    "episode_lookback_horizon": "env_runners",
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
    after="config = ClassicPPOConfig().rl_module(rl_module_spec=RLModuleSpec(Net))",
    runs_on="any RLlib",
    to_rlmodule=True,
)
def move_configs(draft: Draft) -> None:
    if not converted_classes(draft):
        return
    # An exported class is still registered as the Keras model, which the old stack runs.
    has_modules = any(o.model.kind == "torch_modelv2" for o in converted_classes(draft).values())
    moved = []
    for builder in builders(draft):
        try:
            moved += [builder] * (_move_builder(draft, builder) and keep_loss(draft, builder))
        except StaysOld as reason:
            can_wait = isinstance(reason, Unclear) and has_modules and keep_loss(draft, builder)
            moved += [builder] * can_wait
            _defer(draft, Definition(builder.file, builder.start), builder.file, reason, can_wait)
    tell_tune(draft, moved)
    found = launches_in(draft)
    editor = DictEditor(draft, found.flow)
    for launches in connected(found.all, lambda launch: launch.config.dicts):
        try:
            if _move_launches(draft, editor, launches):
                keep_loss_of_launches(draft, launches)
        except StaysOld as reason:
            handover = next((launch.handover for launch in launches if launch.handover), None)
            can_wait = isinstance(reason, Unclear) and has_modules and handover is not None
            if can_wait:
                keep_loss_of_launches(draft, launches)
            user = handover.file if handover else launches[0].file
            _defer(draft, launches[0].algorithm, user, reason, can_wait)
    editor.finish()
    add_custom_loss(draft)


def _defer(
    draft: Draft, place: Definition, user: PythonFile, why: StaysOld, can_wait: bool
) -> None:
    if can_wait and move_when_used(draft, user):
        message = f"{why}, so `{MIXIN}` moves it to the new stack as it is used"
        draft.report(place.file, place.node, codes.MOVED_WHEN_USED, message)
    else:
        draft.report(place.file, place.node, codes.OLD_STACK_CONFIG, str(why))


def _move_launches(draft: Draft, editor: DictEditor, launches: list[Launch]) -> bool:
    """Whether they moved. They share dicts, so they move together, and only with one model."""
    config = Settings(editor.flow, (root for launch in launches for root in launch.config.roots))
    is_due = any(launch.is_upgraded for launch in launches) or config.entries("model")
    if not is_due or config.entries("rl_module_spec"):
        return False
    stated = {key: config.entries(_PATHS.get(key, key)) for key in KEYS}
    _check_launches(launches, config)
    if any(stated[key] and not config.surely_has(key) for key in CARRIED):
        raise Unclear("only some runs have all of its settings")
    values = {k: [Definition(e.file, e.value) for e in v] for k, v in stated.items() if v}
    algorithms = {name for launch in launches for name in launch.choice.algorithms}
    move = planned_move(draft, min(algorithms - {*VALUE_ALGORITHMS} or algorithms), values)
    if not move:
        raise StaysOld("it stays on the old stack, since its model is not a converted class")
    (model,) = stated["model"]
    indent = "\n" + model.file.indent(model.key_node)
    editor.rename(model, "rl_module_spec")
    editor.set_value(model, Source(move.added.pop("rl_module_spec").replace("\n", indent)))
    for entry in (entry for key in move.removed if key != "model" for entry in stated[key]):
        editor.remove(entry)
    for old, new in move.renamed.items():
        editor.rename(stated[old][0], new)
    for key, code in move.added.items():
        editor.set_default(config, f"_{key}" if "connector" in key else key, Source(code))
    return True


def _check_launches(launches: list[Launch], config: Settings) -> None:
    if any(launch.choice.is_open or not launch.choice.algorithms for launch in launches):
        raise Unclear("its algorithm depends on the run")
    if any(launch.choice.is_custom for launch in launches):
        raise StaysOld("its trainer is the project's own")
    is_wrapped = any(
        launch.is_upgraded and not launch.config.entries(*STACK_KEYS) for launch in launches
    )
    if (
        is_wrapped
        or config.unfollowed
        or any(isinstance(made.file, DataFile) for made in config.dicts)
    ):
        raise Unclear("a part of it is not Python that the project spells out")
    if not all(launch.config.surely_has("model") for launch in launches):
        raise Unclear("it may also run RLlib's own network")
    holders = {entry.holder for entry in config.section("model").own}
    if len(holders) > 1 or any(override.entries("model") for override in config.overrides):
        raise Unclear("its model config is set in several places")


def _move_builder(draft: Draft, builder: Builder) -> bool:
    """Whether it moved."""
    stated = defaultdict(list)
    for word in builder.keywords(*KEYS):
        stated[str(word.arg)].append(Definition(builder.file, word.value))
    for step in builder.called("callbacks"):
        stated["callbacks"].append(Definition(builder.file, step))
    if builder.called("update_from_dict") or {*map(key_of, builder.stores)} & {*KEYS}:
        has_model = "model" in (*stated, *map(key_of, builder.stores)) or "policies" in stated
        if not has_model and not builder.called("update_from_dict"):
            return False
        raise Unclear("a part of it is set in place or from a dict")
    if names_converted(draft, stated):
        _check_builder(draft, builder)
    if move := planned_move(draft, builder.algorithm, stated):
        _edit_builder(draft, builder, move)
    elif any(custom_models(builder.file)) and _may_name_model(draft, builder, stated):
        raise Unclear("its model config is put together elsewhere")
    return move is not None


def _check_builder(draft: Draft, builder: Builder) -> None:
    file = builder.file
    if escapes(draft, builder):
        raise Unclear("other code may change it")
    if any(word.arg is None for step in builder.steps for word in step.keywords):
        raise Unclear("it takes settings from a dict")
    block = file.block(file.statement(builder.start))
    if any(file.block(file.statement(word)) is not block for word in builder.keywords(*KEYS)):
        raise Unclear("only some runs have all of its settings")


def _may_name_model(draft: Draft, builder: Builder, stated: Stated) -> bool:
    if "model" not in stated and escapes(draft, builder):
        return True
    models = (node.node for node in stated.get("model", ()))
    return "policies" in stated or any(not isinstance(node, ast.Dict) for node in models)


def _edit_builder(draft: Draft, builder: Builder, move: StackMove) -> None:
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
    # Several would make one long line, where the chain does not give each step a line.
    indent = layout.WIDTH if len(steps) > 1 and not gap_before(builder.file, model) else 8
    for method, arguments in steps.items():
        add_step(draft, builder, layout.call(method, arguments, indent), after=model)
