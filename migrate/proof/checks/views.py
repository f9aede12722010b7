"""The port asks RLlib for each input from the step that the original got it from."""

from collections.abc import Iterator

from rnn_migrate.proof.examination import Examination, caveat, checker
from rnn_migrate.proof.records.quantities import Quantity
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Check
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.worker.runner import usual_view

VIEW = Quantity("view requirements")


@checker
def same_steps(exam: Examination) -> Iterator[Check]:
    for key, view in exam.port.described.views.items():
        before = usual_view(key)
        problem = "" if view == before else f"it asks for {view}, not {before}"
        yield exam.comparison.finding("view_requirements", f"input: {key}", VIEW, problem)


@caveat
def connectors(take: Take, settings: Thoroughness) -> Iterator[str]:
    read = {*take.original.views, *take.original.unasked} & {"prev_actions", "prev_rewards"}
    if read and "rlmodule" in settings.frameworks:
        yield "The connectors, which must give the module the previous action or reward."
