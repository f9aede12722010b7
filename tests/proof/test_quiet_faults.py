"""Faults in a port that leave its outputs on ordinary random inputs exactly as they were."""

from dataclasses import replace

import pytest

from tests.proof.models import ORIGINAL, PORT, QUICK, SCENARIO, edited, subject_in

SHORT = replace(QUICK, long=False)
MIXED = "gate * signal"
NOISY = (MIXED, f"{MIXED} + tf.random.normal(tf.shape(gate))")
CLIPPED = "kernel_constraint=lambda kernel: tf.clip_by_norm(kernel, 3.0)"
GATE = 'layers.Dense(7, "sigmoid", name="first")'
IN_A_GLOBAL = ("\n\nclass Agent", '\nGATE = tf.keras.layers.Dense(7, "sigmoid")\n\nclass Agent')
VIEW = 'self.view_requirements["state_in_0"] = ViewRequirement("state_out_1", shift=-1)'
VIEW_IMPORT = "from ray.rllib.policy.view_requirement import ViewRequirement"

# The changes to the original, those to the port, and what the reason must say.
FAULTS = {
    "one initializer object for two layers": (
        [],
        [
            ("layers = ", "START = tf.keras.initializers.GlorotUniform()\nlayers = "),
            ("Dense(7,", "Dense(7, kernel_initializer=START, activation="),
        ],
        "starts as a copy",
    ),
    "another constraint": (
        [('name="gate"', f'name="gate", {CLIPPED}')],
        [('name="first"', 'name="first", kernel_constraint=tf.keras.constraints.MaxNorm(3)')],
        "constrained",
    ),
    "noise drawn only once": (
        [NOISY],
        [(MIXED, f"{MIXED} + tf.random.normal([7])")],
        "between calls",
    ),
    "one draw for the whole batch": (
        [NOISY],
        [(MIXED, f"layers.Lambda(lambda x: x + tf.random.normal([7]))({MIXED})")],
        "between sequences",
    ),
    "a threshold that includes zero": (
        [('input_dict["obs"]', 'tf.cast(input_dict["obs"] > 0, tf.float32)')],
        [("[inputs,", "[tf.cast(inputs >= 0, tf.float32),")],
        "bounds",
    ),
    "a layer cached for all policies": (
        [],
        [
            (GATE, "gate_layer()"),
            (
                "layers = ",
                f"import functools\ngate_layer = functools.cache(lambda: {GATE})\nlayers = ",
            ),
        ],
        "now share",
    ),
    "a global layer made per policy": (
        [IN_A_GLOBAL, ('tf.layers.dense(obs, 7, tf.sigmoid, name="gate")', "GATE(obs)")],
        [],
        "no longer share",
    ),
    "a layer that two attributes hold": (
        [],
        [("        lstm = ", "        self.lstm = lstm = ")],
        "lists it twice",
    ),
    "a view of the wrong state": (
        [],
        [("lengths = ", f"{VIEW_IMPORT}; {VIEW}\n        lengths = ")],
        "state_out_1",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault(prover, tmp_path, name):
    in_original, in_port, clue = FAULTS[name]
    subject = subject_in(tmp_path, edited(ORIGINAL, *in_original), edited(PORT, *in_port))
    proof = prover.prove(subject, SHORT)
    assert proof.verdict == "different", proof.reason
    assert clue in proof.reason


def test_the_same_idioms_ported_faithfully(prover, tmp_path):
    original = edited(
        ORIGINAL,
        IN_A_GLOBAL,
        NOISY,
        ('tf.layers.dense(obs, 7, tf.sigmoid, name="gate")', "GATE(obs)"),
        ('name="signal"', f'name="signal", {CLIPPED}'),
    )
    original += "\n    def central_value(self, team):\n        return tf.reduce_sum(team)\n"
    changes = IN_A_GLOBAL, NOISY, (GATE, "GATE"), ('name="second"', f'name="second", {CLIPPED}')
    subject = subject_in(tmp_path, original, edited(PORT, *changes))
    proof = prover.prove(subject, replace(SHORT, frameworks=("tf2", "tf")))
    assert proof.verdict == "equivalent", proof.reason
    assert "Methods that RLlib never calls: central_value." in proof.not_checked


def test_a_mask_of_floats_does_not_drown_the_logits(prover, tmp_path):
    original = edited(ORIGINAL, ('name="pi")', 'name="pi") - 1e9 * (1 - obs[:, :3])'))
    port = edited(PORT, ("return logits", "return logits - 1e9 * (1 - inputs[..., :3])"))
    scenario = edited(SCENARIO, ("Box(-1,", "Box(0,"))
    proof = prover.prove(
        subject_in(tmp_path, original, port, scenario), replace(SHORT, training=False)
    )
    assert proof.verdict == "equivalent", proof.reason
    assert not proof.warnings
