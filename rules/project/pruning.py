"""What a project settles about the helper modules that it has been given."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from rnn_migrate.emitting.definitions import definitions
from rnn_migrate.emitting.folding import GONE
from rnn_migrate.emitting.pruning import module_of, pruned
from rnn_migrate.knowledge import gym_names
from rnn_migrate.knowledge.algorithms import RUNS_ON
from rnn_migrate.knowledge.config_keys import EXPLORATION_FACTORS, changed_keys, is_taken_by
from rnn_migrate.rules.project.configs.at_run_time import add_imports
from rnn_migrate.rules.project.configs.launches import Launch, launches_in
from rnn_migrate.rules.project.configs.training import frameworks
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.gym_calls import registered_ids
from rnn_migrate.rules.registry import Stage, fixer

_MODULES = ("classic_algorithms", "trainer_compat", "gym_compat", "stock_models")
_NO, _YES = "False", "True"
_ID_NAME = r"""(gym.?)?(env|environment|game|task|level)(.?(name|id))?s?["']"""
_OPEN_ID = (  # It comes from outside the project, or is put together.
    rf"""(?i)["']--?{_ID_NAME}|(argument|DEFINE_\w+|environ|getenv)\W+(get\W+)?{_ID_NAME}|argv\[""",
    r"""(\}|%s)[\w-]*-v\d|["'](NoFrameskip|Deterministic)?-v\d|\w-v[{%"']""",
)

# What is known of a project in whose files the pattern is not found.
UNLESS_MENTIONED = {
    "compute_single_action": {"ActsAsBefore.compute_single_action": GONE},
    r"\.compute_actions": {"ActsAsBefore.compute_actions": GONE},
    r"evaluat(?!ion\.|or)": {"OldResultKeys.evaluate": GONE},
    "restore(?!_original)|resume|checkpoint|setstate|max_failures|PopulationBased|PB2": {
        "KeepsItsSettings": GONE
    },
    r"""\.seed\((?<!random\.seed\()|["']seed["']""": {
        "TimeLimit.seed": GONE,
        "not hasattr(env.unwrapped, 'seed')": _NO,
    },
    r"\.render\b|render\(|render_env|RecordVideo": {"TimeLimit.render": GONE},
    "on_episode_step": {"StepsAtFirstReset": GONE},
    r"\.restore\b|load_checkpoint": {"KeepsItsSettings.load_checkpoint": GONE},
    "Tuple": {"isinstance(getattr(policy.observation_space, 'original_space', None), Tuple)": _NO},
    "callbacks": {"isinstance(old.get('callbacks'), dict)": _NO},
}
_ONLY_ADAM = {
    "config.get('opt_type', 'adam') == 'adam'": _YES,
    "isinstance(self._optimizer, tf.keras.optimizers.RMSprop)": _NO,
}
# The same, if the source also shows all of each config.
UNLESS_CONFIGURED = {
    r"""use_(lstm|attention)["']?\]? *[:=] *(?! |False)|Recurrent|_initial_state""": {
        "WholeDummyBatch": GONE
    },
    "opt_type": _ONLY_ADAM,
    r"""grid_search["':(]""": {"isinstance(env, dict)": _NO, "'grid_search' in section": _NO},
}
_CHOOSES = {
    "tf2": r"""["' ]tf[2e]["'\s]|eager["':]""",
    "torch": r"""use_pytorch|["']torch["']|: torch|--torch""",
}
# What is known where no run chooses the framework.
WITHOUT_FRAMEWORK = {
    "tf": {"config['framework'] == 'tf'": _NO, "self.framework == 'tf'": _NO},
    "tf2": {"config['framework'] == 'tf'": _YES, "self.framework == 'tf'": _YES},
    "torch": {"config['framework'] == 'torch'": _NO, "self.framework == 'torch'": _NO},
}


@fixer(
    "helpers-pruned",
    "New helper modules lose the mixins, methods, rows and branches that the project cannot reach.",
    Stage.PRUNING,
    before='from ray.rllib.agents import ppo\n\nppo.PPOTrainer(env="CartPole-v0")',
    after="ClassicPPO",
)
def prune_helpers(draft: Draft) -> None:
    paths = [path for path in draft.changes if path.stem.rstrip("_") in _MODULES]
    project = _Project(draft)
    for path in (path for path in paths if not draft.existed(path)):
        file = draft.source(path)
        text = file.text.replace("\r\n", "\n")
        known = dict(sorted(_of_module(project, text)))
        others = "".join(draft.text(other) for other in draft.changes if other != path)
        imported = re.findall(rf"{path.stem} import (\([^)]*|.*)", others)
        text = pruned(text, known, set(re.findall(r"\w+", " ".join(imported))))
        draft.write(path, text.replace("\n", file.newline))
    for path in (path for path in paths if path.name == "trainer_compat.py"):
        sibling = path.with_stem("classic_algorithms")
        if sibling in paths and not draft.existed(path) and not draft.existed(sibling):
            _import_twins(project, path, sibling)


def _import_twins(project: _Project, path: Path, sibling: Path) -> None:
    """The mixins that both modules have stay in the sibling, if all files spell the way alike."""
    draft, file = project.draft, project.draft.source(path)
    users = (draft.text(other) for other in draft.changes if path.parent in other.parents)
    packages = {p for text in users for p in re.findall(rf"from (\S*){path.stem} import", text)}
    text = file.text.replace("\r\n", "\n")
    there = {helper.source for _, helper in definitions(draft.text(sibling).replace("\r\n", "\n"))}
    kept = {name: helper for name, helper in definitions(text) if helper.source not in there}
    read = {name for helper in kept.values() for name in helper.names}
    twins = [name for name, _ in definitions(text) if name not in kept and name in read]
    if twins and len(packages) == 1:
        draft.write(path, module_of(text, kept.values()).replace("\n", file.newline))
        add_imports(draft, path, (f"{min(packages)}{sibling.stem}.{name}" for name in twins))


class _Project:
    """The user's own files, as they now are."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft

    @functools.cached_property
    def texts(self) -> list[str]:
        draft = self.draft
        paths = {*draft.workspace.sources.python_files(), *draft.scope, *draft.frozen}
        return [draft.text(path) for path in paths if path.stem.rstrip("_") not in _MODULES]

    def mentions(self, pattern: str) -> bool:
        return any(map(re.compile(pattern).search, self.texts))

    @functools.cached_property
    def launches(self) -> list[Launch]:
        return launches_in(self.draft).all

    @functools.cached_property
    def is_followed(self) -> bool:
        """Whether the source shows all that each run is given."""
        configs = [launch.config for launch in self.launches]
        return bool(configs) and not any(config.unfollowed for config in configs)

    @functools.cached_property
    def frameworks(self) -> set[str]:
        found = {name for launch in self.launches for name in frameworks(launch.config)}
        found |= set() if self.is_followed else {"tf", "tf2"}
        return found | {name for name, words in _CHOOSES.items() if self.mentions(words)}


def _of_module(project: _Project, text: str) -> Iterator[tuple[str, str]]:
    """Each question is asked only of a module that has the part."""
    tables = UNLESS_MENTIONED | (UNLESS_CONFIGURED if project.is_followed else {})
    for pattern, known in tables.items():
        is_asked = any(all(word in text for word in re.findall(r"\w+", key)) for key in known)
        yield from known.items() if is_asked and not project.mentions(pattern) else ()
    if project.frameworks == {"torch"}:
        yield from dict.fromkeys(WITHOUT_FRAMEWORK["torch"], _YES).items()
    elif project.frameworks:
        for name in WITHOUT_FRAMEWORK.keys() - project.frameworks:
            yield from WITHOUT_FRAMEWORK[name].items()
    yield "not hasattr(self, 'env_runner_group')", _NO  # The project is pinned to one release.
    if "class KeepsAllSamples" in text and project.is_followed:
        if all(one.config.stated.get("num_workers") in (0, 1) for one in project.launches):
            yield "KeepsAllSamples", GONE
    if "class WritesLogs" in text:  # Tune writes its own.
        scripts = map(project.draft.workspace.text, project.draft.workspace.mentioning(".train"))
        if not any(re.search(r"\.train\b", s) and "NoopLogger" not in s for s in scripts):
            yield "WritesLogs", GONE
    if "Impala" not in text:
        yield from _ONLY_ADAM.items()
    if "def upgraded" in text:
        yield from _of_upgraded(project, text)
    if "def make_any" in text:
        yield from _of_ids(project, text)
    if "def with_index_inputs" in text:
        yield "_has_choices(self.obs_space)", _NO


def _of_upgraded(project: _Project, text: str) -> Iterator[tuple[str, str]]:
    absent = [name for name in RUNS_ON if not re.search(rf"(?m)^    .{name}.: \{{", text)]
    yield from ((f"algorithm == '{name}'", _NO) for name in absent)
    yield from ((f"algorithm in {table}", _NO) for table in re.findall(r"(?m)^(\w+) = \{\}", text))
    ray, run = project.draft.origin.release, RUNS_ON.keys() - absent
    keys = changed_keys(project.draft.request.to_ray)
    refused = {
        key: key.rpartition(".")[2]
        for key in (*keys, *EXPLORATION_FACTORS)
        if not any(is_taken_by(key, algorithm, ray) for algorithm in run)
    }
    if refused and not project.mentions(r"params\.(json|pkl)"):  # of any algorithm and release
        for key in (k for k, word in refused.items() if not project.mentions(f"{word}[\"':=]")):
            yield from ((f"{table}.{key}", GONE) for table in ("RENAMED_KEYS", "REPLACED_FLAGS"))
    calls = (call for text in project.texts for call in re.findall(r"upgraded_*\(\s*(.)", text))
    if set(calls) <= {'"', "'"}:
        yield "algorithm not in KNOWN_ALGORITHMS", _NO


def _of_ids(project: _Project, text: str) -> Iterator[tuple[str, str]]:
    """An id that is left out fails where it is made, and never gives another environment."""
    words = (word for one in project.texts if "-v" in one for word in one.split() if "-v" in word)
    ids = set(re.findall(r"[\w-]+-v\d+", " ".join(words)))
    is_read_in = "def with_gym_ids" in text and not project.is_followed
    if not ids or is_read_in or "def with_atari" in text:
        return
    if any(map(project.mentions, _OPEN_ID)):
        return
    unnamed = gym_names.RENAMED_IDS.keys() - ids
    yield from ((f"RENAMED_IDS.{id}", GONE) for id in sorted(unnamed))
    if unnamed == gym_names.RENAMED_IDS.keys():
        yield "id in RENAMED_IDS", _NO
    for name in ("MUJOCO_ID", "ATARI_ID"):
        if not any(re.fullmatch(getattr(gym_names, name), id) for id in ids):
            yield f"re.fullmatch({name}, id)", _NO
    own = {*gym_names.KEPT_IDS, *gym_names.RENAMED_IDS, *project.draft.shared(registered_ids)}
    if not project.mentions(r"make_any\(") and all(
        id in own or gym_names.simulator_of(id) for id in ids
    ):
        yield "id in gym.registry", _YES
