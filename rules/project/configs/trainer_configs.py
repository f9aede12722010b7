"""Brings each config that reaches an algorithm to today's keys, and writes out the old defaults."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import last_name
from rnn_migrate.analysis.values.syntax import looked_up, text_of
from rnn_migrate.knowledge.algorithms import RUNS_ON
from rnn_migrate.knowledge.config_keys import changed_keys
from rnn_migrate.knowledge.old_defaults import SECTIONS, nested
from rnn_migrate.knowledge.releases import (
    MOVED_TO_CUSTOM_OPTIONS,
    RENAMED_MODEL_KEYS,
    format_version,
)
from rnn_migrate.knowledge.todays_settings import (
    VARIES,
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
from rnn_migrate.rules.project.configs.settings import Settings, constants
from rnn_migrate.rules.project.configs.training import frameworks, keep_training, tell
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.gym_calls import registered_ids
from rnn_migrate.rules.registry import Stage, fixer

# Some algorithm ignored or overrode each of these.
_READ_OTHERWISE = ("model.vf_share_layers", "grad_clip", "lr_schedule")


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
        self.launches = sorted(
            filter(self._is_due, self.found.all), key=lambda one: len(one.config.dicts)
        )
        dicts = {made.node for one in self.launches for part in _parts(one) for made in part.dicts}
        self.reads = list(reads.reads_of(self.found, dicts, self.target)) if self.launches else []
        self.lookups = list(self._lookups()) if self.launches else []
        flags = [lookup for lookup in self.lookups if text_of(lookup.key) == "use_lstm"]
        self.lstm = LstmSwitch(draft, self.editor, self.ray, flags)
        self.gym_ids = draft.shared(registered_ids) if self.launches else set()
        self.moved: set[str] = set()

    def _lookups(self) -> Iterator[reads.Lookup]:
        paths = {path for name in RUNS_ON for path in to_write_out(name, {}, self.ray, self.target)}
        old = (key for key in changed_keys(self.target) if paths & self._todays(key))
        keys = {part for path in (*paths, *old, "use_lstm") for part in path.split(".")}
        return reads.lookups_of(self.found, keys)

    def _todays(self, key: str) -> set[str]:
        return set(translated(key, None, self.target))

    def _fallbacks(self, launch: Launch) -> Iterator[reads.Lookup]:
        """Where the project does something else for a missing key, which a default would fill."""
        config, algorithm = (
            launch.config,
            next(filter(RUNS_ON.get, launch.choice.algorithms), "PPO"),
        )
        filled = to_write_out(algorithm, config.stated, self.ray, self.target)
        for prefix, part in config.levels():
            dicts = {made.node for made in part.dicts}
            for lookup in self.lookups:
                if lookup.dicts & dicts and lookup.has_fallback and (key := text_of(lookup.key)):
                    paths = {prefix + key, *self._todays(prefix + key)}
                    is_filled = any(p in paths or p.partition(".")[0] in paths for p in filled)
                    if is_filled and not self._is_written(part, key):
                        yield lookup

    def _is_written(self, settings: Settings, key: str) -> bool:
        """Where the dict is made, and so before any look at it."""
        entries = (e for e in settings.entries(key) if e.holder in {d.node for d in settings.dicts})
        return settings.surely_has(key) and any(entries)

    def _is_due(self, launch: Launch) -> bool:
        paths = {launch.file.path, *(made.file.path for made in launch.config.dicts)}
        is_held = declined_model(self.draft, launch) or not paths.isdisjoint(self.draft.frozen)
        is_named = launch.file.path in self.draft.scope
        return is_named and launch.can_run and not launch.is_upgraded and not is_held

    def run(self) -> None:
        plans = [
            (one, self._renamed(one.config, self._only(one), self._left_to_the_run(one)))
            for one in self.launches
        ]
        wrapped = [one for one, keys in plans if not self._is_plain(one, keys)]
        # `upgraded` moves an entry itself, so it must find it where it was.
        needed = {entry for one in wrapped for entry in one.config.own}
        for launch, keys in plans:
            is_wrapped = any(one is launch for one in wrapped)
            self._upgrade(launch, keys, is_wrapped or any(m.entry in needed for m in keys.moves))
        for read in self.reads:
            reads.follow(self.draft, read, self.moved, self._may_be_old(read))
        self.lstm.register_the_rest()
        self.lstm.list_reads(self.found)
        self.editor.finish()
        if self.launches and not self.draft.origin.is_release_stated:
            message = f"the defaults written out are those of Ray {format_version(self.ray)}"
            tell(self.draft, self.launches[0], codes.RELEASE_ASSUMED, message)

    def _left_to_the_run(self, launch: Launch) -> list[str]:
        """Keys that are set twice, and perhaps in between by their old name. The last must win."""
        if not launch.config.unfollowed or not at_run_time.can_wrap(launch):
            return []
        twice = (key for key, entries in launch.config.by_path.items() if entries[1:])
        return [key for key in twice if "." not in key and self._todays(key) - {key}]

    def _may_be_old(self, read: reads.Read) -> bool:
        whole = (looked_up(read.node) or [None])[0]
        flow = self.found.flow
        return not read.is_live and bool(Settings(flow, flow.values(read.file, whole)).unfollowed)

    def _only(self, launch: Launch) -> str | None:
        """Its algorithm, if it has just one, and no other would get what is written for it."""
        choice, config = launch.choice, launch.config
        has_a3c = any("A3C" in one.choice.algorithms or one.choice.is_open for one in self.launches)
        telling = [*_READ_OTHERWISE, *["train_batch_size"] * has_a3c]
        own = set(config.entries(*telling))
        for other in (other.config for other in self.launches if other.choice != choice):
            shares_model = set(config.section("model").roots) & set(other.section("model").dicts)
            shares_dict = shares_model or set(config.roots) & set(other.dicts)
            if shares_dict or own & set(other.entries(*telling)):
                return None
        return choice.algorithms[0] if len(choice.algorithms) == 1 and not choice.is_open else None

    def _is_plain(self, launch: Launch, keys: Keys) -> bool:
        """Whether the source shows enough for all of it to be edited where it stands."""
        config = launch.config
        is_whole = config.roots and not config.unfollowed and self.editor.can_extend(config)
        is_known = (
            keys.algorithm and is_whole and keys.can_derive and not any(self._fallbacks(launch))
        )
        return bool(is_known and keys.can_move(self._shared(launch, keys)))

    def _upgrade(self, launch: Launch, keys: Keys, needs_wrapping: bool) -> None:
        config, usual = launch.config, next(filter(RUNS_ON.get, launch.choice.algorithms), None)
        if self._shares_weights(launch):
            self.editor.set_default(config, "framework", "tf2")
            self.editor.set_default(config, "eager_tracing", False)
        if self._shares_weights(launch) or frameworks(config) == ["tf2"]:
            for entry in config.entries("simple_optimizer"):  # eager mode has no other
                self.editor.remove(entry)
        if self._has_name_of_gym_id(launch):
            self.editor.set_default(config, "_is_atari", False)
        if not launch.given("config"):
            self._add_config(launch, keys.algorithm)
        elif needs_wrapping and at_run_time.can_wrap(launch):
            at_run_time.wrap(self.draft, launch, self.ray)
            for place in config.unfollowed[:1]:
                message = "this part of the config cannot be followed to where it is written"
                self.draft.report(place.file, place.node, codes.UNFOLLOWED_CONFIG, message)
        else:
            self._move(keys, self._shared(launch, keys))
            self._write_out(launch, keys.algorithm, usual or "PPO")
        for override in config.overrides:
            self._move(self._renamed(override, usual), ())
        for settings in (config, *config.overrides):
            self.lstm.switch(launch, settings)
        functions.widen_mapping(self.draft, config)
        functions.adapt_callbacks(self.draft, config)
        if usual:
            keep_training(self.editor, launch, usual, is_certain=bool(keys.algorithm))

    def _renamed(self, settings: Settings, algorithm: str | None, left: Sequence[str] = ()) -> Keys:
        read = {read.path.rpartition(".")[2] for read in self.reads if not read.is_live}
        for key in filter(partial(is_read_by_a_model, self.draft), MOVED_TO_CUSTOM_OPTIONS):
            read.add(key)
            for entry in settings.entries(f"model.{key}"):
                message = f"move `{key}` into `custom_model_config`"
                self.draft.report(entry.file, entry.key_node, model_codes.OLD_CONFIG, message)
        keys = Keys(self.editor, settings, algorithm, (self.ray, self.target), read)
        outside = outside_model(self.draft, settings)
        keys.rename(but=[*left, *(f"model.{key}" for key in RENAMED_MODEL_KEYS if outside)])
        for entry in settings.entries("model.custom_model") if outside else ():
            message = f"`{outside}` is not in this project: migrate it, then its model config"
            self.draft.report(entry.file, entry.value, model_codes.OLD_CONFIG, message)
        return keys

    def _move(self, keys: Keys, shared: Collection[ast.AST]) -> None:
        keys.move(moves := keys.movable(shared))
        keys.move_within_data_files([move for move in keys.moves if move not in moves])
        self.moved.update(str(move.entry.key) for move in moves)

    def _shared(self, launch: Launch, keys: Keys) -> set[ast.AST]:
        moving = {move.entry for move in keys.moves}
        others = (one for one in self.launches if not moving <= set(one.config.own))
        return {made.node for one in others for part in _parts(one)[1:] for made in part.dicts}

    def _write_out(self, launch: Launch, only: str | None, algorithm: str) -> None:
        config = launch.config
        settings = to_write_out(algorithm, config.stated, self.ray, self.target)
        if "tf2" not in frameworks(config) and VARIES not in config.options("framework"):
            settings.pop("eager_tracing", None)
        for lookup in self._fallbacks(launch):
            own = self._todays(str(text_of(lookup.key))) & settings.keys()
            is_certain = not lookup.file.enclosing(lookup.node, ast.If)
            if own and is_certain and last_name(lookup.node) == "setdefault":
                settings = {path: value for path, value in settings.items() if path not in own}
            else:
                message = "the config now states this key's old default, so it is never missing"
                self.draft.report(lookup.file, lookup.key, model_codes.OLD_CONFIG, message)
        for path, value in settings.items():
            self.editor.set_default(config, path, value)
        if not only:
            message = (
                f"another algorithm than {algorithm} can get these settings: check them for it"
            )
            tell(self.draft, launch, model_codes.OLD_CONFIG, message)
        if not config.roots or not self.editor.can_extend(config) or config.unfollowed:
            message = "part of this config cannot be followed, and may still have old keys"
            tell(self.draft, launch, model_codes.OLD_CONFIG, message)

    def _shares_weights(self, launch: Launch) -> bool:
        """Between policies, which today's graph mode cannot."""
        notes = self.draft.diagnostics
        files = {note.path for note in notes if note.code is model_codes.POLICY_SHARING}
        named = (o for part in launch.config.overrides for _, o in named_models(self.draft, part))
        return bool(launch.config.policies) and any(
            outcome and outcome.model.path in files
            for outcome in (*named, *(o for _, o in named_models(self.draft, launch.config)))
        )

    def _has_name_of_gym_id(self, launch: Launch) -> bool:
        """To learn whether it is Atari, RLlib would now make that id, with no arguments."""
        ids = {name for id in self.gym_ids for name in (id, id.rpartition("-v")[0]) if name}
        entries = (*launch.given("env"), *launch.config.entries("env")) if ids else ()
        names = (
            n for entry in entries for n in constants(self.found.flow, entry.file, entry.value)
        )
        return any(name is VARIES or str(name) in ids for name in names)

    def _add_config(self, launch: Launch, algorithm: str | None) -> None:
        settings: Any = nested(to_write_out(algorithm or "PPO", {}, self.ray, self.target))
        if not algorithm and launch.handover:
            code = launch.algorithm.file.code(launch.algorithm.node)
            upgrader = at_run_time.upgrader(self.draft, launch.file, launch, self.ray)
            settings = Source(f"{upgrader}({code}, {{}})")
        self.editor.add(Definition(launch.file, launch.node), "config", settings)


def _parts(launch: Launch) -> list[Settings]:
    configs = [launch.config, *launch.config.overrides]
    return [*configs, *(config.section(key) for config in configs for key in SECTIONS)]
