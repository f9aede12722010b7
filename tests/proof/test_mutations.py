"""Faults planted in migrated golden models, and in their weights, are all `different`."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from rnn_migrate.proof.records.recording import load_recordings
from rnn_migrate.proof.records.subjects import find_port
from rnn_migrate.weights.pairing import Pairing
from tests.proof.cases import GOLDEN


class Fault(NamedTuple):
    case: str
    pattern: str
    replacement: str
    clue: str = ""  # what the reason or the likely cause must mention
    file: str = "model.py"


LSTM, BOARD, GATED = "lstm_prev_action", "slim_conv_masked", "across_files"
MASK = r"mask=tf\.sequence_mask\(seq_lens, tf\.shape\(steps\)\[1\]\)"
IN_CODE = {
    "state taken swapped": Fault(LSTM, r"reversed\(state_in\)", "state_in", "another order"),
    "state returned swapped": Fault(
        LSTM, r"state_out = \[c, h\]", "state_out = [h, c]", "another order"
    ),
    "padding not zeroed": Fault(LSTM, "for_mask=True", "for_mask=False", "zero_output_for_mask"),
    "no mask": Fault(LSTM, MASK, "mask=None", "gets no mask"),
    "mask one step short": Fault(LSTM, r"sequence_mask\(seq_lens", "sequence_mask(seq_lens - 1"),
    "mask without a length": Fault(LSTM, MASK, "mask=tf.sequence_mask(seq_lens)", "over-padded"),
    "incoming state ignored": Fault(LSTM, r"\*reversed\(state_in\)", "0 * s for s in state_in"),
    "state not advanced": Fault(
        LSTM, r"state_out = \[c, h\]", "state_out = [state_in[0] * 1, h]", "state_out_0"
    ),
    "wrong initial state": Fault(LSTM, r"np\.zeros\(units", "np.ones(units", "state_init"),
    "wrong activation": Fault(LSTM, r"tf\.nn\.tanh", "tf.nn.relu"),
    "previous reward dropped": Fault(LSTM, r"dims\(prev_rewards", "dims(0 * prev_rewards"),
    "inputs joined in another order": Fault(
        LSTM, "last_action, last_reward", "last_reward, last_action"
    ),
    "wrong initializer": Fault(
        LSTM, r"normc_initializer\(0\.01\)", "normc_initializer(1.0)", "initializer"
    ),
    "forget gate starts at zero": Fault(
        LSTM, "return_state=True", "return_state=True, unit_forget_bias=False", "initial"
    ),
    "gradient stopped": Fault(
        LSTM, r'function"\)\(features\)', 'function")(tf.stop_gradient(features))', "stop_gradient"
    ),
    "weight frozen": Fault(
        "stacked_cells",
        'initializer="zeros"',
        'initializer="zeros", trainable=False',
        "not trainable",
    ),
    "bias left out": Fault(LSTM, 'name="pi"', 'name="pi", use_bias=False', "no partner"),
    "weights hidden from RLlib": Fault(
        LSTM, r"self\.rnn_model = (tf[^=]+\]\))", r"self.rnn_model = (\1).__call__", "variables"
    ),
    "softmax on the logits": Fault(
        LSTM, r"dimension\(logits", "dimension(tf.nn.softmax(logits)", "Every layer"
    ),
    "today's Keras default": Fault(
        "early_modelv2", "hard_sigmoid", "sigmoid", "recurrent_activation"
    ),
    "GRU resets after": Fault(
        "ignored_value_function",
        r"bias_initializer=.*\s+reset_after=False",
        "reset_after=True",
        "no partner",
    ),
    "critic's activation lost": Fault("own_value_function", r"tf\.nn\.relu", "None", "values"),
    "slim's relu lost": Fault(BOARD, r"activation=tf\.nn\.relu", "activation=None"),
    "flattened channels first": Fault(BOARD, r"Flatten\(\)", 'Flatten("channels_first")'),
    "mask clipped elsewhere": Fault(BOARD, r"-30\.0", "-1e9", "bounds"),
    "log-std follows the mean": Fault("stacked_cells", r"tf\.zeros_like\(mean\)", "mean"),
    "value sharing ignores the config": Fault(
        "in_place_habits", r'model_config\["vf_share_layers"\]', "False", "vf_share_layers = true"
    ),
    "critic reads the observation": Fault(
        "use_lstm_separate_value", r"(?<=_build_network\()features", "obs", "no partner"
    ),
    "batch norm's epsilon": Fault(
        GATED, r"(?<=UpdatingBatchNormalization)\(\)", "(epsilon=1e-5)", "epsilon", "parts.py"
    ),
    "batch norm's momentum": Fault(
        GATED, r"(?<=UpdatingBatchNormalization)\(\)", "(momentum=0.999)", "momentum", "parts.py"
    ),
    "never in training mode": Fault(
        GATED, "training=training", "training=False", "is_training", "parts.py"
    ),
    "updates lost under tf": Fault(
        GATED,
        r"UpdatingBatchNormalization\(\)",
        "tf.keras.layers.BatchNormalization()",
        "updated",
        "parts.py",
    ),
    "keep probability as rate": Fault("tf_layers", r"Dropout\(0\.25", "Dropout(0.75", "dropout"),
    "forget bias missing in a cell": Fault("cell_zoo", r" \+ self\.forget_bias", ""),
    "weights no longer shared": Fault(
        "variable_reuse", r"(?m)owner\.add_weight = \w+$", "pass", "no partner"
    ),
    "custom loss dropped": Fault("loss_hooks", r"def custom_loss", "def unused", "custom_loss"),
    "metric changed": Fault(
        "loss_hooks", r"tf\.abs\(self\.last_layer\)", "self.last_layer", "metric"
    ),
    "py_func never runs": Fault("loss_hooks", r"after\(\[watched\]", "after([]", "py_func"),
    "py_func's arguments": Fault(
        "loss_hooks", r"\[steps, state_out\]", "[steps, state_in]", "py_func"
    ),
}


def with_pieces(change):
    return lambda links: [replace(link, pieces=tuple(change(link.pieces))) for link in links]


def swap_sources(first, second):
    def swap(links):
        a, b = (next(link for link in links if name in link.new) for name in (first, second))
        swapped = {a: replace(a, pieces=b.pieces), b: replace(b, pieces=a.pieces)}
        return [swapped.get(link, link) for link in links]

    return swap


IN_WEIGHTS = {
    "LSTM gates left in TF1's order": (
        LSTM,
        with_pieces(lambda ps: sorted(ps, key=lambda p: p.columns or ())),
        "gates are swapped",
    ),
    "forget bias not added": (
        LSTM,
        with_pieces(lambda ps: [replace(p, offset=0) for p in ps]),
        "forget bias is missing",
    ),
    "forget bias added twice": (
        LSTM,
        with_pieces(lambda ps: [replace(p, offset=2 * p.offset) for p in ps]),
        "twice",
    ),
    "forget bias taken as 1": (
        "own_value_function",
        with_pieces(lambda ps: [replace(p, offset=p.offset and 1.0) for p in ps]),
        "",
    ),
    "GRU gates left in TF1's order": (
        "ignored_value_function",
        with_pieces(lambda ps: [*ps[1::-1], *ps[2:]]),
        "",
    ),
    "gamma and beta swapped": (GATED, swap_sources("gamma", "beta"), ""),
    "actor's and critic's layers swapped": (
        "separate_value",
        swap_sources("fc0/kernel", "value_function/fc0/kernel"),
        "",
    ),
}


def assert_caught(prover, case, new, folder, clue):
    """Some class of the case is different from its recording on real old Ray."""
    for recording in load_recordings(GOLDEN / case / "recording.zip", folder):
        proof = prover.replay(recording, find_port(new, recording.name, Path(recording.path)))
        if proof.verdict != "equivalent":
            assert proof.verdict == "different", proof.reason
            divergence = proof.runs[-1].divergence
            assert clue in f"{proof.reason} {divergence and divergence.cause}"
            return
    pytest.fail("the fault went unnoticed")


@pytest.mark.parametrize("name", IN_CODE)
def test_fault_in_the_code(prover, tmp_path, name):
    fault = IN_CODE[name]
    new = shutil.copytree(GOLDEN / fault.case / "after", tmp_path / "new")
    text, count = re.subn(fault.pattern, fault.replacement, (new / fault.file).read_text())
    assert count, f"{fault.case} no longer holds {fault.pattern}"
    (new / fault.file).write_text(text)
    assert_caught(prover, fault.case, new, tmp_path, fault.clue)


@pytest.mark.parametrize("name", IN_WEIGHTS)
def test_fault_in_the_weights(prover, tmp_path, monkeypatch, name):
    case, spoil, clue = IN_WEIGHTS[name]
    links = Pairing.links
    monkeypatch.setattr(Pairing, "links", lambda pairing: spoil(links(pairing)))
    assert_caught(prover, case, GOLDEN / case / "after", tmp_path, clue)
