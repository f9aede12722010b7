"""Settings that old RLlib applied around the environment, and today's ignores or refuses."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.dicts import Entry, spread
from rnn_migrate.analysis.values.syntax import argument, text_of
from rnn_migrate.knowledge import gym_names
from rnn_migrate.knowledge.losses import ends_returns_at_time_limits
from rnn_migrate.knowledge.ray_names import int_actions_are_gaussian
from rnn_migrate.knowledge.releases import wraps_modelv1
from rnn_migrate.knowledge.todays_settings import stacks_lstm_as_today
from rnn_migrate.rules.codes import OLD_CONFIG
from rnn_migrate.rules.project.configs.launches import Launch, Launches, is_ours, launches_in
from rnn_migrate.rules.project.configs.lstm import (
    STOCK_MODULE,
    VARYING_LSTM,
    is_off_at_run_time,
    switched_at_run_time,
)
from rnn_migrate.rules.project.configs.training import frameworks, may_set
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.codes import OLD_GYM, OTHER_ENVIRONMENT
from rnn_migrate.rules.project.environments.gym_calls import registered_ids, report_id
from rnn_migrate.rules.project.environments.interfaces import HELPERS
from rnn_migrate.rules.project.environments.stock_network import (
    INDICES,
    NETWORK,
    OTHER_NETWORK,
    has_other_actions,
    may_use_stock_network,
    network_helpers,
)
from rnn_migrate.rules.project.splicing import with_parentheses
from rnn_migrate.rules.project.supplying import supplied
from rnn_migrate.rules.project.trainers.kinds import Kinds
from rnn_migrate.rules.registry import Stage, fixer

_GYM_IDS, _PREPROCESSOR, _HORIZON = "with_gym_ids", "with_preprocessor", "with_horizon"
_OBSERVATION_FN = "with_observation_fn"
_LSTM, _EARLY_LSTM, _OWN_LSTM = "with_stock_lstm", "with_early_stock_lstm", "with_own_lstm"
_NO_LSTM = "with_no_added_lstm"
_ATARI, _FLOATS = "with_atari", "with_float_actions"
# Signs of an environment whose `spec` has a limit that no `TimeLimit` around it applies.
_BARE_LIMIT = (
    r"(?s:Spec\b.*max_episode_steps)|\._max_episode_steps = |spec\.max_episode_steps = "
    r"|\bmake\w*\(.*\)\.(env|unwrapped)\b|\benv = env\.(env|unwrapped)\s"
)
_KEYS = {
    _OBSERVATION_FN: ("multiagent.observation_fn",),
    _PREPROCESSOR: ("model.custom_preprocessor",),
    _HORIZON: ("horizon", "soft_horizon", "no_done_at_end"),
}
# In the order in which they are applied.
_BY_HAND = {
    **dict.fromkeys((_OWN_LSTM, _NO_LSTM, _LSTM, _EARLY_LSTM), VARYING_LSTM),
    **dict.fromkeys((NETWORK, INDICES), OTHER_NETWORK),
    _GYM_IDS: "gymnasium's time limit truncates, so RLlib now bootstraps where it did not: "
    "register the environment inside a wrapper that terminates instead",
    _ATARI: "set `clip_rewards`, and for a NoFrameskip game `frameskip` to 1 in `env_config`",
    _OBSERVATION_FN: "nothing calls `observation_fn` now: apply it in an environment wrapper",
    _PREPROCESSOR: "`custom_preprocessor` is gone: apply it in a `gymnasium.ObservationWrapper`",
    _FLOATS: "give each Box of actions the dtype float32, which is what the policy gave",
    _HORIZON: "RLlib now ignores `horizon` and `no_done_at_end`: end episodes in the environment",
}


@fixer(
    "episode-settings",
    "`horizon`, `soft_horizon`, `no_done_at_end`, a custom preprocessor and the time limit of a "
    "gym id move into the environment where the config is handed over, and bootstrap as they did. "
    "RLlib's own network reads the observation as it did.",
    Stage.LAUNCHES,
    before="from ray.rllib.agents.ppo import PPOTrainer\n\n"
    'config = {"horizon": 20}\nPPOTrainer(config, env="CartPole-v0")',
    after='(with_horizon(with_gym_ids(config, "CartPole-v0")))',
)
def fix(draft: Draft) -> None:
    launches = launches_in(draft)
    changes: dict[ast.AST, tuple[Launch, set[str]]] = {}
    for launch in (launch for launch in launches.all if launch.can_run and launch.is_upgraded):
        call = launch.handover.node if launch.handover else launch.node
        is_request = last_name(call) == "default_resource_request"
        if (
            not is_request
            and _is_new(draft, launch)
            and (needed := set(_needed(draft, launches, launch)))
        ):
            changes.setdefault(call, (launch, set()))[1].update(needed)
    for launch, needed in changes.values():
        helpers = [name for name in _BY_HAND if name in needed]
        if not _wrap(draft, launch, helpers):
            for name in helpers:
                draft.report(launch.file, launch.node, OLD_CONFIG, _BY_HAND[name])
    _move_preprocessors(draft, launches)


def _is_new(draft: Draft, launch: Launch) -> bool:
    """One that an earlier run migrated has the wrappers that its owner wants."""
    places = (launch.handover or launch, launch, *launch.config.dicts)
    return any(place.file.path in draft.edited for place in places)


def _needed(draft: Draft, launches: Launches, launch: Launch) -> Iterator[str]:
    ray, config = draft.origin.release, launch.config
    yield from (helper for helper, paths in _KEYS.items() if may_set(draft, launch, *paths))
    if config.section("evaluation_config").entries(*_KEYS[_HORIZON]):
        yield _HORIZON
    if launch.given("env") or config.entries("env"):
        yield from [_HORIZON] * (ends_returns_at_time_limits(ray) and draft.shared(_has_bare_limit))
        if int_actions_are_gaussian(ray) and has_other_actions(draft, launch):
            yield _FLOATS
    if not stacks_lstm_as_today(ray) and "torch" not in frameworks(config):
        if may_set(draft, launch, "model.use_lstm") and may_use_stock_network(launch):
            yield _LSTM if wraps_modelv1(ray) else _EARLY_LSTM
    if switched_at_run_time(draft, launch):
        yield _OWN_LSTM
    if is_off_at_run_time(draft, launch):
        yield _NO_LSTM
    for name in (ids := list(_gym_ids(draft, launches, launch))):
        yield _GYM_IDS
        yield from [_ATARI] * bool(not name or re.fullmatch(gym_names.ATARI_ID, name))
    yield from network_helpers(draft, launch, ids)
    _check_observation_fn(draft, launch)


def _has_bare_limit(draft: Draft) -> bool:
    paths = draft.python_paths("max_episode_steps", "make(", "make_any(")
    texts = (draft.text(path) for path in paths if not path.stem.startswith(HELPERS))
    return any(re.search(_BARE_LIMIT, text) for text in texts)


def _check_observation_fn(draft: Draft, launch: Launch) -> None:
    """A wrapper has only the observations to give it, and only those of several agents."""
    for entry in launch.config.entries(*_KEYS[_OBSERVATION_FN]):
        for function in launch.config.flow.definitions(entry.file, entry.value):
            read = {node.id for node in ast.walk(function.node) if isinstance(node, ast.Name)}
            for name in sorted(read & {"worker", "base_env", "policies", "episode"})[:1]:
                message = f"`observation_fn` now gets no `{name}`: move it into the environment"
                draft.report(function.file, function.node, OLD_CONFIG, message)


def _gym_ids(draft: Draft, launches: Launches, launch: Launch) -> Iterator[str | None]:
    """None for one that only a run knows."""
    flow = launches.flow
    registered = [(file, argument(call, 0, "name")) for file, call in flow.calls("register_env")]
    known = {value for place in registered for value in flow.values(*place)}
    names = {text_of(getattr(value, "node", None)) for value in known}
    for entry in (*launch.given("env"), *launch.config.entries("env")):
        for value in flow.values(entry.file, entry.value):
            node = getattr(value, "node", None)
            if isinstance(value, str) and _is_outside_class(draft, value):
                message = f"if `{value}` is on gym, register it inside a wrapper of Shimmy's"
                draft.report(entry.file, entry.value, OLD_GYM, message)
            elif isinstance(value, Definition) and (base := _outside_base(draft, value)):
                message = f"if `{base}` is on gym, register this class inside a wrapper of Shimmy's"
                draft.report(entry.file, entry.value, OLD_GYM, message)
            if isinstance(value, str) or isinstance(node, ast.ClassDef) or value in known:
                continue
            if (name := text_of(node)) is None:
                yield from [None] * (not isinstance(node, ast.Constant) and not registered)
            elif name not in names:
                yield name
                _report(draft, entry, name, may_be_registered=None in names)


def _outside_base(draft: Draft, cls: Definition) -> str | None:
    """The class of another package from which it has `reset` or `step`."""
    is_whole = all(any(draft.members(cls, name)) for name in ("reset", "step"))
    bases = [] if is_whole or not isinstance(cls.node, ast.ClassDef) else draft.lineage(cls)
    outside = (b for b in bases if isinstance(b, str) and "env" in b.lower())
    return next((base for base in outside if _is_outside_class(draft, base)), None)


def _is_outside_class(draft: Draft, dotted: str) -> bool:
    name = dotted.rpartition(".")[2]
    is_class = name[:1].isupper() and not name.isupper() and not dotted.startswith(("ray.", "gym"))
    return is_class and not draft.workspace.mentioning(f"class {name}")


def _report(draft: Draft, entry: Entry, name: str, may_be_registered: bool) -> None:
    if not report_id(draft, entry.file, entry.value, name) and not may_be_registered:
        if name not in {*gym_names.KEPT_IDS, *draft.shared(registered_ids)}:
            message = f"if another package registers {name} with gym, it needs Shimmy and gym"
            draft.report(entry.file, entry.value, OTHER_ENVIRONMENT, message)


def _wrap(draft: Draft, launch: Launch, helpers: list[str]) -> bool:
    if not launch.handover or not isinstance(call := launch.handover.node, ast.Call):
        return False
    file, configs, envs = launch.handover.file, launch.given("config"), launch.given("env")
    if any(
        f"{helper}(" in file.code(call) or f" {helper})" in file.code(call) for helper in helpers
    ):
        return True
    if last_name(call) == "from_json":
        return False
    if launch.kind == "experiment":
        if not (table := argument(call, 0, "experiments")):
            return False
        names = [_supplied(draft, file, helper) for helper in helpers]
        opening = f"{supplied(draft, file, HELPERS, 'for_each')}(" * len(names)
        draft.wrap(file, table, opening, "".join(f", {name})" for name in names))
        return True
    if not configs or any(env.holder is not call for env in envs):
        return False
    if not all(draft.is_python(config.file.path) for config in configs):
        return _wrap_spread(draft, file, call, helpers)
    for config in configs:
        names = [_supplied(draft, config.file, helper) for helper in reversed(helpers)]
        env = "".join(f", {file.code(env.value)}" for env in envs)
        draft.wrap_once(config.file, config.value, "(".join([*names, ""]), env + ")" * len(names))
    for env_entry in envs:
        _remove_argument(draft, file, call, env_entry)
    return True


def _wrap_spread(draft: Draft, file: PythonFile, call: ast.Call, helpers: list[str]) -> bool:
    """`tune.run(**experiment)`, whose config stands in a YAML or JSON file."""
    given = spread(call)
    if len(given) != 1 or any(isinstance(node, ast.Call) for node in ast.walk(given[0])):
        return False
    names = [_supplied(draft, file, helper) for helper in reversed(helpers)]
    config = "(".join([*names, f'{file.code(given[0])}["config"]']) + ")" * len(names)
    draft.wrap(file, given[0], "dict(", f", config={config})")
    return True


def _supplied(draft: Draft, file: PythonFile, helper: str) -> str:
    return supplied(
        draft,
        file,
        STOCK_MODULE if helper.endswith(("_lstm", "_network", "_inputs")) else HELPERS,
        helper,
    )


def _remove_argument(draft: Draft, file: PythonFile, call: ast.Call, entry: Entry) -> None:
    """The config now names the environment, and the argument would overrule it."""
    places = sorted(with_parentheses(file, given) for given in (*call.args, *call.keywords))
    index = places.index(with_parentheses(file, entry.key_node))
    if isinstance(entry.key_node, ast.keyword) or index == len(places) - 1:
        gone = (places[index - 1][1], places[index][1]) if index else (places[0][0], places[1][0])
        draft.replace(file, gone, "")
    else:
        draft.replace(file, entry.value, "None")


def _move_preprocessors(draft: Draft, launches: Launches) -> None:
    registrations = launches.flow.calls("register_custom_preprocessor")
    for file, call in registrations:
        if draft.name(file, call.func).startswith("ray."):
            draft.replace(file, call.func, supplied(draft, file, HELPERS, last_name(call)))
    for file, call in launches.flow.calls("compute_single_action") if registrations else ():
        owner, obs = getattr(call.func, "value", None), argument(call, 0, "observation")
        if not owner or not obs or last_name(obs) == "preprocessed" or is_ours(file.text):
            continue
        if Kinds(launches).is_trainer(file, owner) and "(" not in file.code(owner):
            helper = supplied(draft, file, HELPERS, "preprocessed")
            draft.wrap(file, obs, f"{helper}({file.code(owner)}, ", ")")
        elif "policy" not in file.code(owner):  # which never applied it
            message = "RLlib no longer applies your preprocessor: `transform` the observation first"
            draft.report(file, call, OLD_CONFIG, message)
    for launch in launches.all if registrations else ():
        for settings in (launch.config, *launch.config.overrides) if launch.config.policies else ():
            for entry in settings.entries(*_KEYS[_PREPROCESSOR]):
                message = "with several policies, apply the preprocessor in the environment"
                draft.report(entry.file, entry.value, OLD_CONFIG, message)
