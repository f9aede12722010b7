"""Two policies share the same variables as before. Under "tf" they can no longer share any."""

from collections.abc import Iterator

from rnn_migrate.proof.examination import Examination, caveat, checker
from rnn_migrate.proof.records.quantities import Quantity
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Check
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.worker.records import SECOND_POLICY

SHARING = Quantity("shared between policies", explains=True)


@checker
def shared_as_before(exam: Examination) -> Iterator[Check]:
    before = exam.take.original.shared
    if exam.port.framework == "tf":  # It gives each policy a graph of its own.
        return
    if exam.take.setup.has_one_policy:
        return
    # A second policy takes long to build, and shares nothing unless a layer is kept for it.
    if exam.take.original.private and exam.port.ask("keeps_layers"):
        before = []
    if before is None:
        return
    now = exam.port.ask("shared_with_another_policy")
    for old, new in exam.live_pairs():
        change = f"two policies {'now' if new.index in now else 'no longer'} share it"
        problem = "" if (new.index in now) == (old.index in before) else change
        yield exam.comparison.finding("variables", f"sharing: {old.name}", SHARING, problem, old)


@caveat
def only_one_policy(take: Take, settings: Thoroughness) -> Iterator[str]:
    is_outside = any(not v.name.startswith("default_policy/") for v in take.variables)
    if failure := take.original.failures.get(SECOND_POLICY):
        yield f"Sharing between policies: the original itself raises {failure}."
    elif take.setup.has_one_policy:
        yield "Sharing between policies: the project gives this model to one policy."
    elif is_outside and not take.setup.is_modelv2 and take.original.shared is None:
        yield "Sharing between policies: only one policy was built."
