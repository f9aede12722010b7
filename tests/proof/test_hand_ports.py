"""Ports written by hand: other names, other orders, and verdicts that are hard to earn."""

from dataclasses import replace

import pytest

from rnn_migrate.errors import MigrateError
from tests.proof.models import ORIGINAL, PORT, QUICK, SCENARIO, edited, line_of, subject_in

BOTH = replace(QUICK, frameworks=("tf2", "tf"), long=False)
GATE = '        gate = layers.Dense(7, "sigmoid", name="first")(obs)\n'
SIGNAL = '        signal = layers.Dense(7, "tanh", name="second")(obs)\n'
TAKES_H_FIRST = ("lengths, c_in, h_in]", "lengths, h_in, c_in]")
RETURNS_H_FIRST = ("values, c, h]", "values, h, c]")


def test_other_layer_names(prover, tmp_path):
    proof = prover.prove(subject_in(tmp_path))
    assert proof.verdict == "equivalent", proof.reason
    (run,) = proof.runs
    assert {check.framework for check in run.checks} == {"tf", "tf2"}
    assert {"long", "step by step", "over-padded", "length 1", "batch 1"} < set(run.batches)
    assert len(run.timeline.errors[0]) == 1000
    assert 0 < proof.largest_error < 1e-5


def test_state_kept_as_h_c_is_equivalent_and_reported(prover, tmp_path):
    port = edited(PORT, TAKES_H_FIRST, RETURNS_H_FIRST)
    proof = prover.prove(subject_in(tmp_path, port=port), QUICK)
    assert (proof.verdict, proof.runs[0].state_order) == ("equivalent", [1, 0])
    assert "another order" in proof.warnings[0]


@pytest.mark.parametrize("change", [TAKES_H_FIRST, RETURNS_H_FIRST])
def test_state_swapped_on_one_side_is_different(prover, tmp_path, change):
    proof = prover.prove(subject_in(tmp_path, port=edited(PORT, change)), QUICK)
    assert proof.verdict == "different"
    assert "another order" in proof.runs[0].divergence.cause


def test_alike_layers_in_another_order_are_paired_by_agreement(prover, tmp_path):
    port = edited(PORT, (GATE + SIGNAL, SIGNAL + GATE))
    proof = prover.prove(subject_in(tmp_path, port=port), QUICK)
    assert proof.verdict == "equivalent", proof.reason
    sources = {link.new: link.source_names[0] for link in proof.runs[0].links}
    assert sources["first/kernel"].endswith("/gate/kernel")


def test_too_many_alike_layers_need_a_mapping(prover, tmp_path):
    loop = "for n in {}:\n            obs = {}\n        gate ="
    old_loop = loop.format("range(5)", "tf.layers.dense(obs, 5, tf.tanh, name='fc%d' % n)")
    original = edited(ORIGINAL, ("gate =", old_loop))
    stack = (
        '        stack = [layers.Dense(5, "tanh", name=f"step{n}") for n in range(5)]\n'
        "        for layer in reversed(stack):\n"
        "            layer(obs)\n"
        "        deep = obs\n"
        "        for layer in stack:\n"
        "            deep = layer(deep)\n"
    )
    port = edited(PORT, (GATE + SIGNAL, stack + (GATE + SIGNAL).replace("(obs)", "(deep)")))
    proof = prover.prove(subject_in(tmp_path, original, port), QUICK)
    assert proof.verdict == "unproven"
    assert "weights = {" in proof.reason

    mapping = ", ".join(f'fc{n} = "step{n}"' for n in range(5))
    scenario = f"{SCENARIO}weights = {{ {mapping} }}\n"
    assert (
        prover.prove(subject_in(tmp_path, original, port, scenario), QUICK).verdict == "equivalent"
    )


def test_a_mapping_that_names_no_layer_is_refused(prover, tmp_path):
    subject = subject_in(tmp_path, scenario=SCENARIO + 'weights = { gait = "first" }\n')
    with pytest.raises(MigrateError, match=r"'gait' must name one layer.*gate/kernel"):
        prover.prove(subject, QUICK)


def test_different_names_the_step_the_layer_and_both_lines(prover, tmp_path):
    proof = prover.prove(subject_in(tmp_path, port=edited(PORT, ('"tanh"', '"relu"'))), QUICK)
    found = proof.runs[0].divergence
    assert (proof.verdict, found.output, found.step, found.layer) == (
        "different",
        "logits",
        0,
        "second",
    )
    assert found.old_line.line == line_of(ORIGINAL, 'name="signal"')
    assert found.new_line.line == line_of(PORT, 'name="second"')
    assert "relu" in found.new_line.text


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (("tf.reshape(self.values, [-1])", "tf.reshape(self.values, [-1, 1])"), "its shape is"),
        (("return logits, state", "return tf.cast(logits, tf.float64), state"), "its dtype is"),
        (("return logits, state", "return logits / 0, state"), "not finite on one side"),
        (("return logits, state", "return logits, state[:1]"), "the port lacks it"),
        (("def value_function", "def critic"), "the port lacks it"),
        (('name="actor"', 'name="actor", use_bias=False'), "no partner"),
    ],
)
def test_nothing_passes_by_default(prover, tmp_path, change, reason):
    proof = prover.prove(subject_in(tmp_path, port=edited(PORT, change)), QUICK)
    assert proof.verdict == "different"
    assert reason in proof.reason


@pytest.mark.parametrize(
    ("wrap", "weakness"), [("0 * {}", "constant"), ("tf.sign({})", "saturated")]
)
def test_outputs_that_cannot_tell_are_unproven(prover, tmp_path, wrap, weakness):
    old, new = 'tf.layers.dense(features, num_outputs, name="pi")', "return logits"
    original = edited(ORIGINAL, (old, wrap.format(old)))
    port = edited(PORT, (new, "return " + wrap.format("logits")))
    proof = prover.prove(subject_in(tmp_path, original, port), QUICK)
    assert proof.verdict == "unproven"
    assert "too weak to tell" in proof.reason
    assert weakness in proof.reason


@pytest.mark.parametrize(("rate", "verdict"), [(0.25, "equivalent"), (0.75, "different")])
def test_dropout_is_compared_and_the_report_says_how_far(prover, tmp_path, rate, verdict):
    original = edited(ORIGINAL, ("gate * signal", "tf.nn.dropout(gate * signal, 0.75)"))
    port = edited(PORT, ("gate * signal", f"tf.nn.dropout(gate * signal, {rate})"))
    proof = prover.prove(subject_in(tmp_path, original, port), QUICK)
    assert proof.verdict == verdict, proof.reason
    assert any("Random draws" in text for text in proof.not_checked)


def test_lines_that_no_scenario_ran_are_shown(prover, tmp_path):
    branch = 'if options.get("halve"):\n            obs = obs / 2\n        gate ='
    proof = prover.prove(subject_in(tmp_path, edited(ORIGINAL, ("gate =", branch))), QUICK)
    assert [line.text for line in proof.unrun_lines] == ["obs = obs / 2"]


RUN_BY_TENSORFLOW = """

class Halving(tf.nn.rnn_cell.LSTMCell):
    def call(self, inputs, state):
        if UNITS > 100:
            inputs = inputs * 3
        halved = inputs / 2
        return super().call(halved, state)


def note(values):
    return values
"""


@pytest.mark.parametrize("release", [None, "0.7.7"], ids=["embedded", "real"])
def test_cells_and_callbacks_count_as_run(prover, real_prover, tmp_path, release):
    noted = "gate * signal + 0 * tf.reduce_sum(tf.py_func(note, [obs], tf.float32))"
    changes = ("tf.nn.rnn_cell.LSTMCell", "Halving"), ("gate * signal", noted)
    subject = subject_in(tmp_path, edited(ORIGINAL, *changes) + RUN_BY_TENSORFLOW)
    runner = real_prover(release) if release else prover
    recording = runner.record(subject, replace(QUICK, long=False, training=False))
    assert recording.problem is None
    assert [line.text for line in recording.unrun_lines] == ["inputs = inputs * 3"]


@pytest.mark.parametrize(("momentum", "verdict"), [(0.9, "equivalent"), (1.0, "different")])
def test_batch_norm_updates_that_race_need_only_run(prover, tmp_path, momentum, verdict):
    norm = (
        "norm = lambda x: tf.layers.batch_normalization(\n"
        "            x, -1, 0.9, training=input_dict['is_training'], name='n', reuse=tf.AUTO_REUSE)"
    )
    twice = ("gate * signal", "norm(gate) * norm(signal)")
    original = edited(ORIGINAL, ("gate =", f"{norm}\n        gate ="), twice)
    port = edited(
        PORT,
        ("lstm =", f"norm = layers.BatchNormalization(-1, {momentum})\n        lstm ="),
        twice,
        ("*state])", "*state], training=self.training)"),
    )
    port += (
        "\n    def __call__(self, batch, *rest):\n"
        "        self.training = batch.is_training\n"
        "        return super().__call__(batch, *rest)\n"
    )
    proof = prover.prove(subject_in(tmp_path, original, port), replace(QUICK, long=False))
    assert proof.verdict == verdict, proof.reason
    assert ("updated at all" in proof.reason) == (verdict == "different")
    assert any("no fixed order" in text for text in proof.not_checked)


def test_a_class_that_was_not_migrated_is_unproven(prover, tmp_path):
    proof = prover.prove(subject_in(tmp_path, port=ORIGINAL))
    assert (proof.verdict, proof.reason) == ("unproven", "the class has not been migrated")


def test_under_pg_a_critic_that_the_original_cannot_build_is_set_aside(prover, tmp_path):
    original = edited(ORIGINAL, ('name="pi"), features', 'name="pi"), None'))
    subject = subject_in(tmp_path, original, scenario=SCENARIO + 'algorithm = "PG"\n')
    proof = prover.prove(subject, QUICK)
    assert proof.verdict == "equivalent", proof.reason
    assert any("no critic" in text for text in proof.not_checked)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("7, tf.tanh", "7, tf.nn.relu6"), ('"tanh"', '"relu"')),
        (("LSTMCell(UNITS)", "LSTMCell(UNITS, cell_clip=8.0)"), None),
        (('name="pi")', 'name="pi", activation=lambda x: tf.clip_by_value(x, -30, 30))'), None),
    ],
    ids=["relu6", "cell_clip", "logits"],
)
def test_a_lost_clip_shows_on_large_values(prover, tmp_path, old, new):
    port = edited(PORT, new) if new else PORT
    proof = prover.prove(subject_in(tmp_path, edited(ORIGINAL, old), port), QUICK)
    assert proof.verdict == "different"
    assert "look for a clip" in proof.runs[0].divergence.cause


def test_bytes_reach_the_port_as_bytes(prover, tmp_path):
    scenario = edited(SCENARIO, ("Box(-1, 1, (5,))", "Box(0, 255, (5,), dtype=uint8)"))
    original = edited(ORIGINAL, ('input_dict["obs"]', '(input_dict["obs"] - 128) / 128'))
    proofs = []
    for centred in ("tf.cast(inputs, tf.float32) - 128", "tf.cast(inputs - 128, tf.float32)"):
        port = edited(PORT, ("[inputs, seq_lens", f"[({centred}) / 128, seq_lens"))
        proofs.append(prover.prove(subject_in(tmp_path, original, port, scenario), BOTH))
    assert [proof.verdict for proof in proofs] == ["equivalent", "different"], proofs[0].reason
    assert "arrive as uint8" in proofs[1].runs[0].divergence.cause


def test_a_view_of_the_wrong_step_is_different(prover, tmp_path):
    view = 'self.view_requirements["prev_actions"] = ViewRequirement("actions", shift=0)'
    port = "from ray.rllib.policy.view_requirement import ViewRequirement\n" + edited(
        PORT, ("        lengths =", f"        {view}\n        lengths =")
    )
    proof = prover.prove(subject_in(tmp_path, port=port), QUICK)
    assert proof.verdict == "different"
    assert "actions at shift 0" in proof.reason


def test_a_layer_that_is_built_in_its_first_call(prover, tmp_path):
    port = edited(
        PORT,
        ("values = layers.Dense(1,", "values, self.critic = features, layers.Dense(1,"),
        ('name="critic")(features)', 'name="critic")'),
        ("tf.reshape(self.values,", "tf.reshape(self.critic(self.values),"),
    )
    proof = prover.prove(subject_in(tmp_path, port=port), BOTH)
    assert proof.verdict == "equivalent", proof.reason


def test_layers_that_are_numbered_from_another_start(prover, tmp_path):
    original = edited(ORIGINAL, ('"gate"', '"fc1"'), ('"signal"', '"fc2"'))
    port = edited(PORT, ('"first"', '"fc0"'), ('"second"', '"fc1"'))
    proof = prover.prove(subject_in(tmp_path, original, port), QUICK)
    assert proof.verdict == "equivalent", proof.reason


def test_a_port_of_the_stacked_lstm_that_serves_one_config(prover, tmp_path):
    start, end = ORIGINAL.index("        self.state_init"), ORIGINAL.index("        return")
    original = ORIGINAL[:start] + "        features = gate * signal\n" + ORIGINAL[end:]
    port = edited(
        PORT, ('name="actor"', 'name="actor", kernel_initializer=normc_initializer(0.01)')
    )
    scenario = edited(SCENARIO, ("state_shape = [6, 6]", "use_lstm = true, lstm_cell_size = 6"))
    settings = replace(QUICK, variations=True)
    proof = prover.prove(subject_in(tmp_path, original, port, scenario), settings)
    assert [run.verdict for run in proof.runs] == ["equivalent", "different"], proof.reason
    assert "branches = false" in proof.warnings[-1]

    subject = subject_in(tmp_path, original, port, scenario + "branches = false\n")
    proof = prover.prove(subject, settings)
    assert proof.verdict == "equivalent"
    assert "Other configs than that of scenario 1." in proof.not_checked


def test_an_error_at_run_time_gives_its_cause_and_line(prover, tmp_path):
    original = edited(ORIGINAL, ("(outputs, [-1, UNITS])", "(outputs, [5, UNITS])"))
    reason = prover.prove(subject_in(tmp_path, original), QUICK).reason
    assert "InvalidArgumentError: Input to reshape is a tensor with 144 values" in reason
    assert reason.endswith(f"(model.py:{line_of(original, '[5, UNITS]')})")


@pytest.mark.parametrize(
    ("layer", "verdict"), [("GATE", "equivalent"), ("make_gate()", "different")]
)
def test_weights_that_policies_shared_must_stay_shared(prover, tmp_path, layer, verdict):
    scope = 'with tf.variable_scope(tf.VariableScope(tf.AUTO_REUSE, "team"), reuse=tf.AUTO_REUSE):'
    original = edited(ORIGINAL, ("gate =", f"{scope}\n            gate ="))
    gate = 'layers.Dense(7, "sigmoid", name="first")'
    port = edited(PORT, (gate, layer)) + f"make_gate = lambda: {gate}\nGATE = make_gate()\n"
    proof = prover.prove(subject_in(tmp_path, original, port), replace(QUICK, long=False))
    assert proof.verdict == verdict, proof.reason
    assert ("no longer share" in proof.reason) == (verdict == "different")


def test_where_no_layer_is_to_blame_the_method_is(prover, tmp_path):
    port = edited(PORT, ("np.zeros(6", "np.ones(6"))
    proof = prover.prove(subject_in(tmp_path, port=port), replace(QUICK, long=False))
    assert proof.runs[0].divergence.new_line.text == "def get_initial_state(self):"
