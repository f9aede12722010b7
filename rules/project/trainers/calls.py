"""A trainer's methods and attributes, and the callbacks that it calls."""

from __future__ import annotations

import ast
import re
from itertools import islice

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.syntax import argument, looked_up, text_of
from rnn_migrate.knowledge.ray_names import (
    ATTRIBUTE_HELPERS,
    EPISODE_MEMBERS,
    METHOD_HELPERS,
    RUNNER_MEMBERS,
    steps_callbacks_at_first_reset,
    takes_logger_creator,
    trainer_members,
)
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.knowledge.targets import NEWEST_TARGET
from rnn_migrate.rules.project.configs import codes
from rnn_migrate.rules.project.configs.launches import is_ours, launches_in
from rnn_migrate.rules.project.configs.layout import Source, relaid
from rnn_migrate.rules.project.configs.reads import is_running, is_trial
from rnn_migrate.rules.project.configs.settings import literal
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import supplied
from rnn_migrate.rules.project.trainers.kinds import Kinds, callback_methods
from rnn_migrate.rules.registry import Stage, fixer

_ACTION_PARAMETERS = ("prev_action", "prev_reward", "info", "policy_id", "full_fetch", "explore")
_BATCH = re.compile(r"""(samples|batch|rollout|traj(ectory)?)['"\]]*$""")
_RUNNING_STATS = ("n", "mean", "var", "std", "shape")
_HELPERS = {
    "save": "save_checkpoint",
    "_evaluate": "evaluation_of",
    "save_to_object": "save_to_object",
    "restore_from_object": "restore_from_object",
}
_TELLING = re.compile(
    r"(?:workers\.|optimizer\.)?(compute_action|local_worker|foreach_worker|foreach_evaluator)\("
)
_RUNNERS = ("local_worker", "local_evaluator", "env_runner")
_TAKE_A_POLICY_ID = ("get_policy", "policy_map", "preprocessors", "filters")
_TRAINER = 'from ray.rllib.agents.ppo import PPOTrainer\n\ntrainer = PPOTrainer(env="maze")\n'


@fixer(
    "trainer-calls",
    "`compute_action` still clips, `save` still returns a path, and the workers have new names.",
    Stage.CALLS,
    before=f"{_TRAINER}action = trainer.compute_action(obs)",
    after="trainer.compute_single_action(obs, clip_action=trainer.config.clip_actions)",
)
def mend_trainer_calls(draft: Draft) -> None:
    members = trainer_members(draft.request.to_ray)
    heads = {old.partition(".")[0] for old in members}
    names = {"compute_action", "default_resource_request", *_HELPERS, *heads}
    kinds = Kinds(launches_in(draft))
    for file in draft.python_files(*(f".{name}" for name in names), "logger_creator"):
        for node in file.nodes(ast.Attribute) if not is_ours(file.text) else ():
            call = file.parent[node]
            is_called = isinstance(call, ast.Call) and call.func is node
            if node.attr == "default_resource_request" and is_called:
                _drop_to_json(draft, file, call)
            elif node.attr in names and (
                kinds.is_trainer(file, node.value) or _is_only_a_trainers(draft, kinds, file, node)
            ):
                if node.attr in heads:
                    _rename_member(draft, file, node, members)
                elif isinstance(call, ast.Call) and is_called:
                    _mend_call(draft, file, call, node)
    for file in draft.python_files("hasattr("):
        for call in file.calls("hasattr"):
            name = text_of(argument(call, 1)) or ""
            if members.get(name, "").isidentifier() and kinds.is_trainer(file, call.args[0]):
                draft.replace(
                    file, call.args[1], file.code(call.args[1]).replace(name, members[name])
                )
    for file in draft.python_files(".isfile("):
        _accept_folders(draft, kinds, file)
    if not takes_logger_creator(draft.request.to_ray):
        _drop_loggers(draft, kinds)


def _is_only_a_trainers(draft: Draft, kinds: Kinds, file: PythonFile, node: ast.Attribute) -> bool:
    """Whether the spelling tells a trainer, in a project whose trainers are all migrated."""
    match = _TELLING.match(file.text, file.range(node)[1] - len(node.attr))
    if not match or last_name(node.value) == "self" or any(draft.python_paths(f"def {match[1]}(")):
        return False
    launches = kinds.launches.all
    return bool(launches) and all(launch.is_upgraded for launch in launches)


def _accept_folders(draft: Draft, kinds: Kinds, file: PythonFile) -> None:
    """A checkpoint is now a folder, so `if isfile(path): restore(path)` would start afresh."""

    def is_trainers(file: PythonFile, call: ast.AST, name: str) -> bool:
        owner = getattr(getattr(call, "func", None), "value", None)
        return bool(last_name(call) == name and owner and kinds.is_trainer(file, owner))

    restores = (call for call in file.calls("restore") if is_trainers(file, call, "restore"))
    restored = {file.code(path) for call in restores for path in call.args}
    for call in file.calls("isfile"):
        if isinstance(call.func, ast.Attribute) and (path := argument(call, 0, "path")):
            values = kinds.flow.definitions(file, path)
            if file.code(path) in restored or any(
                is_trainers(v.file, v.node, "save") for v in values
            ):
                draft.rename(file, call.func, "exists")


def _drop_to_json(draft: Draft, file: PythonFile, call: ast.AST) -> None:
    """Tune takes the request as it is."""
    if getattr(above := file.parent[call], "attr", "") == "to_json":
        draft.replace(file, (file.range(call)[1], file.range(file.parent[above])[1]), "")


def _rename_member(
    draft: Draft, file: PythonFile, node: ast.Attribute, members: dict[str, str]
) -> None:
    start = file.range(node)[1] - len(node.attr)
    for old in sorted(members, key=len, reverse=True):
        end = start + len(old)
        is_whole = not file.text[end : end + 1].replace("_", "a").isalnum()
        if file.text.startswith(old, start) and is_whole:
            if not isinstance(node.ctx, ast.Store):
                draft.replace(file, (start, end), members[old])
            return


def _mend_call(draft: Draft, file: PythonFile, call: ast.Call, method: ast.Attribute) -> None:
    owner_end, end = file.range(method.value)[1], file.range(method)[1]
    if method.attr in _HELPERS:
        helper = supplied(draft, file, "trainer_compat", _HELPERS[method.attr])
        opening = file.text.index("(", end) + 1
        draft.wrap(file, (file.range(call)[0], owner_end), f"{helper}(", "")
        gap = ", " if call.args or call.keywords else ""
        closing = file.text[owner_end:end].rpartition(".")[0].strip()
        return draft.replace(file, (owner_end, opening), closing + gap)
    draft.rename(file, method, "compute_single_action")
    for name, given in zip(_ACTION_PARAMETERS, call.args[2:], strict=False):
        draft.wrap(file, given, f"{name}=", "")
    # Today's own method skips the clipping unless it is asked for.
    clips = Source(f"{file.code(method.value)}.config.clip_actions")
    if not any(isinstance(node, ast.Call) for node in ast.walk(method.value)):
        for place, text in relaid(file, call, (), {}, {"clip_action": clips}):
            draft.replace(file, place, text)


def _drop_loggers(draft: Draft, kinds: Kinds) -> None:
    for launch in kinds.launches.all if any(draft.python_files("logger_creator")) else ():
        for entry in launch.given("logger_creator") if launch.can_run else ():
            if entry.holder is launch.node and entry.file.path in draft.scope:
                for place, text in relaid(entry.file, launch.node, [entry.key_node], {}, {}):
                    draft.replace(entry.file, place, text)
                _drop_if_used_once(draft, entry.file, getattr(entry.value, "func", entry.value))
                message = "an algorithm no longer takes `logger_creator`: it logs to its `logdir`"
                draft.report(entry.file, launch.node, codes.OTHER_TRAINING, message)


def _drop_if_used_once(draft: Draft, file: PythonFile, name: ast.expr) -> None:
    """With the function goes the import of its logger, which would fail."""
    found = launches_in(draft).flow.definitions(file, name)
    if len(found) == 1 and isinstance(function := found[0].node, ast.FunctionDef):
        is_method = isinstance(found[0].file.parent[function], ast.ClassDef)
        uses = (draft.text(path) for path in draft.python_paths(function.name))
        word = (
            rf"(?<!tune)\.{function.name}\b"
            if is_method
            else rf"(?<![\w.])(?<!def ){function.name}\b(?!=)"
        )
        if found[0].file is file and sum(len(re.findall(word, text)) for text in uses) == 1:
            draft.remove(file, function)


@fixer(
    "callback-classes",
    "A callback takes today's arguments.",
    Stage.CALLS,
    before="from ray.rllib.agents.callbacks import DefaultCallbacks\n\n\n"
    "class Log(DefaultCallbacks):\n    def on_train_result(self, trainer, result):\n"
    "        print(trainer.iteration)",
    after="def on_train_result(self, algorithm, result, **kwargs):\n"
    "        print(algorithm.iteration)",
)
def mend_callbacks(draft: Draft) -> None:
    for file in draft.python_files("def on_"):
        for event in callback_methods(launches_in(draft), file) if not is_ours(file.text) else ():
            _mend_callback(draft, file, event)


@fixer(
    "gone-methods",
    "Methods that episodes, environments, policies and Tune's analysis lost get an equal.",
    Stage.CALLS,
    before="from ray import tune\n\n\ndef log(episode, base_env):\n"
    "    print(episode.last_raw_obs_for(), base_env.get_unwrapped())",
    after="print(last_raw_obs_for(episode), base_env.get_sub_environments())",
)
def mend_methods(draft: Draft) -> None:
    names = (*METHOD_HELPERS, "get_unwrapped", "set_epsilon", "compute_actions", "total")
    for file in draft.python_files(*(f"{name}(" for name in names)):
        for function in file.nodes(ast.FunctionDef):
            if function.name == "get_unwrapped" and "def get_sub_environments" not in file.text:
                start = file.text.index(function.name, file.range(function)[0])
                draft.replace(file, (start, start + len(function.name)), "get_sub_environments")
        for call in file.nodes(ast.Call) if not is_ours(file.text) else ():
            if isinstance(call.func, ast.Attribute) and call.func.attr in names:
                _mend_method(draft, file, call, call.func)


@fixer(
    "gone-attributes",
    "What scripts read from trials, runners, episodes and a policy's outputs is read where it is.",
    Stage.CALLS,
    before="from ray import tune\n\nprint(analysis.get_best_trial(m, 'max').checkpoint.value)",
    after=".checkpoint.path)",
)
def mend_attributes(draft: Draft) -> None:
    flow = launches_in(draft).flow
    words = (
        "logdir",
        "checkpoint.value",
        "_checkpoint.value",
        "preprocessors[",
        "trial_dataframes[",
        *EPISODE_MEMBERS,
    )
    for file in draft.python_files(*(f".{word}" for word in words)):
        for node in file.nodes(ast.Attribute) if not is_ours(file.text) else ():
            name, owner, end = node.attr, node.value, file.range(node)[1]
            if name == "value" and isinstance(owner, ast.Attribute):
                if owner.attr.lstrip("_") == "checkpoint" and is_trial(flow, file, owner.value):
                    start = file.range(owner)[1] - len(owner.attr)
                    draft.replace(file, (start, end), "checkpoint.path")
            elif name == "logdir" and is_trial(flow, file, owner):
                draft.rename(file, node, "path")
            elif name in EPISODE_MEMBERS and last_name(owner) != "self":
                draft.rename(file, node, EPISODE_MEMBERS[name])
            elif name in ATTRIBUTE_HELPERS and isinstance(file.parent[node], ast.Subscript):
                made = (last_name(value.node) for value in flow.definitions(file, owner))
                if any(source in ATTRIBUTE_HELPERS[name] for source in made):
                    draft.wrap(file, owner, f"{supplied(draft, file, 'trainer_compat', name)}(", "")
                    draft.replace(file, (file.range(owner)[1], end), ")")
    for file in draft.python_files('"dones"] =', "'dones'] =", ".DONES] ="):
        for store in file.nodes(ast.Subscript):  # A batch now works them out, and refuses them.
            if isinstance(store.ctx, ast.Store) and _BATCH.search(file.code(store.value)):
                key = file.code(store.slice).replace("dones", "terminateds")
                is_own = any(type(v.node) is ast.Dict for v in flow.definitions(file, store.value))
                if not is_own and re.search(r"""^['"]terminateds['"]$|\.DONES$""", key):
                    draft.replace(file, store.slice, key.replace("DONES", "TERMINATEDS"))
    for file in (file for file in draft.python_files(".rs.") if "filter" in file.text.lower()):
        for node in file.nodes(ast.Attribute):
            if node.attr == "rs" and last_name(file.parent[node]) in _RUNNING_STATS:
                draft.rename(file, node, "running_stats")
    is_own_key = any(draft.python_paths('behaviour_logits":', "behaviour_logits':"))
    for file in draft.python_files("behaviour_logits") if not is_own_key else ():
        for read in file.nodes(ast.Subscript):
            if text_of(read.slice) == "behaviour_logits" and isinstance(read.ctx, ast.Load):
                key = file.code(read.slice).replace("behaviour_logits", "action_dist_inputs")
                draft.replace(file, read.slice, key)


@fixer(
    "runner-members",
    "A runner's attributes, and a trainer's multi-agent settings, are read where they are now.",
    Stage.CALLS,
    before=f'{_TRAINER}print(trainer.config["multiagent"]["policies"])',
    after='print(trainer.config["policies"])',
)
def mend_runners(draft: Draft) -> None:
    launches = launches_in(draft)
    for file in draft.python_files('multiagent"', "multiagent'"):
        for read in file.nodes(ast.Subscript):
            if text_of(read.slice) == "multiagent" and isinstance(read.ctx, ast.Load):
                if is_running(launches, file, read.value):
                    draft.replace(file, (file.range(read.value)[1], file.range(read)[1]), "")
    is_newest = draft.request.to_ray >= NEWEST_TARGET
    for file in draft.python_files(*_RUNNERS) if is_newest else ():
        for node in file.nodes(ast.Attribute) if not is_ours(file.text) else ():
            if node.attr in RUNNER_MEMBERS and isinstance(node.ctx, ast.Load):
                owners = launches.flow.definitions(file, node.value)
                if any(last_name(owner.node) in _RUNNERS for owner in owners):
                    draft.rename(file, node, RUNNER_MEMBERS[node.attr])


@fixer(
    "default-policy",
    "The only policy is named as it has been since late in Ray 0.6.",
    Stage.CALLS,
    before=f'{_TRAINER}trainer.get_policy("default")',
    after='trainer.get_policy("default_policy")',
)
def rename_default_policy(draft: Draft) -> None:
    texts = map(draft.text, draft.python_paths("policies", "policy_graphs"))
    if any(re.search(r"""default["'](:|\] =)""", text) for text in texts):
        return  # The project may have a policy of that name.
    for file in draft.python_files('"default"', "'default'"):
        for name in file.nodes(ast.Constant):
            above = file.parent[name]
            by = last_name(above.value if isinstance(above, ast.Subscript) else above)
            if name.value == "default" and by in _TAKE_A_POLICY_ID:
                launches = launches_in(draft).near(file.path)
                if launches and not any(launch.config.policies for launch in launches):
                    draft.replace(file, name, file.code(name).replace("default", DEFAULT_POLICY))


def _mend_method(draft: Draft, file: PythonFile, call: ast.Call, method: ast.Attribute) -> None:
    name, end = method.attr, file.range(method)[1]
    if name == "get_unwrapped":
        draft.rename(file, method, "get_sub_environments")
    elif name == "total":
        if _BATCH.search(file.code(method.value)) and not any(draft.python_paths("def total(")):
            draft.rename(file, method, "agent_steps")
    elif name == "compute_actions":  # A policy now takes a list for a structure of several values.
        cls = file.enclosing(call, ast.ClassDef) if last_name(method.value) == "self" else None
        is_policys = not cls or "Policy" in " ".join(map(file.code, cls.bases))
        if is_policys and isinstance(
            batch := argument(call, 0, "obs_batch"), ast.List | ast.ListComp
        ):
            draft.wrap(file, batch, f"{draft.imported(file, 'numpy', 'np')}.array(", ")")
    elif last_name(method.value) == "self" or any(draft.python_paths(f"    def {name}(")):
        return
    elif name in METHOD_HELPERS:
        draft.wrap(file, method.value, f"{supplied(draft, file, 'trainer_compat', name)}(", "")
        gap = ", " * bool(call.args or call.keywords)
        draft.replace(file, (file.range(method.value)[1], end + 1), gap)
    elif [literal(given) for given in call.args] == [0]:
        draft.replace(file, (end - len(name), file.range(call)[1]), "config.update(explore=False)")
        message = "this policy now stays greedy; an old DQN that trained it set epsilon anew"
        draft.report(file, call, codes.OTHER_TRAINING, message)


def _align_infos(draft: Draft, file: PythonFile, method: ast.FunctionDef, named: set[str]) -> None:
    if "align_infos(" not in file.code(method):
        rest = method.args.kwarg.arg if method.args.kwarg else "kwargs"
        given = (n if n in named else f'{rest}["{n}"]' for n in ("episode", "original_batches"))
        helper = supplied(draft, file, "trainer_compat", "align_infos")
        first = method.body[ast.get_docstring(method) is not None]
        draft.insert_before(file, first, f"{helper}({', '.join(given)})")


def _step_at_first_reset(draft: Draft, file: PythonFile, cls: ast.AST) -> None:
    """Only a class that this run moves from the old `DefaultCallbacks` gets the mixin."""
    lineage = draft.lineage(Definition(file, cls))
    root = [above for above in lineage if isinstance(above, Definition)][-1]
    for base in getattr(root.node, "bases", ()):
        if draft.name(root.file, base).startswith("ray.rllib.agents."):
            mixin = supplied(draft, root.file, "trainer_compat", "StepsAtFirstReset")
            draft.wrap_once(root.file, base, f"{mixin}, ", "")


def _mend_callback(draft: Draft, file: PythonFile, method: ast.FunctionDef) -> None:
    signature = method.args
    listed = [*signature.args, *signature.kwonlyargs]
    for parameter in listed:
        uses = file.uses(parameter.arg, method.body[0])
        if parameter.arg == "trainer" and method.name == "on_train_result":
            start = file.range(parameter)[0]
            for place in ((start, start + len("trainer")), *map(file.range, uses)):
                draft.replace(file, place, "algorithm")
        elif parameter.arg == "samples" and "plain_batch(" not in file.code(method):
            if any(getattr(file.parent[use], "attr", "") != "count" for use in uses):
                helper = supplied(draft, file, "trainer_compat", "plain_batch")
                first = method.body[ast.get_docstring(method) is not None]
                draft.insert_before(file, first, f"samples = {helper}(samples)")
        elif parameter.arg == "original_batches":  # today each also holds its policy's id
            for use in uses:
                pair = file.parent[use]
                is_sliced = file.text.startswith("[-", file.range(pair)[1])
                if isinstance(pair, ast.Subscript) and not is_sliced:
                    draft.wrap(file, pair, "", "[-2:]")
    for use in file.uses(signature.kwarg.arg, method.body[0]) if signature.kwarg else ():
        lookups = map(looked_up, islice(file.ancestors(use), 2))
        for key in (key for _, key in filter(None, lookups) if text_of(key) == "trainer"):
            draft.replace(file, key, file.code(key).replace("trainer", "algorithm"))
    for call in (call for call in file.calls(method.name) if file.scope(call) is method):
        for word in (word for word in call.keywords if word.arg == "trainer"):
            draft.rename(file, word, "algorithm")
    reads_infos = re.search(r"""["']infos["']|\.INFOS""", file.code(method))
    if method.name == "on_episode_step" and steps_callbacks_at_first_reset(draft.origin.release):
        _step_at_first_reset(draft, file, file.parent[method])
    if method.name == "on_postprocess_trajectory" and reads_infos:
        _align_infos(draft, file, method, {parameter.arg for parameter in listed})
    if listed and not signature.kwarg:
        last = max(
            [*listed, *signature.defaults, *filter(None, signature.kw_defaults)], key=file.range
        )
        draft.wrap(file, last, "", ", **kwargs")
