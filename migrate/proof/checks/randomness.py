"""With real draws, outputs vary between calls and between sequences on both sides or neither."""

from collections.abc import Iterator

from rnn_migrate.proof.examination import Examination, caveat, checker
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Check
from rnn_migrate.proof.records.settings import Thoroughness


@checker
def random_in_the_same_ways(exam: Examination) -> Iterator[Check]:
    return exam.comparison.of_group("draws")


@caveat
def independence(take: Take, settings: Thoroughness) -> Iterator[str]:
    if take.original.pinned:
        across = "steps" if take.original.randomness else "rows and steps"
        yield (
            "Random draws were replaced by one fixed pattern on both sides, so rates and scales "
            f"were compared exactly, but not whether draws are independent across {across}."
        )
