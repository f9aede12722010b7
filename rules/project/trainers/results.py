"""The keys of a result, where they are read, and where Tune stops or ranks by them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.syntax import argument, looked_up, text_of
from rnn_migrate.knowledge.config_keys import Renamed, fate
from rnn_migrate.knowledge.ray_names import SAMPLER_RESULTS, SCHEDULERS, todays_result_key
from rnn_migrate.rules.project.configs.launches import is_ours, launches_in
from rnn_migrate.rules.project.configs.layout import relaid
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.splicing import with_parentheses
from rnn_migrate.rules.project.trainers.kinds import Kinds
from rnn_migrate.rules.registry import Stage, fixer

WORDS = (*SAMPLER_RESULTS, "timesteps_this_iter", "num_steps_", "learner")
_RANKINGS = {"get_best_trial": 0, "get_best_config": 0, "get_best_checkpoint": 1, "dataframe": 0}
_METRIC_KEYWORDS = ("metric", "reward_attr", "checkpoint_score_attr")


@fixer(
    "results",
    "A result's keys are read, and named in stop rules and metrics, where they are today.",
    Stage.CALLS,
    before='from ray import tune\n\ntune.run("PPO", stop={"episode_reward_mean": 9}, config={})',
    after='stop={"env_runners/episode_reward_mean": 9}',
)
def mend_results(draft: Draft) -> None:
    kinds = Kinds(launches_in(draft))
    named = list(_stop_keys(kinds))
    for file in draft.python_files(*WORDS, *SCHEDULERS, "get_best_"):
        if is_ours(file.text):
            continue
        for node in (*file.nodes(ast.Subscript), *file.nodes(ast.Call), *file.nodes(ast.Compare)):
            _mend_read(draft, kinds, file, node)
        for call in file.nodes(ast.Call) if "tune" in file.text else ():
            named += _metrics(draft, kinds, file, call)
    for place in dict.fromkeys(named):
        old = text_of(place.node) or getattr(place.node, "arg", None) or ""
        if (new := _todays(draft, old)) != old and place.file.path in draft.scope:
            rename_key(draft, place.file, place.node, old, new)


def rename_key(draft: Draft, file: PythonFile, node: ast.AST, old: str, new: str) -> None:
    if isinstance(node, ast.keyword):  # A name with a slash is no keyword.
        start, end = with_parentheses(file, node.value)
        draft.replace(file, (file.range(node)[0], start), f'**{{"{new}": ')
        draft.replace(file, (end, end), "}")
    elif isinstance(node, ast.Constant):
        draft.replace(file, node, file.code(node).replace(old, new))


@fixer(
    "config-columns",
    "A setting's column in Tune's tables has the setting's new name.",
    Stage.CALLS,
    before='from ray import tune\n\ntune.run("PPO", config={}).dataframe()["config/num_sgd_iter"]',
    after='["config/num_epochs"]',
)
def mend_columns(draft: Draft) -> None:
    for file in draft.python_files('"config/', "'config/"):
        for name in file.nodes(ast.Constant):
            table, _, key = (text_of(name) or "").partition("/")
            row = fate(key, draft.request.to_ray) if table == "config" and "." not in key else None
            if isinstance(row, Renamed) and row.paths and row.paths[0] != key:
                if Kinds(launches_in(draft)).tunes_algorithms:
                    new = row.paths[0].replace(".", "/")
                    draft.replace(file, name, file.code(name).replace(key, new))


def _todays(draft: Draft, path: str) -> str:
    return todays_result_key(path, draft.origin.release, draft.request.to_ray)


def _stop_keys(kinds: Kinds) -> Iterator[Definition]:
    for launch in kinds.launches.all:
        for rule in launch.given("stop") if launch.is_upgraded else ():
            for entry in Settings(kinds.flow, kinds.flow.values(rule.file, rule.value)).own:
                yield Definition(entry.file, entry.key_node)
                yield from kinds.flow.definitions(entry.file, entry.key_node)
        for entry in launch.given("checkpoint_score_attr") if launch.is_upgraded else ():
            yield Definition(entry.file, entry.value)


def _mend_read(draft: Draft, kinds: Kinds, file: PythonFile, node: ast.AST) -> None:
    """Starts at the first lookup of a chain, as the `result["info"]` of `result["info"]["x"]`."""
    whole, first = looked_up(node) or (None, None)
    if (
        not whole
        or not first
        or not (text_of(first) or "").startswith((*WORDS, "info", "evaluation"))
    ):
        return
    chain = [(node, first)]
    while (lookup := looked_up(above := file.parent[chain[-1][0]])) and lookup[0] is chain[-1][0]:
        chain.append((above, lookup[1]))
    old = [text_of(key) or "?" for _, key in chain]
    new = _todays(draft, "/".join(old)).split("/")
    if new == old or not kinds.is_result(file, whole):
        return
    at = next(index for index, key in enumerate(old) if new[index] != key)
    step, key = chain[at]
    quote = file.code(key)[-1] if text_of(key) else '"'
    if len(new) == len(old):
        draft.replace(file, key, f"{quote}{new[at]}{quote}")
    elif owner := looked_up(step):
        inner = f"{quote}{new[at]}{quote}"
        is_strict = isinstance(step, ast.Subscript)
        draft.wrap(file, owner[0], "", f"[{inner}]" if is_strict else f".get({inner}, {{}})")


def _metrics(draft: Draft, kinds: Kinds, file: PythonFile, call: ast.Call) -> Iterator[Definition]:
    """The strings that name what Tune ranks trials by. It no longer assumes the best return."""
    dotted = draft.name(file, call.func)
    name = dotted.rpartition(".")[2] or last_name(call)
    is_ranking = name in _RANKINGS
    is_tunes = name in (*SCHEDULERS, "run") and dotted.startswith("ray.tune")
    if not (is_ranking or is_tunes) or not kinds.tunes_algorithms:
        return
    index = _RANKINGS.get(name)
    metric = argument(call, index, *_METRIC_KEYWORDS)
    yield from [Definition(file, metric)] if metric else []
    runs = (run for _, run in kinds.flow.calls("run", file))
    if name in ("run", "dataframe") or any(argument(run, None, "mode") for run in runs):
        return
    missing = {} if metric or is_ranking else {"metric": _todays(draft, "episode_reward_mean")}
    if not argument(call, None if index is None else index + 1, "mode") and (metric or missing):
        missing["mode"] = "max"
    for word in (word for word in call.keywords if word.arg == "reward_attr"):
        draft.rename(file, word, "metric")
    for place, text in relaid(file, call, (), {}, missing) if missing else ():
        draft.replace(file, place, text)
