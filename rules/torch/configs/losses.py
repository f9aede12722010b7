"""Has a config that moves to the new stack train with its old loss, `custom_loss` included."""

from __future__ import annotations

import ast
import re

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.syntax import argument
from rnn_migrate.knowledge.algorithms import algorithm_of_class
from rnn_migrate.knowledge.modelv2_names import VALUE_ALGORITHMS
from rnn_migrate.knowledge.targets import OLDEST_TARGET
from rnn_migrate.rules.project.configs.at_run_time import add_imports
from rnn_migrate.rules.project.configs.codes import OTHER_TRAINING
from rnn_migrate.rules.project.configs.launches import OUR_MARK, Choice, Launch, is_ours
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import import_name, supplied_path, supply
from rnn_migrate.rules.project.trainers.algorithms import AlgorithmClasses
from rnn_migrate.rules.torch import layout
from rnn_migrate.rules.torch.configs.builders import Builder, escapes
from rnn_migrate.rules.torch.configs.naming import constant, converted_classes
from rnn_migrate.training.recipe import Recipe
from rnn_migrate.training.source import MODULE, module_source

_LEARNER = "CustomLossLearner"
_LEARNER_CLASS = re.compile(r"^class Classic\w+Learner\((\s*)", re.M)
_TRAINABLE = {"Tuner": "trainable", "run": "run_or_experiment"}


def keep_loss(draft: Draft, builder: Builder) -> bool:
    """The new stack's own learners standardise advantages and average losses otherwise."""
    if builder.algorithm not in VALUE_ALGORITHMS:
        return False
    file, ray = builder.file, draft.origin.ray or OLDEST_TARGET
    named = [constant(draft, file, arg) for s in builder.called("framework") for arg in s.args]
    trained_on = str(named[-1]) if named[-1:] in (["tf"], ["tf2"]) else "torch"
    recipe = Recipe(builder.algorithm, ray, "rlmodule", trained_on)
    path = supplied_path(draft, file, MODULE, OUR_MARK)
    if not draft.exists(path):
        draft.write(path, module_source([recipe]).replace("\n", file.newline))
    if f"class {recipe.class_name}Config(" not in draft.text(path):
        message = f"it now trains with the loss of today's {recipe.base}, which differs in detail"
        draft.report(file, builder.start, OTHER_TRAINING, message)
        return False
    name = f"{import_name(draft, file, path)}.{recipe.class_name}Config"
    draft.replace(file, builder.start.func, draft.imported(file, name))
    return True


def tell_tune(draft: Draft, moved: list[Builder]) -> None:
    """Tune makes a dict of a config, which then takes the loss of the class that Tune is given."""
    classes, names = AlgorithmClasses(draft, []), dict[PythonFile, dict[str, None]]()
    for builder in moved:
        for file in draft.python_files("tune") if escapes(draft, builder) else [builder.file]:
            names.setdefault(file, {})[builder.algorithm] = None
    for file, algorithms in names.items():
        for call in file.nodes(ast.Call):
            if not (trainable := _trainable(draft, file, call)):
                continue
            if not _replace_stock_class(classes, Definition(file, trainable), [*algorithms]):
                classes.register(Definition(file, file.statement(call)), [Choice([*algorithms])])


def _trainable(draft: Draft, file: PythonFile, call: ast.Call) -> ast.expr | None:
    name = last_name(call)
    if name in _TRAINABLE and draft.name(file, call.func).startswith("ray.tune"):
        return argument(call, 0, _TRAINABLE[name])
    return None


def keep_loss_of_launches(draft: Draft, launches: list[Launch]) -> None:
    """The fixer of trainers leaves the classes of Ray 2.x, which today's Ray still has."""
    classes = AlgorithmClasses(draft, launches)
    for launch in launches:
        _replace_stock_class(classes, launch.algorithm, [*VALUE_ALGORITHMS])


def _replace_stock_class(classes: AlgorithmClasses, place: Definition, among: list[str]) -> bool:
    name = classes.draft.name(place.file, place.node)
    algorithm = algorithm_of_class(name) if name.startswith("ray.rllib.algorithms") else None
    if algorithm in among:
        classes.draft.replace(place.file, place.node, classes.spelled(place.file, str(algorithm)))
    return algorithm in among


def add_custom_loss(draft: Draft) -> None:
    """To the Learner classes that keep the old loss."""
    outcomes = converted_classes(draft).values()
    is_needed = any(outcome.module and outcome.module.has_custom_loss for outcome in outcomes)
    for path in draft.python_paths("class Classic") if is_needed else ():
        text = draft.text(path)
        if is_ours(text) and _LEARNER_CLASS.search(text) and _LEARNER not in text:
            added = _LEARNER_CLASS.sub(lambda m: f"{m[0]}{_LEARNER},{m[1] or ' '}", text)
            draft.write(path, added)
            add_imports(draft, path, [supply(draft, draft.python(path), layout.HELPERS, _LEARNER)])
