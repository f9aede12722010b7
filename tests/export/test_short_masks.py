"""In a graph, Keras took the steps past the end of a mask for padding. An export must as well."""

from rnn_migrate.exporting import export_all
from tests.proof.models import PORT, edited, subject_in
from tests.proof.test_keras_originals import OF_RAY_1


def test_a_mask_that_ends_with_the_longest_sequence(prover, tmp_path):
    model = edited(
        PORT, ("tf.sequence_mask(lengths, tf.shape(obs)[1])", "tf.sequence_mask(lengths)")
    )
    subject = subject_in(tmp_path, model, model, OF_RAY_1)
    (export,) = export_all([subject], prover, "rlmodule", tmp_path / "out")
    proof = export.delivery.proof
    assert proof.verdict == "equivalent", proof.reason
    assert ("rlmodule", "over-padded") in {(c.framework, c.case) for c in proof.runs[0].evidence}
