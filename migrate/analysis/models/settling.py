"""Works out the options that each class ran with, from its scenarios and the project's configs."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.observations import (
    reads_only_observation,
    reads_other_inputs,
    takes_an_image,
    takes_parts,
)
from rnn_migrate.analysis.models.options import (
    EITHER,
    LOG_STD,
    LSTM,
    PREVIOUS_STEP,
    SHARED_VALUE,
    SWITCHES,
    Options,
    Values,
)
from rnn_migrate.analysis.models.switch_settings import ModelConfig, SwitchSettings
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.scenario.record import Scenario
from rnn_migrate.scenario.spaces import Space

Run = Mapping[str, Values]  # for each switch; none where the run does not tell

_ON, _OFF = frozenset({True}), frozenset({False})
_ALGORITHMS = re.compile(
    r"(?<![a-z])(a?ppo|a[23]c|impala|pg|dqn|apex|ddpg|td3|sac|marwil|(?<=agents\.)(?:es|ars))"
    r"(?![a-z])"
    r"|(--run|--alg|algorithm['\"]|\.run\b(?!\w*\())"
)
_PLAIN_IMPORT = re.compile(r"^from ray\S* import (?!.* as ).*", re.M)
_NO_OBSERVATION = re.compile(
    r"import [\w, ]*MultiDiscrete(?! as)|\bact(ion)?_?spaces?( =|,)\s*[\w.(\[]*MultiDiscrete"
)
_OWN_SPACE = re.compile(r"\.observation_space = (?!.*observation_space)|def observation_space\(")


class ProjectOptions:
    def __init__(self, workspace: Workspace, request: Request, names: Collection[str]) -> None:
        """`names` are those under which the project registers a model."""
        self.workspace, self.request, self.registered = workspace, request, names

    def settle(self, models: Sequence[Model]) -> None:
        models = [model for model in models if model.kind == "modelv1"]
        for family in connected(models, lambda model: model.partners):
            self._settle_family(family)
        if not self.request.all_options and any(model.ran_under_lstm for model in models):
            for model in models:  # Today's wrapper would silently stand in for the old LSTM.
                model.options = replace(model.options, is_general=False)
        kinds = {m: self._kind(m) for m in models if not any(map(m.graph.is_model, m.cls.bases))}
        counts = Counter(kinds.values())
        for model, kind in kinds.items():
            model.has_peers = counts[kind] > 1
        parts = {cls for model in models for cls in model.parts}
        bare = {m for m in kinds if m.cls not in parts and reads_only_observation(m)}
        # Peers keep to one form of the hook, so that they can share their wiring.
        others = (m for m in kinds if m not in bare and m.hook_name == HOOKS[0])
        with_dict = {kinds[m] for m in others if not reads_other_inputs(m)}
        for model in bare:
            model.is_given_observation = kinds[model] not in with_dict

    def _kind(self, model: Model) -> tuple[object, ...]:
        root = self.workspace.import_root(model.cls.module.path)
        return root, model.recurrent, model.has_lstm_built_in

    def _settle_family(self, family: Sequence[Model]) -> None:
        """Classes that inherit from or nest one another share their wiring, and so its form."""
        own = {model: self._of_model(model) for model in family if not model.abstract}
        parts = {cls for model in family for cls in model.parts}
        # A class that nothing names ran only as a base or a part of the others.
        used = [
            options
            for model, options in own.items()
            if model.scenarios
            or model.registered_as
            or not options.is_general
            or not (model.has_subclasses or model.cls in parts)
        ]
        options = functools.reduce(Options.__or__, used or [Options()])
        if self.request.all_options:
            options = options.with_switches(dict.fromkeys(SWITCHES, EITHER), is_general=True)
        # The LSTM is built into the class itself only if nothing else can be meant by its name.
        if len(used) < len(own) or any(model.recurrent or model.loss.units for model in family):
            options = replace(options, use_lstm=options.use_lstm | _OFF)
        for model in family:
            model.ran_under_lstm = model in own and self._ran_under_lstm(model, own[model])
        is_stacked = options.use_lstm == _ON and options.vf_share_layers == EITHER
        if is_stacked and all(map(_cannot_read_its_features, own)):
            options = replace(options, vf_share_layers=_ON)
        # Old RLlib refused a value network that was not one column wide.
        is_open = options.vf_share_layers == EITHER and options.free_log_std == _OFF
        if is_open and own and all(model.has_fixed_width for model in own):
            options = replace(options, vf_share_layers=_ON)
        for model in family:
            model.options = options

    def _ran_under_lstm(self, model: Model, own: Options) -> bool:
        configs = model.configs if model.scenarios or not self._is_unused(model) else ()
        is_named = self.request.use_lstm or any(config.get(LSTM) for config in configs)
        return not model.recurrent and (is_named if own.is_general else True in own.use_lstm)

    def _of_model(self, model: Model) -> Options:
        configs = list(self._configs_of(model))
        spaces = self._spaces(model)
        described = (s for s in model.scenarios if s.config or (s.observation and s.action))
        runs = [self._of_scenario(scenario, model) for scenario in described]
        runs += ({key: self._values(config, key) for key in SWITCHES} for config in configs)
        model.is_left_over = not runs and self._is_left_over(model)
        if model.is_left_over:
            return spaces.with_switches(self._as_the_others_ran, is_general=False)
        if not runs or any(config.is_open for config in configs):
            return replace(spaces, use_lstm=_ON if self.request.use_lstm and not runs else EITHER)
        values = {key: _union(run[key] for run in runs) or EITHER for key in SWITCHES}
        return spaces.with_switches(values, is_general=False)

    def _is_left_over(self, model: Model) -> bool:
        configs = self._found.configs
        is_alone = not (model.cls.bases or model.has_subclasses or self.request.use_lstm)
        is_alone &= not self.request.all_options
        is_shown = bool(configs) and not any(config.is_open for config in configs)
        return is_alone and is_shown and (self._is_unused(model) or model.has_fixed_width)

    @functools.cached_property
    def _as_the_others_ran(self) -> Run:
        """For a class that no config names. No LSTM is written for it."""
        log_std = _OFF | self._by_place.get((LOG_STD, "anywhere"), _OFF)
        return {LSTM: _OFF, PREVIOUS_STEP: _OFF, LOG_STD: log_std}

    def _spaces(self, model: Model) -> Options:
        """A project that runs some model is taken to name MultiDiscrete if it has such a space."""
        observations = [scenario.observation for scenario in model.scenarios]
        actions = _kinds([scenario.action for scenario in model.scenarios])
        leaves = {leaf.kind for space in observations if space for leaf in space.leaves()}
        kinds = _kinds(observations)
        if not kinds and not self.request.all_options and takes_an_image(model):
            kinds = frozenset({"Box"})
        may_hide_one = not kinds and (
            self.request.all_options or not self._shows_its_runs or self._names_multi_discrete
        )
        return Options(
            observations=kinds,
            actions=actions,
            has_multi_discrete=may_hide_one or "MultiDiscrete" in leaves,
            refuses_multi_discrete=not (kinds or may_hide_one or self._makes_its_spaces),
        )

    @functools.cached_property
    def _shows_its_runs(self) -> bool:
        """It configures a model, or has an environment or a wrapper of its own."""
        texts = map(self.workspace.text, self.workspace.mentioning("observation_space"))
        return bool(self._found.configs) or any(".observation_space =" in text for text in texts)

    @functools.cached_property
    def _makes_its_spaces(self) -> bool:
        texts = map(self.workspace.text, self.workspace.mentioning("observation_space"))
        return any(_OWN_SPACE.search(text) and "Box(" in text for text in texts)

    @functools.cached_property
    def _names_multi_discrete(self) -> bool:
        return may_observe_multi_discrete(self.workspace)

    def _of_scenario(self, scenario: Scenario, model: Model) -> Run:
        config = {LSTM: self.request.use_lstm, **scenario.config}
        run = {key: frozenset({bool(config.get(key))}) for key in SWITCHES}
        if scenario.algorithm != "PPO":
            is_shared = config.get(SHARED_VALUE, True) or not model.origin.wraps_models
            return run | {SHARED_VALUE: frozenset({bool(is_shared)})}
        # The proof and the checkpoint work this one out where the scenario leaves it open.
        return run if SHARED_VALUE in config else run | {SHARED_VALUE: frozenset()}

    @functools.cached_property
    def _found(self) -> SwitchSettings:
        return SwitchSettings.of_project(self.workspace)

    @functools.cached_property
    def _by_name(self) -> Mapping[str | None, list[ModelConfig]]:
        found = defaultdict(list)
        for config in self._found.configs:
            found[config.name].append(config)
        return dict(found)

    def _is_unused(self, model: Model) -> bool:
        """The project registers its models itself, and never names this one."""
        name, workspace = re.compile(rf"\b{model.cls.name}\b"), self.workspace
        uses = sum(
            len(name.findall(workspace.text(p))) for p in workspace.mentioning(model.cls.name)
        )
        return uses == 1 and bool(workspace.mentioning("register_custom_model"))

    def _configs_of(self, model: Model) -> Iterator[ModelConfig]:
        """A name that is computed, or that no registration spells out, may be anybody's."""
        is_known = model.registered_as or self._is_unused(model)
        unregistered = () if is_known else self._by_name.keys() - {"", *self.registered}
        for name in {None, model.cls.name, *model.registered_as, *unregistered}:
            yield from self._by_name.get(name, ())

    @functools.cached_property
    def _by_place(self) -> Mapping[tuple[str, object], Values]:
        """The place None has what stands beside no `custom_model`, and so may reach any config."""
        owned = {place for c in self._found.configs for place in (c.place, c.place[:-1])}
        found: dict[tuple[str, object], Values] = {}
        for setting in self._found.settings:
            values = setting.values
            if setting.key == SHARED_VALUE and setting.place[-1] == "model":
                values |= _OFF  # PPO overwrote the model's key with its own.
            for place in (setting.place if setting.place in owned else None, "anywhere"):
                found[setting.key, place] = found.get((setting.key, place), frozenset()) | values
        return found

    def _values(self, config: ModelConfig, key: str) -> Values:
        def at(place: object) -> Values:
            return self._by_place.get((key, place), frozenset())

        if key == SHARED_VALUE:
            usual = _ON if config.is_for_dqn else _default_sharing(self.workspace.text(config.path))
            own = at(config.place[:-1]) or at(config.place) | usual
            is_set = bool(at(config.place[:-1]))
        else:
            own = at(config.place) or frozenset({key == LSTM and self.request.use_lstm})
            is_set = bool(at(config.place))
        return own | at(None if is_set or config.is_whole else "anywhere")


@functools.lru_cache(maxsize=256)
def _default_sharing(text: str) -> Values:
    """Only PPO had a separate value network by default."""
    code = re.sub(r"(^|\s)#.*", "", text)
    words = re.sub(r"(?=[A-Z][a-z])", " ", code).lower()
    named = _ALGORITHMS.findall(_PLAIN_IMPORT.sub("", words)) or _ALGORITHMS.findall(words)
    found = [name or None for name, _ in named]
    return frozenset(name != "ppo" for name in found) if found and all(found) else EITHER


def may_observe_multi_discrete(workspace: Workspace) -> bool:
    """Whether the project names that space other than in an import, or beside an action space."""
    texts = map(workspace.text, workspace.mentioning("MultiDiscrete"))
    return any("MultiDiscrete" in _NO_OBSERVATION.sub("", text) for text in texts)


def _cannot_read_its_features(model: Model) -> bool:
    """From Ray 0.7.3 on, the value network under `use_lstm` was given those, as a matrix."""
    return model.origin.wraps_models and (takes_an_image(model) or takes_parts(model))


def _kinds(spaces: Sequence[Space | None]) -> frozenset[str]:
    return frozenset(() if None in spaces else (space.kind for space in spaces if space))


def _union(values: Iterable[Values]) -> Values:
    return frozenset().union(*values)
