"""Proves one model with given weights, and writes it in the form that was asked for."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from rnn_migrate.delivery.behaviour import Behaviour
from rnn_migrate.delivery.config_file import policy_entry
from rnn_migrate.delivery.layout import WeightLayout
from rnn_migrate.errors import MigrateError
from rnn_migrate.export.order import ExportOrder
from rnn_migrate.knowledge.releases import DEFAULT_POLICY, format_version
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.results import Proof
from rnn_migrate.proof.records.settings import Plugin, Thoroughness
from rnn_migrate.proof.records.subjects import ClassRef, Subject
from rnn_migrate.proof.runners.original import Original
from rnn_migrate.proof.runners.port import port_arguments
from rnn_migrate.proof.sources import add_export
from rnn_migrate.runtime.progress_files import Progress, save_progress
from rnn_migrate.scenario.spaces import Space

Target = Literal["tf", "torch", "rlmodule"]
RANDOM_SEEDS = (0,)  # for a model without trained weights
_REFUSAL = re.compile(r"^the port fails.*?Untranslatable:")


@dataclass(frozen=True)
class Parcel:
    """What goes into the output for one policy."""

    policy_id: str
    subject: Subject
    original: Original
    behaviour: Behaviour
    weights: Path | None = None  # by legacy name; None leaves the model as it was initialised
    filter_file: str | None = None
    progress: Progress = field(default_factory=Progress)  # with Adam's moments by legacy name


@dataclass
class Delivery:
    proof: Proof
    entry: dict[str, Any] = field(default_factory=dict)  # the policy's part of config.json
    sources: dict[str, list[str]] = field(default_factory=dict)  # legacy variable -> new ones
    notes: list[str] = field(default_factory=list)
    layout: WeightLayout = field(default_factory=WeightLayout)


def settings_for(weights: Path | None, orders: Sequence[ExportOrder]) -> Thoroughness:
    """Inference under tf2. The rest of a full proof is about the code, which `verify` covers."""
    plugins = [Plugin(o.target, "rnn_migrate.export.job:make_side", asdict(o)) for o in orders]
    quick = Thoroughness(frameworks=("tf2",), variations=False, training=False, long=False)
    return replace(quick, seeds=() if weights else RANDOM_SEEDS, weights=weights, plugins=plugins)


def _prove(prover: Prover, parcel: Parcel, subject: Subject, *orders: ExportOrder) -> Proof:
    # Only a proof of training runs custom_loss, and so has the variables that it makes.
    training = any(last.reached_by == ("loss",) for last in parcel.original.variables[-1:])
    return prover.prove(subject, replace(settings_for(parcel.weights, orders), training=training))


def deliver(prover: Prover, parcel: Parcel, target: Target, folder: Path) -> Delivery:
    """Nothing that this writes to `folder` may be published unless the proof is `equivalent`."""
    port = parcel.subject.port_for(parcel.original.setup)
    if port.is_rlmodule():
        delivery = _deliver_own_module(prover, parcel, port, target, folder)
    elif parcel.subject.model.kind == "torch_modelv2":
        raise MigrateError(f"{port.name} is still a PyTorch ModelV2: rewrite it with --to rlmodule")
    elif target == "tf":
        delivery = _deliver_weights(prover, parcel, port, folder / f"{parcel.policy_id}.npz")
    else:
        order = _order(parcel, target, port.name, folder)
        delivery = _deliver_source(prover, parcel, order, _as_it_runs(parcel))
    leaves = parcel.original.setup.observation.leaves()
    wraps_around = any((leaf.shape, leaf.dtype) == ((128,), "uint8") for leaf in leaves)
    if delivery.proof.verdict == "different" and wraps_around:
        delivery.proof.reason += (
            ". Old RLlib subtracted 128 from these bytes with wrap-around, and today's does not: "
            "give the environment and the scenario a float32 Box, and return (obs ^ 128) + 128.0"
        )
    if delivery.entry and (states := delivery.proof.runs[0].state_order):
        delivery.notes.append(f"The original's states are now at positions {list(states)}.")
    if delivery.entry:
        progress = _laid_out(parcel.progress, delivery.layout)
        delivery.entry["progress"] = save_progress(progress, folder, parcel.policy_id)
    return delivery


def _laid_out(progress: Progress, layout: WeightLayout) -> Progress:
    if not (adam := progress.adam):
        return progress
    moments = replace(adam, first=layout.carry(adam.first), second=layout.carry(adam.second))
    return replace(progress, adam=moments)


def _deliver_weights(prover: Prover, parcel: Parcel, port: ClassRef, path: Path) -> Delivery:
    proof = _prove(prover, parcel, _as_it_runs(parcel))
    if proof.verdict != "equivalent":
        return Delivery(proof)
    job = "rnn_migrate.delivery.jobs:write_variables"
    layout = WeightLayout.from_job(
        proof.runs[0].links, _write(prover, parcel, proof, job, path=str(path))
    )
    entry = _entry(parcel, proof, f"{port.module}:{port.name}", path.name)
    delivery = Delivery(proof, entry, _sources(proof, left_out=()), layout=layout)
    if port.factory:
        delivery.notes.append(
            f"{port.name} is made by {port.factory}(), so it cannot be imported by name. Set "
            'model={"custom_model": ...} on your config before it is configured.'
        )
    return delivery


def _deliver_source(
    prover: Prover, parcel: Parcel, order: ExportOrder, subject: Subject
) -> Delivery:
    proof = _prove(prover, parcel, subject, order)
    if proof.verdict != "equivalent":
        proof.reason = _REFUSAL.sub("PyTorch export refuses", proof.reason)
        return Delivery(proof)
    proven = order.source.read_bytes()
    written = _write(prover, parcel, proof, "rnn_migrate.export.job:write", **asdict(order))
    if subject is not parcel.subject and order.source.read_bytes() != proven:
        # The model reads its space's bounds, so only a proof with the real ones will do.
        return _deliver_source(prover, parcel, order, parcel.subject)
    add_export(proof, order.source, order.name)
    entry = _entry(parcel, proof, f"{order.module}:{order.name}", order.weights.name)
    if order.target == "rlmodule":
        entry["configure"] = f"{order.module}:configure"
    layout = WeightLayout.from_job(proof.runs[0].links, written["places"])
    return Delivery(proof, entry, _sources(proof, written["left_out"]), written["notes"], layout)


def _deliver_own_module(
    prover: Prover, parcel: Parcel, port: ClassRef, target: Target, folder: Path
) -> Delivery:
    """For a class that is an RLModule in the new tree already, rewritten or ported by hand."""
    if target != "rlmodule":
        raise MigrateError(f"{port.name} is now an RLModule, so it needs --to rlmodule")
    if port.factory:
        raise MigrateError(f"{port.name} is made by {port.factory}(), so it has no import path")
    proof = _prove(prover, parcel, _as_it_runs(parcel))
    if proof.verdict != "equivalent":
        return Delivery(proof)
    order, config = _order(parcel, target, port.name, folder), parcel.original.setup.config
    words = {word.lower() for word in parcel.subject.model.words}
    reads_previous = bool(words & {"prev_actions", "prev_rewards"}) or any(
        value for key, value in config.items() if key.startswith("lstm_use_prev_")
    )
    job, terms = "rnn_migrate.export.own_module:write", asdict(order)
    places = _write(
        prover, parcel, proof, job, home=port.module, reads_previous=reads_previous, **terms
    )
    entry = _entry(parcel, proof, f"{order.module}:{order.name}", order.weights.name)
    entry["configure"] = f"{order.module}:configure"
    layout = WeightLayout.from_job(proof.runs[0].links, places)
    return Delivery(proof, entry, _sources(proof, left_out=()), layout=layout)


def _as_it_runs(parcel: Parcel) -> Subject:
    """Behind a filter a model sees small numbers, so those are what the proof should draw."""
    if not parcel.filter_file:
        return parcel.subject
    (scenario,) = parcel.subject.scenarios
    seen = as_filtered(parcel.original.setup.observation)
    return replace(parcel.subject, scenarios=(replace(scenario, observation=seen),))


def as_filtered(space: Space) -> Space:
    """The range that the model really sees, for the proof to draw its observations from."""
    if space.kind == "Box":
        return replace(space, low=-3.0, high=3.0, dtype="float32")
    return replace(space, children=tuple(map(as_filtered, space.children)))


def _write(prover: Prover, parcel: Parcel, proof: Proof, job: str, **arguments: Any) -> Any:
    """From a new model, since the proof gave random values to whatever was never trained."""
    run = replace(proof.runs[0], setup=parcel.original.setup)
    return prover.run_on_port(parcel.subject, run, job, weights=parcel.weights, **arguments)


def _sources(proof: Proof, left_out: Sequence[int]) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for link in proof.runs[0].links:
        if link.position is not None and link.position not in left_out:
            for source in link.source_names:
                sources.setdefault(source, []).append(link.new)
    return sources


def _entry(parcel: Parcel, proof: Proof, model_class: str, weights: str) -> dict[str, Any]:
    setup = parcel.original.setup
    assert parcel.subject.new
    model = port_arguments(parcel.subject.new, setup)["setup"]["config"]
    spaces = setup.observation, setup.action
    entry = policy_entry(model_class, model, parcel.behaviour, spaces, weights, parcel.filter_file)
    return {**entry, "verdict": proof.verdict, "largest_error": proof.largest_error}


def _order(parcel: Parcel, target: Target, name: str, folder: Path) -> ExportOrder:
    setup = parcel.original.setup
    lines = [
        f"Ray: {format_version(setup.ray)}",
        f"Observation: {setup.observation}",
        f"Action: {setup.action}",
        f"Options: {json.dumps(dict(setup.config), default=str)}",
    ]
    has_filter = bool(parcel.filter_file)
    return export_order(parcel.policy_id, name, target, folder, lines, parcel.behaviour, has_filter)


def export_order(
    policy_id: str,
    name: str,
    target: Target,
    folder: Path,
    lines: list[str],
    behaviour: Behaviour,
    has_filter: bool,
) -> ExportOrder:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    policy = "" if policy_id == DEFAULT_POLICY else f"_{policy_id}"
    module = re.sub(r"\W", "_", f"{words}{policy}_{target}")
    while (folder / f"{module}.py").exists():  # as for the policies "a-b" and "a_b"
        module += "_"
    settings = behaviour.settings()
    return ExportOrder(target, str(folder), module, name, policy_id, lines, settings, has_filter)
