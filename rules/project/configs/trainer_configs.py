"""Brings each config that reaches an algorithm to today's keys, and writes out the old defaults."""

from __future__ import annotations

import ast
from functools import partial
from typing import Any

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.knowledge.algorithms import RUNS_ON
from rnn_migrate.knowledge.config_keys import fate
from rnn_migrate.knowledge.old_defaults import SECTIONS, flat_defaults, nested
from rnn_migrate.knowledge.releases import (
    MOVED_TO_CUSTOM_OPTIONS,
    RENAMED_MODEL_KEYS,
    format_version,
)
from rnn_migrate.knowledge.todays_settings import (
    VARIES,
    adjusted,
    lost_defaults,
    to_write_out,
    translated,
)
from rnn_migrate.rules import codes as model_codes
from rnn_migrate.rules.project.configs import at_run_time, codes, functions, reads
from rnn_migrate.rules.project.configs.editor import DictEditor
from rnn_migrate.rules.project.configs.holding import declined_model, outside_model
from rnn_migrate.rules.project.configs.keys import Keys
from rnn_migrate.rules.project.configs.launches import Launch, launches_in
from rnn_migrate.rules.project.configs.layout import Source
from rnn_migrate.rules.project.configs.lstm import LstmSwitch, named_models
from rnn_migrate.rules.project.configs.model_configs import is_read_by_a_model
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.training.recipe import ALGORITHMS, Recipe


@fixer(
    "trainer-configs",
    "A config gets today's keys, the old API stack and each old default that has changed. "
    "Its callbacks, policy mapping and `use_lstm` come along.",
    Stage.CONFIGS,
    before='from ray import tune\n\ntune.run("PPO", config={\n    "env": "maze",\n'
    '    "sample_batch_size": 50,\n    "vf_share_layers": True,\n})',
    after='    "rollout_fragment_length": 50,\n    "model": {"vf_share_layers": True},\n'
    '    "enable_rl_module_and_learner": False,',
)
def upgrade_configs(draft: Draft) -> None:
    Upgrade(draft).run()


class Upgrade:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.found = draft, launches_in(draft)
        self.ray, self.target = draft.origin.release, draft.request.to_ray
        self.editor = DictEditor(draft, self.found.flow)
        self.lstm = LstmSwitch(draft, self.editor, self.ray)
        self.launches = sorted(
            filter(self._is_due, self.found.all), key=lambda one: len(one.config.dicts)
        )
        dicts = {made.node for one in self.launches for part in _parts(one) for made in part.dicts}
        self.reads = list(reads.reads_of(self.found, dicts, self.target)) if self.launches else []
        self.moved: set[str] = set()

    def _is_due(self, launch: Launch) -> bool:
        paths = {launch.file.path, *(made.file.path for made in launch.config.dicts)}
        is_held = declined_model(self.draft, launch) or not paths.isdisjoint(self.draft.frozen)
        is_named = launch.file.path in self.draft.scope
        return is_named and launch.can_run and not launch.is_upgraded and not is_held

    def run(self) -> None:
        for launch in self.launches:
            self._upgrade(launch)
        for read in self.reads:
            reads.follow(self.draft, read, self.moved)
        self.editor.finish()
        if self.launches and not self.draft.origin.is_release_stated:
            message = f"the defaults written out are those of Ray {format_version(self.ray)}"
            self._tell(self.launches[0], codes.RELEASE_ASSUMED, message)

    def _upgrade(self, launch: Launch) -> None:
        config, choice = launch.config, launch.choice
        is_certain = len(choice.algorithms) == 1 and not choice.is_open
        algorithm = choice.algorithms[0] if is_certain else None
        keys = self._renamed(config, algorithm)
        can_move = keys.can_move(self._shared_sections(launch, keys))
        is_plain = (
            is_certain
            and config.roots
            and can_move
            and not config.unfollowed
            and not self._has_rival(launch)
        )
        if not config.roots and not launch.given("config"):
            self._add_config(launch, algorithm)
        elif at_run_time.can_wrap(launch) and not (is_plain and self.editor.can_extend(config)):
            at_run_time.wrap(self.draft, launch, self.ray)
            for place in config.unfollowed[:1]:
                message = "this part of the config cannot be followed to where it is written"
                self.draft.report(place.file, place.node, codes.UNFOLLOWED_CONFIG, message)
        else:
            self._move(keys, can_move)
            self._write_out(launch, next(filter(RUNS_ON.get, choice.algorithms), "PPO"))
        for override in config.overrides:
            keys = self._renamed(override, algorithm or next(iter(choice.algorithms), None))
            self._move(keys, keys.can_move(()))
        for settings in (config, *config.overrides):
            self.lstm.switch(launch, settings)
        functions.widen_mapping(self.draft, config)
        functions.adapt_callbacks(self.draft, config)
        for name in filter(RUNS_ON.get, choice.algorithms[:1]):
            self._keep_training(launch, name, is_certain)

    def _renamed(self, settings: Settings, algorithm: str | None) -> Keys:
        read = {read.path.rpartition(".")[2] for read in self.reads if not read.is_live}
        for key in filter(partial(is_read_by_a_model, self.draft), MOVED_TO_CUSTOM_OPTIONS):
            read.add(key)
            for entry in settings.entries(f"model.{key}"):
                message = f"move `{key}` into `custom_model_config`"
                self.draft.report(entry.file, entry.key_node, model_codes.OLD_CONFIG, message)
        keys = Keys(self.editor, settings, algorithm, (self.ray, self.target), read)
        outside = outside_model(self.draft, settings)
        keys.rename(but=[f"model.{key}" for key in RENAMED_MODEL_KEYS if outside])
        for entry in settings.entries("model.custom_model") if outside else ():
            message = f"`{outside}` is not in this project: migrate it, then its model config"
            self.draft.report(entry.file, entry.value, model_codes.OLD_CONFIG, message)
        return keys

    def _move(self, keys: Keys, can_move: bool) -> None:
        if can_move:
            keys.move()
            self.moved.update(str(move.entry.key) for move in keys.moves)
        for move in () if can_move else keys.moves:
            message = f"today's Ray ignores `{move.entry.key}`: set `{move.path}` instead"
            self.draft.report(move.entry.file, move.entry.key_node, model_codes.OLD_CONFIG, message)

    def _shared_sections(self, launch: Launch, keys: Keys) -> set[ast.AST]:
        moving = {move.entry for move in keys.moves}
        others = (one for one in self.launches if not moving <= set(one.config.own))
        return {made.node for one in others for part in _parts(one)[1:] for made in part.dicts}

    def _has_rival(self, launch: Launch) -> bool:
        """Another algorithm that would get what is written into this config."""
        return any(
            other.choice != launch.choice
            and not set(launch.config.roots).isdisjoint(other.config.dicts)
            for other in self.launches
        )

    def _write_out(self, launch: Launch, algorithm: str) -> None:
        config = launch.config
        settings = to_write_out(algorithm, config.stated, self.ray, self.target)
        if "tf2" not in frameworks(config) and VARIES not in config.options("framework"):
            settings.pop("eager_tracing", None)
        if self._shares_weights(launch):
            settings |= {"framework": "tf2", "eager_tracing": False}
        for path, value in settings.items():
            self.editor.set_default(config, path, value)
        if launch.choice.is_open or len(launch.choice.algorithms) != 1:
            message = f"the defaults written out are {algorithm}'s, but a run can choose another"
            self._tell(launch, codes.OTHER_TRAINING, message)
        if not self.editor.can_extend(config) or config.unfollowed:
            message = "part of this config cannot be followed, and may still have old keys"
            self._tell(launch, model_codes.OLD_CONFIG, message)

    def _shares_weights(self, launch: Launch) -> bool:
        """Between policies, which today's graph mode cannot."""
        notes = self.draft.diagnostics
        files = {note.path for note in notes if note.code is model_codes.POLICY_SHARING}
        named = (o for part in launch.config.overrides for _, o in named_models(self.draft, part))
        return bool(launch.config.policies) and any(
            outcome and outcome.model.path in files
            for outcome in (*named, *(o for _, o in named_models(self.draft, launch.config)))
        )

    def _add_config(self, launch: Launch, algorithm: str | None) -> None:
        settings = nested(to_write_out(algorithm or "PPO", {}, self.ray, self.target))
        if not algorithm and launch.handover:
            code = launch.algorithm.file.code(launch.algorithm.node)
            upgrader = at_run_time.upgrader(self.draft, launch.file, self.ray)
            settings = Source(f"{upgrader}({code}, {{}})")  # type: ignore[assignment]
        self.editor.add(Definition(launch.file, launch.node), "config", settings)

    def _keep_training(self, launch: Launch, algorithm: str, is_certain: bool) -> None:
        """What the old trainer did with its settings that a renaming does not carry."""
        config, stated = launch.config, launch.config.stated
        for key, why in lost_defaults(algorithm, stated, self.ray):
            self._tell(launch, codes.OTHER_TRAINING, f"`{key}`: {why}")
        for path in config.by_path:
            if fate(path, self.target) is None:
                message = f"`{path}` is no key of an old trainer's, and today's Ray may ignore it"
                entry = config.entries(path)[0]
                self.draft.report(entry.file, entry.key_node, codes.OTHER_TRAINING, message)
        changes = adjusted(algorithm, stated, self.ray)
        if algorithm in ALGORITHMS:
            known = {
                k: at_run_time.SOME_VALUE.get(k, v) if v is VARIES else v for k, v in stated.items()
            }
            old = flat_defaults(algorithm, self.ray) | {
                k: v for k, v in known.items() if v is not VARIES
            }
            recipe = Recipe(algorithm, self.ray, "tf", frameworks(config)[0])
            changes |= recipe.corrections(nested(old))
            for note in recipe.notes(nested(old)) if is_certain or algorithm == "A3C" else ():
                self._tell(launch, codes.OTHER_TRAINING, note)
        else:
            needs = "; on TensorFlow it needs tensorflow-probability" * (algorithm == "SAC")
            message = f"{algorithm} keeps its settings, and trains with today's loss{needs}"
            self._tell(launch, codes.OTHER_TRAINING, message)
        self._correct(launch, algorithm, changes, is_certain)

    def _correct(
        self, launch: Launch, algorithm: str, changes: dict[str, Any], is_certain: bool
    ) -> None:
        config = launch.config
        for key, value in changes.items():
            for path, new in translated(key, value, self.target).items() or [(key, value)]:
                spellings = [p for p in config.by_path if path in translated(p, None, self.target)]
                if is_certain or (type(new) is float and config.stated.get(key) == new):
                    for entry in config.entries(*spellings):
                        self.editor.set_value(entry, new)
                    self.editor.set_default(config, path, new, replaces=True)
                elif new is not None and (algorithm, key) != ("A3C", "train_batch_size"):
                    # `upgraded` sees to those two, but not to this.
                    message = f"to train as the old {algorithm} did, set `{path}` to {new!r}"
                    self._tell(launch, codes.OTHER_TRAINING, message)

    def _tell(self, launch: Launch, code: Any, message: str) -> None:
        self.draft.report(launch.algorithm.file, launch.algorithm.node, code, message)


def frameworks(config: Settings) -> list[str]:
    """Those that a run can choose, the usual one first."""
    named = config.options("framework")
    found = [{"tfe": "tf2"}.get(name, name) for name in named if isinstance(name, str)]
    for flag, framework in (("use_pytorch", "torch"), ("eager", "tf2")):
        if any(options := config.options(flag)):
            found += [framework] + ["tf"] * (options != [True])
    found += ["tf", "torch"] * (VARIES in named)
    return sorted(set(found or ["tf"]))


def _parts(launch: Launch) -> list[Settings]:
    configs = [launch.config, *launch.config.overrides]
    return [*configs, *(config.section(key) for config in configs for key in SECTIONS)]
