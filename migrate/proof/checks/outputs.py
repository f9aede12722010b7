"""The port computes what the original did in each trial, and starts from the same state."""

from collections.abc import Iterator

from rnn_migrate.proof.examination import Examination, caveat, checker
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Check
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.runners.worker_pool import IN_PYTORCH
from rnn_migrate.proof.worker.records import GRADIENTS


@checker
def same_results(exam: Examination) -> Iterator[Check]:
    return exam.comparison.of_all_trials()


@caveat
def left_open(take: Take, settings: Thoroughness) -> Iterator[str]:
    original = take.original
    subjects = {trial.key: f'The "{trial.case}" batch' for trial in take.trials}
    for key, subject in (subjects | {GRADIENTS: "Gradients"}).items():
        if key in original.failures:
            yield f"{subject}: the original itself raises {original.failures[key]}."
    if racing := [take.variables[index].name for index in original.racing]:
        yield (
            f"The updated values of {', '.join(racing)}: the original updates each more than once "
            "in a pass, in no fixed order, so only whether they move was compared."
        )
    if original.custom_loss and {"tf", *IN_PYTORCH}.isdisjoint(settings.frameworks):
        yield 'custom_loss and metrics: RLlib calls them only under framework="tf".'
    if "values" not in original.outputs:
        yield "Values: the original builds no critic."
    if not settings.training:
        yield "Training: gradients, updates, losses and initial weights."
