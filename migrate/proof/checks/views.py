"""The port asks RLlib for each input from the step that the original got it from."""

from collections.abc import Iterator

from rnn_migrate.proof.examination import Examination, checker
from rnn_migrate.proof.records.quantities import Quantity
from rnn_migrate.proof.records.results import Check

VIEW = Quantity("view requirements")
# What old RLlib fed under each name, which is also what today's feeds unless asked otherwise.
OLD_VIEWS = {
    "obs": "obs at shift 0",
    "prev_actions": "actions at shift -1",
    "prev_rewards": "rewards at shift -1",
}


@checker
def same_steps(exam: Examination) -> Iterator[Check]:
    for key, view in exam.port.described.views.items():
        before = OLD_VIEWS.get(key, f"{key.replace('_in_', '_out_')} at shift -1")
        problem = "" if view == before else f"it asks for {view}, not {before}"
        yield exam.comparison.finding("view_requirements", f"input: {key}", VIEW, problem)
