"""One legacy model class: which of its hooks ran, and what they reach."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import libcst as cst

from rnn_migrate.analysis.libraries import BUILT_IN_NETWORKS
from rnn_migrate.analysis.models.classes import HOOKS, ProjectClass, own_attribute
from rnn_migrate.analysis.models.configs import Configs
from rnn_migrate.analysis.models.options import GENERAL, LSTM, SHARED_VALUE, Options
from rnn_migrate.analysis.models.reach import Reach, Unit, UnitGraph
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import (
    block_statements,
    is_docstring,
    is_name,
    parameters,
    sole_statement,
)
from rnn_migrate.knowledge.releases import RayOrigin
from rnn_migrate.scenario.record import Scenario

LOSS_HOOKS = ("custom_loss", "loss", "custom_stats")


@dataclass(eq=False)
class Model:
    graph: UnitGraph
    cls: ProjectClass
    kind: Literal["modelv1", "early_modelv2"]
    origin: RayOrigin
    tensorflow_major: int
    scenarios: Sequence[Scenario]
    project: Configs
    project_config: Mapping[str, Any]
    port_value_function: bool
    registered_as: tuple[str, ...]
    lstm_suffix: str = "_lstm"  # after each of those names, for its class under `use_lstm`
    has_subclasses: bool = False
    has_peers: bool = False  # other classes of the run, which it may share its wiring with
    is_given_observation: bool = False  # its new hook takes that, in place of the input dict
    options: Options = GENERAL
    ran_under_lstm: bool = False
    has_one_policy: bool = False  # asked only of one that opens a scope of all policies
    is_left_over: bool = False  # no config names it, and the project has others

    @property
    def built_in_base(self) -> str | None:
        return next((name for name in self.cls.library_bases if name in BUILT_IN_NETWORKS), None)

    @functools.cached_property
    def hook_name(self) -> str | None:
        """`_build_layers` ran only where nothing implemented `_build_layers_v2`."""
        if self.built_in_base in ("rllib.VisionNetwork", "rllib.LSTM"):
            return HOOKS[0]
        for name in HOOKS:
            if any(not _is_stub(unit.node) for unit in self.inherited(name)):
                return name
        return HOOKS[1] if self.built_in_base else None

    @functools.cached_property
    def abstract(self) -> bool:
        """Only a base for others: a hook, or a method that it calls, is left to them."""
        if not self.has_subclasses:
            return False
        if self.kind == "early_modelv2":
            return not self.cls.owner_of("__init__")
        hooks = self.inherited(self.hook_name or "")
        reached = Reach(self.graph, self.cls, hooks).units
        return (
            not self.hook_name
            or any(_is_stub(unit.node) for unit in reached)
            or self._calls_undefined
        )

    @property
    def _calls_undefined(self) -> bool:
        found = list(self.attributes(self.build))
        defined = {name for unit, node, name in found if unit.module.is_target(node)}
        called = (
            name
            for unit, node, name in found
            if getattr(unit.module.parent[node], "func", None) is node
        )
        return any(name not in defined and not self.cls.owner_of(name) for name in called)

    @property
    def overrides_value_function(self) -> bool:
        return self.kind == "modelv1" and bool(self.inherited("value_function"))

    @property
    def ports_value_function(self) -> bool:
        ran = self.port_value_function or not self.origin.wraps_models
        return self.overrides_value_function and ran

    def inherited(self, *names: str) -> list[Unit]:
        owners = ((name, self.cls.owner_of(name)) for name in names)
        methods = ((owner, owner.method(name)) for name, owner in owners if owner)
        return [self.graph.unit(owner.module, method) for owner, method in methods if method]

    @functools.cached_property
    def build(self) -> Reach:
        """What runs at construction."""
        if self.kind == "early_modelv2":
            lineage = self.cls.lineage
            roots = [self.graph.unit(c.module, m) for c in lineage for m in c.methods()]
        else:
            value = ["value_function"] if self.ports_value_function else []
            roots = self.inherited("__init__", self.hook_name or "", *value)
        return Reach(self.graph, self.cls, roots)

    @functools.cached_property
    def loss(self) -> Reach:
        """What runs on real tensors, after a forward pass."""
        roots = self.inherited(*LOSS_HOOKS) if self.kind == "modelv1" else []
        return Reach(self.graph, self.cls, roots)

    @functools.cached_property
    def units(self) -> list[Unit]:
        return list({**self.build.units, **self.loss.units})

    @functools.cached_property
    def parts(self) -> list[ProjectClass]:
        """The project's models that it is built of."""
        classes = self.graph.classes
        called = (classes.named_by(u.module, call.func) for u in self.units for call in u.calls)
        return [cls for cls in called if cls and self.graph.is_model(cls)]

    @property
    def partners(self) -> list[ProjectClass]:
        """The classes that must change with it: its parts, and its own and their bases."""
        return [above for cls in (self.cls, *self.parts) for above in cls.lineage]

    @functools.cached_property
    def modules(self) -> set[Module]:
        """The files that its conversion can change."""
        return {cls.module for cls in self.partners} | {unit.module for unit in self.units}

    def attributes(self, reach: Reach) -> Iterator[tuple[Unit, cst.CSTNode, str]]:
        """Each `self.x` in the class's own reached methods."""
        for unit in reach.units:
            holder = self.graph.classes.holding(unit.module, unit.node)
            if holder in (None, *self.cls.lineage) and not isinstance(unit.node, cst.ClassDef):
                for node in unit.references:
                    if name := own_attribute(unit.module, node):
                        yield unit, node, name

    @functools.cached_property
    def recurrent(self) -> bool:
        if self.kind == "early_modelv2":
            on_recurrent_base = any("Recurrent" in base for base in self.cls.library_bases)
            return on_recurrent_base or self.cls.owner_of("get_initial_state") is not None
        written = {n for u, node, n in self.attributes(self.build) if u.module.is_target(node)}
        grown = {
            name
            for unit, node, name in self.attributes(self.build)
            if isinstance(unit.module.parent[node], cst.Attribute)
        }
        return "state_out" in written | grown or self.built_in_base == "rllib.LSTM"

    @property
    def built_twice(self) -> bool:
        """Whether the hook may run a second time, as the value network."""
        return not self.recurrent and False in self.options.vf_share_layers

    @functools.cached_property
    def has_fixed_width(self) -> bool:
        """Whether its hook never looks at the number of outputs that it is asked for."""
        hooks = self.inherited(self.hook_name or "")
        if not hooks or self.recurrent or self.cls.owner_of("__init__"):
            return False
        own = parameters(cst.ensure_type(hooks[0].node, cst.FunctionDef))[2:3]
        names = {"num_outputs", "_num_outputs", *(each.name.value for each in own)}
        read = (node for unit in self.build.units for node in unit.references)
        return bool(own) and not any(is_name(getattr(n, "attr", n), *names) for n in read)

    @property
    def settled(self) -> dict[str, bool]:
        """The switches of the old config that had one value. Own state rules out two of them."""
        idle = (LSTM, SHARED_VALUE) if self.recurrent else ()
        return {key: value for key, value in self.options.settled.items() if key not in idle}

    @property
    def has_lstm_built_in(self) -> bool:
        """Whether it ran only under `use_lstm`, so that it and RLlib's LSTM become one class."""
        return self.options.use_lstm == {True}

    @property
    def algorithms(self) -> set[str]:
        """Those that it may have run under. A scenario's PPO may be only the default."""
        stated = {scenario.algorithm for scenario in self.scenarios}
        return stated if stated - {"PPO"} else self.project.algorithms or {"PPO"}

    @property
    def configs(self) -> list[Mapping[str, Any]]:
        return [*(scenario.config for scenario in self.scenarios), self.project_config]


def _is_stub(node: cst.CSTNode) -> bool:
    if not isinstance(node, cst.FunctionDef):
        return False
    body = [sole_statement(line) for line in block_statements(node.body) if not is_docstring(line)]
    return all(isinstance(statement, (cst.Raise, cst.Pass)) for statement in body)
