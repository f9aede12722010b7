"""Proves one model with given weights, and writes it in the form that was asked for."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from rnn_migrate import __version__
from rnn_migrate.checkpoint.converted import FORMAT
from rnn_migrate.checkpoint.saved import DEFAULT_POLICY
from rnn_migrate.checkpoint.staging import listing
from rnn_migrate.export.order import ExportOrder
from rnn_migrate.harness.original import Original
from rnn_migrate.harness.port import port_arguments
from rnn_migrate.harness.prover import Prover
from rnn_migrate.harness.results import Proof
from rnn_migrate.harness.settings import Plugin, Settings
from rnn_migrate.harness.subjects import Subject
from rnn_migrate.scenario.era import format_version

Target = Literal["tf", "torch", "rlmodule"]
RANDOM_SEEDS = (0,)  # for a model without trained weights


@dataclass(frozen=True)
class Parcel:
    """What goes into the output for one policy."""

    policy_id: str
    subject: Subject
    original: Original
    behaviour: Mapping[str, Any]
    weights: Path | None = None  # by legacy name; None leaves the model as it was initialised
    filter_file: str | None = None


@dataclass
class Delivery:
    proof: Proof
    entry: dict[str, Any] = field(default_factory=dict)  # the policy's part of config.json
    sources: dict[str, list[str]] = field(default_factory=dict)  # legacy variable -> new ones
    notes: list[str] = field(default_factory=list)


def settings_for(weights: Path | None, plugins: Sequence[Plugin]) -> Settings:
    """Inference under tf2. The rest of a full proof is about the code, which `verify` covers."""
    quick = Settings(frameworks=("tf2",), variations=False, training=False, long=False)
    return replace(quick, seeds=() if weights else RANDOM_SEEDS, weights=weights, plugins=plugins)


def deliver(prover: Prover, parcel: Parcel, target: Target, folder: Path) -> Delivery:
    """Nothing that this writes to `folder` may be published unless the proof is `equivalent`."""
    subject, setup, policy_id = parcel.subject, parcel.original.setup, parcel.policy_id
    port = subject.port_for(setup)
    plugins, order = [], None
    if target != "tf":
        order = _order(parcel, target, port.name, folder)
        plugins = [Plugin(target, "rnn_migrate.export.job:make_side", asdict(order))]
    proof = prover.prove(subject, settings_for(parcel.weights, plugins))
    proof.reason = re.sub(
        r"^the port fails.*?Untranslatable:", "PyTorch export refuses", proof.reason
    )
    delivery = Delivery(proof)
    if proof.verdict != "equivalent":
        return delivery

    run, left_out = proof.runs[0], []
    if order is None:
        saved, model_class = f"{policy_id}.npz", f"{port.module}:{port.name}"
        job, arguments = (
            "rnn_migrate.checkpoint.jobs:write_variables",
            {"path": str(folder / saved)},
        )
    else:
        saved = f"{policy_id}.pt" if target == "torch" else policy_id
        model_class = f"{order.module}:{order.name}"
        job, arguments = "rnn_migrate.export.job:write", asdict(order)
    # Written anew, since the proof gave random values to whatever was never trained.
    written = prover.run_on_port(subject, run, job, weights=parcel.weights, **arguments)
    if written:
        delivery.notes, left_out = written["notes"], written["left_out"]
    if run.state_order:
        delivery.notes.append(
            f"The original's states are now at positions {list(run.state_order)}."
        )
    if port.factory and order is None:
        delivery.notes.append(
            f"{port.name} is made by {port.factory}(), so it cannot be imported by name. Set "
            'model={"custom_model": ...} on your config before it is configured.'
        )
    for link in run.links:
        if link.position is not None and link.position not in left_out:
            for source in dict.fromkeys(piece.source for piece in link.pieces):
                delivery.sources.setdefault(source, []).append(link.new)
    delivery.entry = {
        "model_class": model_class,
        "model": port_arguments(subject.new or port, setup)["setup"]["config"],
        "observation_filter": "MeanStdFilter" if parcel.filter_file else "NoFilter",
        **parcel.behaviour,
        "observation_space": str(setup.observation),
        "action_space": str(setup.action),
        "weights": saved,
        "filter": parcel.filter_file,
        "verdict": proof.verdict,
        "largest_error": proof.largest_error,
    }
    if order and target == "rlmodule":
        delivery.entry["configure"] = f"{order.module}:configure"
    return delivery


def _order(
    parcel: Parcel, target: Literal["torch", "rlmodule"], name: str, folder: Path
) -> ExportOrder:
    setup = parcel.original.setup
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    policy = "" if parcel.policy_id == DEFAULT_POLICY else f"_{parcel.policy_id}"
    module = re.sub(r"\W", "_", f"{words}{policy}_{target}")
    lines = [
        f"Ray: {format_version(setup.ray)}",
        f"Observation: {setup.observation}",
        f"Action: {setup.action}",
        f"Options: {json.dumps(dict(setup.config), default=str)}",
    ]
    actions = {key: value for key, value in parcel.behaviour.items() if value is not None}
    return ExportOrder(
        target, str(folder), module, name, parcel.policy_id, lines, actions, parcel.filter_file
    )


def write_config(
    folder: Path, target: Target, entries: Mapping[str, Any], training: Mapping[str, Any]
) -> None:
    first = entries.get(DEFAULT_POLICY) or next(iter(entries.values()))
    config = {
        "format": FORMAT,
        "written_by": f"rnn-migrate {__version__}",
        "target": target,
        **{key: value for key, value in first.items() if key not in ("weights", "filter")},
        "framework": "tf2" if target == "tf" else "torch",
        "enable_rl_module_and_learner": target == "rlmodule",
        "enable_env_runner_and_connector_v2": target == "rlmodule",
        "training": training,
        "policies": entries,
        "files": listing(folder),
    }
    config["files"].pop("config.json", None)
    (folder / "config.json").write_text(json.dumps(config, indent=2, default=str) + "\n", "utf-8")
