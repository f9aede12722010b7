"""What a proof could not check, or checked only in part, in words for the report."""

from __future__ import annotations

from collections.abc import Iterator

from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Run
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.runners.process import failure_from_json

_SUBJECTS = {"gradients": "Gradients", "second policy": "Sharing between policies"}


def not_checked(take: Take, run: Run, settings: Thoroughness) -> Iterator[str]:
    original = take.original
    for key, failure in original["failures"].items():
        what = key.partition(",")[0]
        if what != "custom_loss":
            subject = _SUBJECTS.get(what, f'The "{what}" batch')
            yield f"{subject}: the original itself raises {failure_from_json(failure)}."
    if original["pinned"]:
        across = "steps" if original.get("randomness") else "rows and steps"
        yield (
            "Random draws were replaced by one fixed pattern on both sides, so rates and scales "
            f"were compared exactly, but not whether draws are independent across {across}."
        )
    if racing := [original["variables"][index]["name"] for index in original.get("racing", ())]:
        yield (
            f"The updated values of {', '.join(racing)}: the original updates each more than once "
            "in a pass, in no fixed order, so only whether they move was compared."
        )
    if original["custom_loss"] and "tf" not in settings.frameworks:
        yield 'custom_loss and metrics: RLlib calls them only under framework="tf".'
    is_outside = any(not v["name"].startswith("default_policy/") for v in original["variables"])
    if is_outside and "shared" not in original and "second policy" not in original["failures"]:
        yield "Sharing between policies: only one policy was built."
    if "values" not in original["outputs"]:
        yield "Values: the original builds no critic."
    if not settings.training:
        yield "Training: gradients, updates, losses and initial weights."
    unclear = [check for check in run.checks if check.status == "inconclusive"]
    for trial in dict.fromkeys(check.trial for check in unclear):
        outputs = {check.output: check for check in unclear if check.trial == trial}
        first, others = next(iter(outputs.values())), len(outputs) - 1
        more = f" and {others} more" if others else ""
        yield f"{first.output}{more} ({trial}): {first.detail}."


def warnings(take: Take, run: Run) -> Iterator[str]:
    for output, weakness in take.original["weak"].items():
        yield f"Weak comparison: the original's `{output}` {weakness}."
    if run.state_order:
        yield (
            f"The port keeps its state in another order: {list(run.state_order)} are its places "
            "for the original's tensors. Saved states must be reordered."
        )
