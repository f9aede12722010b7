"""After the configs have moved: registrations go, and what still needs the old stack is listed."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.rules.project.configs.launches import launches_in
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import is_supplied
from rnn_migrate.rules.project.trainers.kinds import Kinds
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.rules.torch import codes, layout
from rnn_migrate.rules.torch.classes import EXAMPLE
from rnn_migrate.rules.torch.configs.naming import (
    ClassKey,
    classes_named,
    converted_classes,
    custom_models,
    registrations,
)
from rnn_migrate.rules.torch.configs.results import rename_results
from rnn_migrate.rules.torch.configs.when_used import MIXIN

_OLD_STACK = re.compile(r"enable_rl_module_and_learner\W+False|\bupgraded\(")
_BUILDS = ("build", "build_algo")
_ACTING = ("compute_single_action", "compute_action")
_ACTING_KEYWORDS = {"observation", "state", "prev_action", "prev_reward", "policy_id", "explore"}
_ACTING_KEYWORDS |= {"clip_action"}
_POLICY_CALLS = (
    *_ACTING,
    *("compute_actions", "get_policy", "foreach_policy", "foreach_policy_to_train", "add_policy"),
    *("export_policy_model", "export_policy_checkpoint", "get_model_v2"),
    *("with_updates", "build_policy_class", "build_torch_policy"),
)


@fixer(
    "rlmodule-project-leftovers",
    "With `--to rlmodule`, registrations go, plain acting loops call the module, and other uses "
    "of policies are listed.",
    Stage.NEW_STACK,
    before="from ray.rllib.algorithms.ppo import PPOConfig\n"
    f"from ray.rllib.models import ModelCatalog\n{EXAMPLE}\n\n\n"
    'ModelCatalog.register_custom_model("net", Net)\n'
    'algorithm = PPOConfig().training(model={"custom_model": "net"}).build()\n'
    "action = algorithm.compute_single_action([0.5])",
    after="action = compute_action(algorithm, [0.5])",
    runs_on="any RLlib",
    to_rlmodule=True,
)
def finish(draft: Draft) -> None:
    converted = converted_classes(draft)
    if not converted:
        return
    in_place = {key for key, outcome in converted.items() if outcome.model.kind == "torch_modelv2"}
    # Those that a config finds by their registered names, as it is used.
    looked_up = in_place if any(draft.python_paths(f"class {MIXIN}")) else set()
    needed = {*looked_up, *_still_named(draft, converted.keys() - looked_up)}
    _unregister(draft, converted.keys() - needed)
    files = [file for file in draft.python_files() if not is_supplied(file)]
    is_mixed = bool(needed) or any(_OLD_STACK.search(file.text) for file in files)
    # A filter's statistics live in the env runners, as do episodes, out of the helper's reach.
    can_act = not is_mixed and not any({"RestoredFilter", "AddViews"} & {*f.reads} for f in files)
    for file in files:
        if looked_up or not is_mixed:
            rename_results(draft, file, keeps_old=bool(looked_up))
        done = set(_rewrite_acting(draft, file)) if can_act else set()
        for call in (call for call in file.nodes(ast.Call) if call not in done):
            if problem := _problem(draft, file, call, in_place):
                draft.report(file, call, codes.OLD_STACK_CALL, problem)


def _unregister(draft: Draft, unneeded: set[ClassKey]) -> None:
    lines = {
        file.statement(call): file
        for file, call, _, classes in registrations(draft)
        if classes and classes <= unneeded and isinstance(file.parent[call], ast.Expr)
    }
    starts = {(file, file.lines(line)[1]): file.lines(line)[0] for line, file in lines.items()}
    for line, file in lines.items():
        draft.remove(file, line)
        start, end = file.lines(line)
        while (file, start) in starts:
            start = starts[file, start]
        # A paragraph of registrations takes the gap after it along.
        gap = re.match(r"(\r?\n)*", file.text[end:])
        if gap and file.text.endswith(file.newline * 2, 0, start):
            draft.replace(file, (end, end + gap.end()), "")


def _still_named(draft: Draft, converted: set[ClassKey]) -> Iterator[ClassKey]:
    message = "this `custom_model` needs an `RLModuleSpec` in its place"
    for file in draft.python_files("custom_model"):
        for value in custom_models(file):
            is_unset = isinstance(value, ast.Constant) and value.value is None
            named = classes_named(draft, file, value)
            if found := set() if is_unset else named & converted if named else converted:
                draft.report(file, value, codes.OLD_STACK_CONFIG, message)
                yield from found
    for source in draft.other_files(".yaml", ".yml", ".json"):
        for match in re.finditer(r"""\bcustom_model"?\s*:\s*["']?([\w.-]+)""", source.text):
            for _, _, name, classes in registrations(draft):
                if name == match[1] and classes & converted and source.path.name != "params.json":
                    draft.report(source, match.span(), codes.OLD_STACK_CONFIG, message)
                    yield from classes


def _problem(draft: Draft, file: PythonFile, call: ast.Call, in_place: set[ClassKey]) -> str | None:
    meant = draft.resolve(file, call.func)
    if isinstance(meant, Definition):
        is_model = (meant.file.path, getattr(meant.node, "name", "")) in in_place
        return f"`{file.code(call.func)}` is now built by an `RLModuleSpec`" if is_model else None
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    is_own = file.code(call.func) == f"self.{name}"
    if (
        name == "get_model_v2"
        and (file.path, getattr(file.enclosing(call, ast.ClassDef), "name", "")) in in_place
    ):
        return None  # It builds one of RLlib's own networks, as a layer.
    if (name in _POLICY_CALLS and not is_own) or f"{meant}".endswith(".Policy.from_checkpoint"):
        return f"`{name}` needs a policy, and the new stack has none"
    return None


def _rewrite_acting(draft: Draft, file: PythonFile) -> Iterator[ast.Call]:
    for call in file.nodes(ast.Call):
        if not isinstance(method := call.func, ast.Attribute):
            continue
        if method.attr in _ACTING and _is_algorithm(draft, file, method.value):
            if len(call.args) <= 2 and {word.arg for word in call.keywords} <= _ACTING_KEYWORDS:
                helper = layout.helper(draft, file, "compute_action")
                opening = file.range(call)[0], file.text.index("(", file.range(method)[1]) + 1
                layout.reopen(draft, file, opening, helper, [file.code(method.value)])
                yield call
        elif method.attr == "get_initial_state":
            policy = method.value
            policy = (
                policy.value
                if isinstance(policy, ast.Attribute) and policy.attr == "model"
                else policy
            )
            getter = getattr(policy, "func", None)
            if isinstance(policy, ast.Call) and isinstance(getter, ast.Attribute):
                if getter.attr == "get_policy" and _is_algorithm(draft, file, getter.value):
                    arguments = map(file.code, (getter.value, *policy.args, *policy.keywords))
                    helper = layout.helper(draft, file, "initial_state")
                    draft.replace(file, call, f"{helper}({', '.join(arguments)})")
                    yield policy


def _is_algorithm(draft: Draft, file: PythonFile, node: ast.expr) -> bool:
    kinds = Kinds(launches_in(draft))
    values = kinds.flow.definitions(file, node)
    return kinds.is_trainer(file, node) or any(last_name(v.node) in _BUILDS for v in values)
