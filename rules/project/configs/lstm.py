"""Points `use_lstm` configs at a class that builds the network which the old option built."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rnn_migrate.analysis.inventory import Outcome
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.dicts import Entry
from rnn_migrate.analysis.values.flow import ValueFlow
from rnn_migrate.analysis.values.syntax import in_order
from rnn_migrate.knowledge.releases import (
    RayVersion,
    has_custom_model_config,
    ignores_use_lstm_for_modelv2,
    wraps_modelv1,
)
from rnn_migrate.knowledge.todays_settings import VARIES, stacks_lstm_as_today
from rnn_migrate.rules import codes as model_codes
from rnn_migrate.rules.project.configs import codes
from rnn_migrate.rules.project.configs.editor import DictEditor
from rnn_migrate.rules.project.configs.launches import Launch, Launches
from rnn_migrate.rules.project.configs.layout import Source, rendered
from rnn_migrate.rules.project.configs.reads import Lookup, is_live
from rnn_migrate.rules.project.configs.settings import Settings, constants, literal
from rnn_migrate.rules.project.configs.training import may_set
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import supplied

STOCK_NAME, STOCK_MODULE = "stock_lstm", "stock_models"
VARYING_LSTM = (
    "`use_lstm` differs between runs, and today's builds another network: where it is on, "
    "turn it off and name a class that has the old LSTM as `custom_model`"
)
_CATALOG = "ray.rllib.models.ModelCatalog"


def named_models(draft: Draft, settings: Settings) -> Iterator[tuple[Any, Outcome | None]]:
    """Each `custom_model` that the config can name, with what became of its class."""
    for entry in settings.entries("model.custom_model"):
        for value in settings.flow.values(entry.file, entry.value):
            node = getattr(value, "node", None)
            name = value if isinstance(value, str) else getattr(node, "name", literal(node))
            here = _registered_in(settings.flow, entry.file, name)
            meant = [
                o
                for o in draft.outcomes
                if name in (o.model.name, *o.model.registered_as)
                or (o.model.path, o.model.name) in here
            ]
            nearest = max(meant, key=lambda o: _nearness(o, entry.file, here), default=None)
            if name is not None:
                yield name, nearest


def _registrations(flow: ValueFlow, name: Any) -> list[tuple[PythonFile, ast.Call]]:
    return [
        (file, call)
        for file, call in flow.calls("register_custom_model")
        if len(in_order(call)) == 2 and constants(flow, file, in_order(call)[0]) == [name]
    ]


def _registered_in(flow: ValueFlow, file: PythonFile, name: Any) -> set[tuple[Path, str]]:
    """Scripts of one project often register different classes under one name."""
    calls = (call for other, call in _registrations(flow, name) if other is file)
    classes = (cls for call in calls for cls in flow.definitions(file, in_order(call)[1]))
    return {(cls.file.path, getattr(cls.node, "name", "")) for cls in classes}


def _nearness(outcome: Outcome, file: PythonFile, here: set[tuple[Path, str]]) -> tuple[bool, int]:
    model = outcome.model
    shared_folders = set(model.path.parents).intersection(file.path.parents)
    return (model.path, model.name) in here, len(shared_folders)


def switched_at_run_time(draft: Draft, launch: Launch) -> list[tuple[Any, Outcome | None]]:
    """The models with an added LSTM class that the launch may still ask `use_lstm` of."""
    models = list(named_models(draft, launch.config))
    if launch.config.unfollowed:
        models = [(name, o) for o in draft.outcomes for name in o.model.registered_as]
    twinned = [(name, o) for name, o in models if o and o.lstm_class not in (None, o.model.name)]
    return list(twinned) if twinned and may_set(draft, launch, "model.use_lstm") else []


def is_off_at_run_time(draft: Draft, launch: Launch) -> bool:
    """Whether `use_lstm` may still be on beside custom models that it must add nothing to."""
    outcomes = [outcome for _, outcome in named_models(draft, launch.config)]
    is_needless = bool(outcomes) and all(_takes_no_wrapper(draft, one) for one in outcomes)
    return is_needless and any(launch.config.options("model.use_lstm"))


def surely_names_a_model(settings: Settings) -> bool:
    return settings.surely_has("model.custom_model") and all(settings.options("model.custom_model"))


def _takes_no_wrapper(draft: Draft, outcome: Outcome | None) -> bool:
    """Its class has the LSTM in it now, or never had one put on it."""
    if outcome is None or outcome.model.kind == "modelv1":
        return outcome is not None and outcome.lstm_class == outcome.model.name
    # A guess is only the earliest release that fits, but no wrapper went on a class with state.
    ray = draft.origin.release
    is_early = outcome.model.kind == "early_modelv2" and not has_custom_model_config(ray)
    is_sure = draft.origin.is_release_stated or outcome.model.recurrent or is_early
    return is_sure and ignores_use_lstm_for_modelv2(ray) and not outcome.lstm_class


class LstmSwitch:
    def __init__(
        self, draft: Draft, editor: DictEditor, ray: RayVersion, lookups: list[Lookup]
    ) -> None:
        """`lookups` are the project's own reads of `use_lstm`."""
        self.draft, self.editor, self.ray, self.lookups = draft, editor, ray, lookups
        self._turned_off: set[ast.AST] = set()  # model configs
        self._has_switched = False
        self._registered: set[tuple[ast.AST, str]] = set()

    def switch(self, launch: Launch, settings: Settings) -> None:
        """`settings` is the launch's config, or a policy's that is laid over it."""
        is_own = settings is launch.config
        if is_own and settings.unfollowed and (twinned := switched_at_run_time(self.draft, launch)):
            self._register(launch, twinned)
        flags = settings.entries("model.use_lstm")
        inherited = [] if is_own or flags else launch.config.entries("model.use_lstm")
        source = settings if flags else launch.config
        if not any(source.options("model.use_lstm")) or not (
            flags or settings.entries("model.custom_model")
        ):
            return
        named = settings if settings.entries("model.custom_model") else launch.config
        models = list(named_models(self.draft, named))
        is_optional = bool(models) and is_own and not surely_names_a_model(settings)
        if is_optional and launch.handover and all(outcome for _, outcome in models):
            # A run with no custom model needs the flag, so `with_` functions switch a copy.
            self._register(launch, switched_at_run_time(self.draft, launch))
            return self._settle(models)
        if all(_takes_no_wrapper(self.draft, outcome) for _, outcome in models) and models:
            self._turn_off(settings)
            return self._settle(models)
        new = self._replacement(launch, models, (flags or inherited)[0])
        self._has_switched |= bool(new)
        made = {model.node for model in settings.section("model").dicts}
        if new and is_own and any(lookup.dicts & made for lookup in self.lookups):
            # The flag stays for its readers, and a `with_` function switches a copy.
            return self._register(launch, models) if models else None
        if new and self._point_at(launch, settings, source, new, models[0][0] if models else None):
            self._turn_off(settings)
            self._register(launch, models)

    def _turn_off(self, settings: Settings) -> None:
        self._has_switched = True
        self._turned_off |= {model.node for model in settings.section("model").dicts}
        for entry in settings.entries("model.use_lstm"):
            self.editor.set_value(entry, False)

    def list_reads(self, launches: Launches) -> None:
        for lookup in self.lookups if self._has_switched else ():
            if lookup.dicts & self._turned_off or is_live(launches, lookup.file, lookup.whole):
                message = "`use_lstm` is now off here: test `get_policy().is_recurrent()` instead"
                self.draft.report(lookup.file, lookup.key, model_codes.OLD_CONFIG, message)

    def _replacement(
        self, launch: Launch, models: list[tuple[Any, Outcome | None]], flag: Entry
    ) -> str | None:
        if len(models) == 1 and (outcome := models[0][1]) and outcome.lstm_class:
            is_registered = _registrations(self.editor.flow, models[0][0])
            return f"{models[0][0]}{outcome.model.lstm_suffix}" if is_registered else None
        is_torch = "torch" in launch.config.options("framework") or any(
            launch.config.options("use_pytorch")
        )
        if not models and not stacks_lstm_as_today(self.ray) and not is_torch:
            return STOCK_NAME
        if not models and any(launch.config.options("model.lstm_use_prev_action_reward")):
            message = "today's LSTM gets a discrete previous action one-hot, not as one number"
            self.draft.report(flag.file, flag.key_node, codes.OTHER_TRAINING, message)
        elif ignores_use_lstm_for_modelv2(self.ray) and any(
            outcome is None or outcome.model.kind != "modelv1" for _, outcome in models
        ):
            message = "today `use_lstm` stacks an LSTM of its own on any custom model: turn it off"
            if not self.draft.origin.is_release_stated:
                message += " if this ran before Ray 1.2, which ignored it for a ModelV2"
            self.draft.report(flag.file, flag.key_node, model_codes.OLD_CONFIG, message)
        return None

    def _point_at(
        self, launch: Launch, settings: Settings, source: Settings, new: str, old: Any
    ) -> bool:
        flags = source.entries("model.use_lstm")
        if source.stated["model.use_lstm"] is not VARIES:
            self.editor.force(settings, "model.custom_model", new)
            return True
        flag, names = flags[0], settings.entries("model.custom_model")
        is_simple = isinstance(flag.value, (ast.Name, ast.Attribute, ast.Compare, ast.Subscript))
        if len(flags) == 1 and is_simple and all(e.holder is flag.holder for e in names):
            on, off = (rendered(flag.file, name) for name in (new, old))
            choice = Source(f"{on} if {flag.file.code(flag.value)} else {off}")
            self.editor.force(settings, "model.custom_model", choice)
            return True
        if all(isinstance(f.holder, ast.Assign) or literal(f.value) is False for f in flags):
            stores = [f for f in flags if literal(f.value) is not False]
            if all(literal(f.value) is True and self._follows(f, names) for f in stores):
                for store in stores:
                    owner = store.file.code(store.owner)
                    key, name = (rendered(store.file, text) for text in ("custom_model", new))
                    line = f"{owner}[{key}] = {name}"
                    self.draft.insert_after(store.file, store.file.statement(store.holder), line)
                return True
        if settings is not launch.config:
            self.draft.report(flag.file, flag.key_node, model_codes.OLD_CONFIG, VARYING_LSTM)
        elif new != STOCK_NAME:  # A `with_` function switches it where the config is handed over.
            self._register(launch, list(named_models(self.draft, settings)))
        return False

    def _follows(self, store: Entry, names: list[Entry]) -> bool:
        file = store.file
        later = (
            e for e in names if e.file is file and file.range(e.holder) > file.range(store.holder)
        )
        return not any(later)

    def _register(self, launch: Launch, models: list[tuple[Any, Outcome | None]]) -> None:
        draft = self.draft
        if not models and launch.handover:
            file, line = launch.handover.file, launch.handover.file.statement(launch.handover.node)
            if self._is_first(line, STOCK_NAME):
                name = "StockLSTM" if wraps_modelv1(self.ray) else "EarlyStockLSTM"
                cls, catalog = (
                    supplied(draft, file, STOCK_MODULE, name),
                    draft.imported(file, _CATALOG),
                )
                code = f"{catalog}.register_custom_model({rendered(file, STOCK_NAME)}, {cls})"
                draft.insert_before(file, line, code)
        for name, outcome in models:
            assert outcome
            self._register_twin(name, outcome)
        self._settle(models)

    def register_the_rest(self) -> None:
        """For the configs that were not switched, which then only have to name the class."""
        for outcome in self.draft.outcomes:
            if outcome.lstm_class not in (None, outcome.model.name):
                for name in outcome.model.registered_as:
                    self._register_twin(name, outcome)

    def _register_twin(self, name: Any, outcome: Outcome) -> None:
        flow, model = self.editor.flow, outcome.model
        for file, call in _registrations(flow, name):
            classes = [c for c in flow.values(file, in_order(call)[1]) if isinstance(c, Definition)]
            meant = {(c.file.path, c.node.name) for c in classes if type(c.node) is ast.ClassDef}
            twins = (o for o in self.draft.outcomes if (o.model.path, o.model.name) in meant)
            own = next((o for o in twins if o.model.name == model.name), None) if meant else outcome
            if own and own.lstm_class not in (None, model.name) and self._is_first(call, name):
                new = rendered(file, f"{name}{model.lstm_suffix}")
                twin = self._beside(file, in_order(call)[1], own)
                code = f"{file.code(call.func)}({new}, {twin})"
                self.draft.insert_after(file, file.statement(call), code)

    def _is_first(self, place: ast.AST, name: str) -> bool:
        is_new = (place, name) not in self._registered
        self._registered.add((place, name))
        return is_new

    def _beside(self, file: PythonFile, cls: ast.expr, outcome: Outcome) -> str:
        """The generated class, reached as the file reaches the one that it was made from."""
        if isinstance(cls, ast.Attribute):
            return f"{file.code(cls.value)}.{outcome.lstm_class}"
        if file.path == outcome.model.path:
            return str(outcome.lstm_class)
        imported = next((b.imported for b in file.lookup(last_name(cls), cls) if b.imported), "")
        module = imported.rpartition(".")[0]
        is_direct = module and self.draft.workspace.locate(module, file.path) == outcome.model.path
        module = module if is_direct else outcome.model.module
        return self.draft.imported(file, f"{module}.{outcome.lstm_class}")

    def _settle(self, models: list[tuple[Any, Outcome | None]]) -> None:
        """The model rewrite's note asked for what is now done."""
        done = {(outcome.model.path, outcome.model.name) for _, outcome in models if outcome}
        self.draft.diagnostics[:] = [
            found
            for found in self.draft.diagnostics
            if "use_lstm" not in found.message
            or found.code.severity != "note"
            or not any(found.path == path and found.model in (name, None) for path, name in done)
        ]
