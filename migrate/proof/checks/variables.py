"""RLlib trains and saves each of the port's variables as it did the original's."""

from collections.abc import Iterator

from rnn_migrate.proof.examination import Examination, checker
from rnn_migrate.proof.records.quantities import Quantity
from rnn_migrate.proof.records.results import Check

LISTING = Quantity("listed and trainable", explains=True)


@checker
def listed_and_trainable(exam: Examination) -> Iterator[Check]:
    for old, new in exam.live_pairs():
        problem = "" if old.dtype == new.dtype else f"its dtype is {new.dtype}, not {old.dtype}"
        was_twice = old.index in exam.take.original.listed_twice
        if new.position is None:
            problem = "variables() does not list it, so it is neither trained nor saved"
        elif new.index in exam.port.described.listed_twice and not was_twice:
            problem = "trainable_variables() lists it twice, so each update is applied twice"
        elif old.trainable != new.trainable and not (old.of_policies and old.trainable):
            problem = f"it is {'' if new.trainable else 'not '}trainable, unlike the original's"
        yield exam.comparison.finding("variables", f"variable: {old.name}", LISTING, problem, old)
