"""What one config needs in order to do on the new API stack what it did on the old."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rnn_migrate.analysis.inventory import NewModule, Outcome
from rnn_migrate.analysis.models.configs import dict_items
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.knowledge import modelv2_names as known
from rnn_migrate.rules.project.configs.layout import relaid
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import supplied
from rnn_migrate.rules.torch import codes, layout
from rnn_migrate.rules.torch.configs.naming import (
    ClassKey,
    classes_named,
    constant,
    converted_classes,
    spelled,
)
from rnn_migrate.training import corrections

_SPEC = "ray.rllib.core.rl_module.RLModuleSpec"
_CONNECTORS = "rlmodule_connectors"
_FLAG = "preprocessed_by_connector"
_LOOKBACK = 100  # steps. A view that needs more raises, and says how many.
_SCHEDULED = ("lr", "entropy_coeff")
# Settings that only the old stack reads, with the values that did nothing there.
_OLD_STACK_ONLY = {
    "exploration_config": ({}, {"type": "StochasticSampling"}),
    "preprocessor_pref": ("deepmind", "rllib"),
    "_disable_preprocessor_api": (False,),
    "_disable_action_flattening": (False,),
    "observation_fn": (None,),
    "sample_collector": (),
    "input_": ("sampler",),
    "input": ("sampler",),
}
# Those that become something else, whenever the config is used.
CARRIED = ("observation_filter", "clip_rewards", "num_gpus", *(f"{k}_schedule" for k in _SCHEDULED))
KEYS = (
    *("model", "framework", "observation_filter", "clip_rewards", "num_gpus", "policies"),
    "callbacks",
    *(key + suffix for key in _SCHEDULED for suffix in ("", "_schedule")),
    *known.STACK_SWITCHES,
    *_OLD_STACK_ONLY,
)

Stated = Mapping[str, Sequence[Definition]]  # every value that a config may give each key


class StaysOld(Exception):
    """Why a config cannot be moved."""


class Unclear(StaysOld):
    """Only a run knows what the config holds, so it can be moved only then."""


@dataclass
class StackMove:
    removed: list[str]
    renamed: dict[str, str] = field(default_factory=dict)
    added: dict[str, str] = field(default_factory=dict)  # code, by the name of its keyword


def _named(draft: Draft, displays: Sequence[Definition]) -> list[ClassKey]:
    return [
        key
        for display in displays
        for name, value in dict_items(display.node)
        if name == "custom_model"
        for key in classes_named(draft, display.file, value)
    ]


def names_converted(draft: Draft, stated: Stated) -> bool:
    named = _named(draft, list(map(_display, stated.get("model", ()))))
    return not converted_classes(draft).keys().isdisjoint(named)


def planned_move(draft: Draft, algorithm: str, stated: Stated) -> StackMove | None:
    """None for a config whose model has not become an RLModule."""
    if not names_converted(draft, stated):
        return None
    displays = list(map(_display, stated["model"]))
    named, converted = _named(draft, displays), converted_classes(draft)
    if len(displays) > 1 or len(named) > 1:
        raise Unclear("its model depends on the run")
    if algorithm not in known.VALUE_ALGORITHMS:
        raise StaysOld(f"{algorithm} needs more of an RLModule than logits and values")
    return _Planner(draft, stated, displays[0], converted[named[0]], named[0][1]).move(algorithm)


def _display(value: Definition) -> Definition:
    """The dict that is written there, or in a variable that nothing else uses."""
    file, node = value.file, value.node
    if isinstance(node, ast.Name) and file.uses(node.id, node) == [node]:
        bindings = file.lookup(node.id, node)
        node = (bindings[0].value if len(bindings) == 1 else None) or node
    return Definition(file, node)


class _Planner:
    def __init__(
        self, draft: Draft, stated: Stated, display: Definition, outcome: Outcome, named: str
    ) -> None:
        assert outcome.module and isinstance(display.node, ast.expr)
        self.draft, self.stated, self.outcome, self.named = draft, stated, outcome, named
        self.module: NewModule = outcome.module
        self.file, self.display = display.file, display.node
        self.model = dict(dict_items(display.node))
        self.keys = [*getattr(display.node, "keys", ()), *getattr(display.node, "keywords", ())]

    def move(self, algorithm: str) -> StackMove:
        self._check()
        schedules = [self._from_step_zero(key) for key in _SCHEDULED]
        filters = self._setting("observation_filter", "NoFilter") != "NoFilter"
        name, reads_previous = self._class()
        move = StackMove(["model", "framework", "observation_filter", *known.STACK_SWITCHES])
        move.removed += _OLD_STACK_ONLY
        for key in _SCHEDULED:
            if self._setting(f"{key}_schedule", None) is not None:
                move.removed.append(key)
                move.renamed[f"{key}_schedule"] = key
        move.removed.append("num_gpus")
        if self._setting("num_gpus", 0):
            (gpus,) = self.stated["num_gpus"]
            move.added["num_gpus_per_learner"] = gpus.file.code(gpus.node)
        for place in self.stated.get("callbacks", ()):
            message = "callbacks now get an `env_runner` and another kind of episode: check these"
            self.draft.report(place.file, place.node, codes.OLD_STACK_CALL, message)
        is_preprocessed = filters or self.module.source is not None
        added = {_FLAG: True} if is_preprocessed else {}
        if algorithm != "PPO" and "vf_share_layers" not in self.model:
            added["vf_share_layers"] = True  # A module's own default is PPO's.
        move.added["rl_module_spec"] = self._spec(name, added)
        self._add_connectors(move, is_preprocessed, filters, reads_previous)
        for place, points in filter(None, schedules):
            self.draft.replace(place.file, place.node, points)
        return move

    def _from_step_zero(self, key: str) -> tuple[Definition, str] | None:
        """The code for a schedule that the new stack would refuse as it is written."""
        name = f"{key}_schedule"
        if (given := self._setting(name, None)) is None:
            return None
        (place,) = self.stated[name]
        meant = self.draft.resolve(place.file, place.node)
        points = getattr(meant.node, "elts", []) if isinstance(meant, Definition) else []
        if len(points) > 1 and re.match(r"[(\[]0(\.0)?,", ast.unparse(points[0])):
            return None
        if not given or not isinstance(given, (list, tuple)):
            raise Unclear(f"its `{name}` depends on the run")
        return place, repr(corrections.schedules({name: given}, "rlmodule")[key])

    def _setting(self, key: str, default: object) -> object:
        return next(
            (constant(self.draft, v.file, v.node) for v in self.stated.get(key, ())), default
        )

    def _option(self, key: str) -> object:
        return constant(self.draft, self.file, self.model[key]) if key in self.model else None

    def _check(self) -> None:
        for key, values in self.stated.items():
            if len(values) > 1 and key not in (*known.STACK_SWITCHES, "framework"):
                raise Unclear(f"it sets `{key}` more than once")
        for key, harmless in _OLD_STACK_ONLY.items():
            if key in self.stated and self._setting(key, None) not in harmless:
                raise StaysOld(f"the new stack has no `{key}`")
        if self._setting("observation_filter", "NoFilter") not in ("NoFilter", "MeanStdFilter"):
            raise StaysOld("its `observation_filter` is not one that a connector stands in for")
        if self._setting("clip_rewards", None) is ...:
            raise Unclear("its `clip_rewards` depends on the run")
        if not isinstance(self._setting("policies", ()), (set, list, tuple)):
            raise Unclear("each of its policies needs a spec of its own")
        if "policies" in self.stated and self.module.source is None:
            raise Unclear("its environment needs spaces for each agent")
        for key in known.WRAPPING_KEYS:
            if self._option(key):
                raise StaysOld(f"the new stack has no `{key}`")
        calls = (node for node in ast.walk(self.display) if isinstance(node, ast.Call))
        if len(self.keys) != len(self.model) or getattr(self.display, "args", None):
            raise Unclear("its model config takes entries from elsewhere")
        if any(self.draft.name(self.file, call.func).startswith("ray.tune") for call in calls):
            raise Unclear("Tune does not search inside an `RLModuleSpec`")
        is_early = self.file.scope(self.display) is self.file.tree
        if self.module.path == self.file.path and is_early:
            classes = (c for c in self.file.nodes(ast.ClassDef) if c.name == self.module.name)
            if any(cls.lineno > self.display.lineno for cls in classes):
                raise Unclear("it stands above the class")

    def _class(self) -> tuple[str, bool]:
        """Its name, and whether it reads the previous action or reward."""
        lstm_class = self.outcome.lstm_class
        if (built_for := self.module.built_for) is not None:
            if self.named != self.module.name:
                raise StaysOld(f"it is `{self.module.name}` that was exported")
            for key in self.model.keys() - {"custom_model", "max_seq_len"}:
                if self._option(key) != built_for.get(key, known.MODEL_DEFAULTS.get(key)):
                    raise StaysOld(f"`{self.module.name}` was exported for another `{key}`")
        elif self._option("use_lstm") or self.named == lstm_class:
            if self._option("use_lstm") is ... or not lstm_class:
                raise Unclear("no one class stands for its `use_lstm`")
            keys = ("lstm_use_prev_action", "lstm_use_prev_reward")
            return lstm_class, self.module.reads_previous_step or any(map(self._option, keys))
        return self.module.name, self.module.reads_previous_step

    def _spec(self, name: str, added: dict[str, bool]) -> str:
        file = self.file
        if self.display is not self.stated["model"][0].node:
            self.draft.remove(file, file.statement(self.display))
        arguments = [spelled(self.draft, file, self.module.path, name)]
        if self.module.source is not None:  # Its other options are built in.
            given = self.model.get("max_seq_len")
            steps = file.code(given) if given else known.MODEL_DEFAULTS["max_seq_len"]
            arguments.append(f'model_config={{"max_seq_len": {steps}, "{_FLAG}": True}}')
        elif added or len(self.model) > 1:
            arguments.append(f"model_config={self._options(added)}")
        return layout.call(self.draft.imported(file, _SPEC), arguments, layout.WIDTH // 3)

    def _options(self, added: dict[str, bool]) -> str:
        """The model config as the user wrote it, comments included, without `custom_model`."""
        file, display = self.file, self.display
        gone = [self.keys[list(self.model).index("custom_model")]]
        edits = relaid(file, display, gone, {}, added)
        (start, end), code = file.range(display), ""
        for (cut, resume), text in sorted(edits):
            code, start = code + file.text[start:cut] + text, resume
        code += file.text[start:end]
        return code.replace("\r", "").replace("\n" + file.indent(display), "\n")

    def _add_connectors(
        self, move: StackMove, is_preprocessed: bool, filters: bool, reads_previous: bool
    ) -> None:
        def connector(name: str, arguments: str = "") -> str:
            return f"{supplied(self.draft, self.file, _CONNECTORS, name)}({arguments})"

        acting = (
            [f"{layout.helper(self.draft, self.file, 'Preprocess')}()"] if is_preprocessed else []
        )
        if filters:
            acting = [connector("RestoredFilter", f"[{acting[0]}]")]
        learning = []
        if reads_previous and not self.module.has_views:
            acting.append(connector("AddPreviousStep"))
            learning.append(connector("AddPreviousStep", "for_learner=True"))
        if self.module.has_views:
            views = layout.helper(self.draft, self.file, "AddViews")
            acting.append(f"{views}()")
            learning.append(f"{views}(for_learner=True)")
            move.added["episode_lookback_horizon"] = str(_LOOKBACK)
        if self.module.reads_parts and not is_preprocessed:
            learning.append(f"{layout.helper(self.draft, self.file, 'JoinParts')}()")
        if limit := self._setting("clip_rewards", None):
            learning.append(connector("ClipRewards", f"limit={limit}"))
        for key, steps in (("env_to_module_connector", acting), ("learner_connector", learning)):
            if steps:
                move.added[key] = f"lambda *_: [{', '.join(steps)}]"
