"""A port is held to what RLlib really gives it, and to the configs that it claims to serve."""

from dataclasses import replace

import pytest

from tests.proof.models import ORIGINAL, PORT, QUICK, SCENARIO, edited, subject_in

SHORT = replace(QUICK, long=False)
LOSS = """
    def custom_loss(self, policy_loss, batch):
        extra = tf.reduce_mean(tf.cast(batch["{}"], tf.float32))
        return tf.nest.map_structure(lambda loss: loss + extra, policy_loss)
"""
VIEW = "from ray.rllib.policy.view_requirement import ViewRequirement\n"


def asking_for(column, view):
    line = f'self.view_requirements["{column}"] = ViewRequirement({view})'
    return VIEW + edited(PORT, ("        lengths =", f"        {line}\n        lengths ="))


@pytest.mark.parametrize(
    ("old", "new", "port", "verdict"),
    [
        ("advantages", "advantages", PORT, "equivalent"),
        ("dones", "dones", PORT, "different"),
        ("dones", "terminateds", PORT, "equivalent"),
        ("new_obs", "new_obs", PORT, "different"),  # There at first, but never fed.
        ("new_obs", "new_obs", asking_for("new_obs", '"obs", shift=1'), "equivalent"),
    ],
    ids=["fed", "gone", "renamed", "unfed", "asked for"],
)
def test_custom_loss_gets_only_todays_columns(prover, tmp_path, old, new, port, verdict):
    subject = subject_in(tmp_path, ORIGINAL + LOSS.format(old), port + LOSS.format(new))
    proof = prover.prove(subject, replace(SHORT, frameworks=("tf",)))
    assert proof.verdict == verdict, proof.reason
    assert (f"KeyError: '{new}'" in proof.reason) == (verdict == "different")


@pytest.mark.parametrize("asks", [False, True])
def test_an_input_that_is_read_but_not_asked_for(prover, tmp_path, asks):
    port = asking_for("prev_actions", '"actions", shift=-1') if asks else PORT
    port += (
        "\n    def forward(self, batch, *rest):\n"
        '        self.unused = batch["prev_actions"]\n'
        "        return super().forward(batch, *rest)\n"
    )
    proof = prover.prove(subject_in(tmp_path, port=port), replace(SHORT, training=False))
    assert proof.verdict == "equivalent", proof.reason
    assert any("reads `prev_actions`" in text for text in proof.warnings) != asks


def test_a_port_may_refuse_the_configs_that_its_project_never_sets(prover, tmp_path):
    start, end = ORIGINAL.index("        self.state_init"), ORIGINAL.index("        return")
    original = ORIGINAL[:start] + "        features = gate * signal\n" + ORIGINAL[end:]
    refusal = (
        'if not model_config["vf_share_layers"] or model_config["lstm_use_prev_action"]:\n'
        '            raise ValueError("needs vf_share_layers, and no lstm_use_prev_action")\n'
    )
    state = PORT[PORT.index("    def get_initial_state") : PORT.index("    def value_function")]
    port = "from bases import Stateful\n" + edited(
        PORT,
        ('name="actor"', 'name="actor", kernel_initializer=normc_initializer(0.01)'),
        ("        obs = ", f"        {refusal}        obs = "),
        ("Agent(Rec", "Agent(Stateful, Rec"),
        (state, ""),
    )
    (tmp_path / "new").mkdir()
    (tmp_path / "new/bases.py").write_text(f"import numpy as np\nclass Stateful:\n{state}")
    scenario = edited(SCENARIO, ("state_shape = [6, 6]", "use_lstm = true, lstm_cell_size = 6"))
    settings = replace(SHORT, variations=True)
    proof = prover.prove(subject_in(tmp_path, original, port, scenario), settings)
    assert (proof.verdict, len(proof.runs)) == ("equivalent", 1), proof.reason
    assert sum("serves no such config" in text for text in proof.not_checked) == 3

    scenario = edited(scenario, ("vf_share_layers = true", "vf_share_layers = false"))
    proof = prover.prove(subject_in(tmp_path, original, port, scenario), SHORT)
    assert (proof.verdict, "needs vf_share_layers" in proof.reason) == ("unproven", True)
