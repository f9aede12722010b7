"""Each layer and operation, exported and run beside the Keras model that it came from."""

import os
import types

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
import torch
from ray.rllib.models import MODEL_DEFAULTS
from ray.rllib.models.preprocessors import get_preprocessor
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension

from rnn_migrate.export.job import make_side, write
from rnn_migrate.export.values import Untranslatable
from rnn_migrate.rules.emitted import cells, control, effects, names, recurrence, tensors

L = tf.keras.layers
SEQ_LENS, STEPS, UNITS = np.array([4, 1, 3], np.int32), 5, 4


def port_of(body, shape=(6,), critic=None):
    """A model around `body(x, given)`, which returns features, and may set `given.state`."""

    class Net(RecurrentNetwork):
        def __init__(self, obs_space, action_space, num_outputs, model_config, name):
            super().__init__(obs_space, action_space, num_outputs, model_config, name)
            inputs = tf.keras.Input((None, int(np.prod(shape))))
            lengths = tf.keras.Input((), dtype=tf.int32)
            training = tf.keras.Input(batch_shape=(), dtype=tf.bool)
            state = [tf.keras.Input((UNITS,)) for _ in range(2)]
            given = types.SimpleNamespace(
                lengths=lengths,
                training=training,
                state=list(state),
                timed=lambda x: add_time_dimension(x, seq_lens=lengths),
                mask=tf.sequence_mask(lengths, tf.shape(inputs)[1]),
            )
            features = L.Flatten()(body(tf.reshape(inputs, [-1, *shape]), given))
            own = critic and L.Flatten()(critic(tf.reshape(inputs, [-1, *shape]), given))
            value = L.Dense(1, name="value_function")(own if critic else features)
            heads = [L.Dense(3, name="pi")(features), value]
            outputs = heads + [tf.identity(part) for part in given.state]
            self.net = tf.keras.Model([inputs, lengths, training, *state], outputs)

        def forward(self, input_dict, state, seq_lens):
            self.flag = tf.convert_to_tensor(input_dict["is_training"])
            return super().forward(input_dict, state, seq_lens)

        def forward_rnn(self, inputs, state, seq_lens):
            logits, self.values, *state = self.net([inputs, seq_lens, self.flag, *state])
            return logits, state

        def get_initial_state(self):
            return [np.zeros(UNITS, np.float32), np.full(UNITS, 0.5, np.float32)]

        def value_function(self):
            return tf.reshape(self.values, [-1])

    spaces = gymnasium.spaces.Box(-1, 1, shape), gymnasium.spaces.Discrete(3)
    return types.SimpleNamespace(
        model=Net(*spaces, 3, dict(MODEL_DEFAULTS), "net"),
        observation_space=spaces[0],
        setup={"is_modelv2": False},
        preprocess=get_preprocessor(spaces[0])(spaces[0]).transform,
    )


def order(folder, target="torch"):
    return dict(target=target, folder=str(folder), module="exported", name="Net", policy="policy")  # noqa: C408


def randomise(model):
    rng = np.random.default_rng(0)
    for variable in model.variables():
        value = rng.normal(0, 0.4, variable.shape)
        variable.assign(np.abs(value) + 0.5 if "variance" in variable.name else value)


def batch_for(model):
    rng, rows = np.random.default_rng(1), len(SEQ_LENS) * STEPS
    return {
        "obs": rng.uniform(-1, 1, (rows, *model.obs_space.shape)).astype(np.float32),
        "prev_actions": np.zeros(rows, np.int64),
        "prev_rewards": np.zeros(rows, np.float32),
        "seq_lens": SEQ_LENS,
        **{f"state_in_{i}": rng.normal(size=(3, UNITS)).astype(np.float32) for i in range(2)},
    }


def keras_answers(model, batch, training=False):
    state = [tf.constant(batch[f"state_in_{i}"]) for i in range(2)]
    inputs = {"obs": tf.constant(batch["obs"]), "is_training": training}
    logits, state = model(inputs, state, tf.constant(SEQ_LENS))
    states = {f"state_out_{i}": part for i, part in enumerate(state)}
    return {"logits": logits, "values": model.value_function(), **states}


def assert_same(got, wanted):
    assert set(got) == set(wanted)
    for key in wanted:
        np.testing.assert_allclose(got[key], np.asarray(wanted[key]), 1e-5, 1e-5, strict=True)


def recurrent(make, states=2, masked=True, **options):
    def body(x, given):
        layer = make(return_sequences=True, return_state=True, **options)
        mask = given.mask if masked else None
        outputs, *given.state[:states] = layer(
            given.timed(x), mask=mask, initial_state=given.state[:states]
        )
        return tf.reshape(outputs, [-1, UNITS])

    return body


def stock(kind, states=2, **options):
    return recurrent(lambda **rest: kind(UNITS, **rest), states, **options)


def cell(make, states=2):
    return recurrent(lambda **rest: L.RNN(make(), **rest), states, zero_output_for_mask=True)


def bidirectional(x, given):
    def gru():
        return recurrence.Recurrence(L.GRU(2, return_sequences=True, return_state=True))

    outputs, _ = recurrence.run_bidirectional_rnn(gru(), gru(), given.timed(x), given.lengths)
    return tf.reshape(tf.concat(outputs, 2), [-1, 4])


def scanned(x, given):
    def step(h, row, gain):
        return tf.tanh(L.Dense(UNITS)(tf.concat([h, row], 1))) * gain

    steps = tf.transpose(given.timed(x), [1, 0, 2])
    outputs = control.scan(step, steps, given.state[0], gain=tf.sigmoid(given.state[1]))
    given.state[0] = outputs[-1]
    return tf.reshape(tf.transpose(outputs, [1, 0, 2]), [-1, UNITS])


def looped(x, given):
    """Only as far as the longest sequence, so the last row of the array stays unwritten."""

    def step(time, h, outputs, rows, **_):
        h = tf.tanh(L.Dense(UNITS)(tf.concat([h, tf.gather(rows, time)], 1)))
        return time + 1, h, outputs.write(time, h)

    rows = tf.transpose(tf.reshape(x, [tf.shape(given.lengths)[0], -1, 6]), [1, 0, 2])
    _, given.state[0], outputs = control.while_loop(
        lambda time, h, outputs, last, **_: time < last,
        step,
        [0, given.state[0], control.TensorArray(tf.float32, tf.shape(rows)[0])],
        rows=rows,
        last=tf.reduce_max(given.lengths),
    )
    return tf.reshape(tf.transpose(outputs.stack(), [1, 0, 2]), [-1, UNITS])


def halved_until_small(x, given):
    return control.while_loop(lambda v: tf.reduce_max(v) > 0.2, lambda v: [v / 2], [x])[0]


def sentence(x, given):
    words = tf.cast(tf.abs(x) * 4.9, tf.int32)
    return L.Bidirectional(L.LSTM(3))(L.Embedding(5, 3, mask_zero=True)(words))


def attention(x, given):
    items = tf.reshape(x, [-1, 3, 2])
    scores = tf.nn.softmax(tf.matmul(items, L.Dense(2)(items), transpose_b=True) / 2.0, axis=1)
    return tf.reduce_sum(tf.einsum("bij,bjk->bik", scores, items), 1)


def reused(x, given):
    layer = L.Dense(6, "tanh", name="twice")
    return layer(layer(x))


class Gated(L.Layer):
    def build(self, shape):
        self.gate = self.add_weight("gate", shape[-1:], initializer="ones")

    def call(self, x):
        return x * tf.sigmoid(self.gate)


def moving_average(variable, row):
    with tf.name_scope("AssignMovingAvg"):  # as batch norm calls its own
        variable.assign_sub(0.1 * (variable - row))


class Remembering(L.Layer):
    def __init__(self, update):
        super().__init__()
        self.update = update

    def build(self, shape):
        self.seen = self.add_weight("seen", shape[-1:], trainable=False)

    def call(self, x):
        self.update(self.seen, x[0])
        return x + self.seen


VECTORS = {
    "lstm": stock(L.LSTM, zero_output_for_mask=True),
    "lstm_repeating_its_last_output": stock(L.LSTM),
    "lstm_unmasked_without_bias": stock(L.LSTM, masked=False, use_bias=False),
    "lstm_hard_sigmoid": stock(L.LSTM, recurrent_activation="hard_sigmoid"),
    "lstm_backwards": stock(L.LSTM, go_backwards=True),
    "lstm_own_activation": stock(L.LSTM, activation=tf.nn.leaky_relu),
    "gru": stock(L.GRU, 1, reset_after=False, zero_output_for_mask=True),
    "gru_reset_after": stock(L.GRU, 1),
    "simple_rnn": stock(L.SimpleRNN, 1, activation="relu"),
    "peepholes": cell(lambda: cells.ExtendedLSTMCell(UNITS, True, 0.8, None, UNITS, 0.4)),
    "layer_norm_lstm": cell(lambda: cells.LayerNormLSTMCell(UNITS)),
    "stacked_cells": cell(lambda: [L.GRUCell(UNITS), L.SimpleRNNCell(UNITS)]),
    "bidirectional": bidirectional,
    "scan": scanned,
    "while_loop": looped,
    "while_loop_that_the_data_ends": halved_until_small,
    "map_fn": lambda x, g: control.map_fn(lambda row: tf.cumsum(row) * 2, x, tf.float32),
    "cond": lambda x, g: control.cond(g.training, lambda x: x * 2, lambda x: tf.tanh(x), x=x),
    "sentence": sentence,
    "attention": attention,
    "reused_layer": reused,
    "own_layer": lambda x, g: Gated(name="gated")(x),
    "raw_variable": lambda x, g: tf.matmul(x, names.Weight([6, 2], name="w")(x)),
    "lambda": lambda x, g: L.Lambda(lambda v: tf.nn.l2_normalize(v, -1) - 1 / (2 + v))(x),
    "time_distributed": lambda x, g: tf.reshape(L.TimeDistributed(L.Dense(2))(g.timed(x)), [-1, 2]),
    "batch_apply": lambda x, g: tensors.batch_apply(L.Dense(2), tf.reshape(x, [-1, 2, 3])),
    "normalisers": lambda x, g: L.LayerNormalization(center=False)(
        L.BatchNormalization(scale=False)(L.Dropout(0.5)(x, g.training), g.training)
    ),
    "activations": lambda x, g: tf.concat(
        [L.Dense(2, name)(x) for name in ("elu", "selu", "softplus", "swish", "gelu", "softmax")]
        + [L.LeakyReLU(0.1)(x), L.PReLU()(x), L.ReLU(0.5)(x), L.Activation("hard_sigmoid")(x)],
        1,
    ),
    "slices": lambda x, g: tf.concat(
        [x[:, ::-1], x[:, 1:5:2], x[:, -1, None], tf.slice(x, [0, 2], [-1, 3])], -1
    ),
    "splits": lambda x, g: tf.concat(tf.split(x, [1, 5], 1)[::-1], 1),
    "gathers": lambda x, g: tf.concat(
        [tf.gather(x, [4, 0], axis=1), tf.gather(x, tf.argmax(x, 1)[:, None], batch_dims=1)], 1
    ),
    "masks": lambda x, g: tf.nn.softmax(
        tensors.where_rows(x[:, 0] > 0, x, -x)
        + tf.maximum(tf.math.log(tf.cast(x > -0.5, tf.float32)), tf.float32.min)
    ),
    "one_hot_out_of_range": lambda x, g: tf.one_hot(tf.cast(x[:, 0] * 5, tf.int32), 3),
    "constants": lambda x, g: tf.matmul(x * [1, 2, 3, 4, 5, 6.5], np.eye(6, 20, dtype="f")) ** 2,
    "tiles": lambda x, g: tf.tile(x[:, None], [1, 2, 1]) + tf.ones([tf.shape(x)[0], 2, 6]),
    "precedence": lambda x, g: (x - (x - 1)) / (x * x + 2) * -(x + 3) - (-2.0) ** tf.round(x),
    "along_the_batch": lambda x, g: x - tf.reduce_mean(x, 0, keepdims=True),
}  # fmt: skip


def spread(x):
    return tf.tile(x, [1, 7, 6, 1])


IMAGES = {
    "same_with_stride": lambda x, g: L.Conv2D(3, (4, 2), 2, "same", activation="relu")(x),
    "dilated": lambda x, g: L.Conv2D(2, 3, dilation_rate=2, padding="same", use_bias=False)(x),
    "depthwise": lambda x, g: L.DepthwiseConv2D(3, 2, "same", depth_multiplier=2)(x),
    "separable": lambda x, g: L.SeparableConv2D(3, 2, padding="same")(x),
    "transposed": lambda x, g: L.Conv2DTranspose(2, 3, 2, "same")(x),
    "causal": lambda x, g: L.Conv1D(2, 3, padding="causal")(x[:, 0]),
    "pools": lambda x, g: L.MaxPool2D(2, 2, "same")(x) + L.AveragePooling2D(3, 2, "same")(x),
    "pools_in_1d": lambda x, g: L.MaxPool1D(2)(x[:, 1]),
    "global_pools": lambda x, g: L.GlobalAvgPool2D()(L.Conv2D(2, 1)(x)) * L.GlobalMaxPool2D()(x),
    "only_tiles": lambda x, g: spread(x[:, :1, :1]) * spread(x[:, 1:2, :1])[..., ::-1] + 1,
    "tiles_cut_short": lambda x, g: spread(x[:, :1, :1])[:, :1] + x[:, :1, :1],
    "joined_channels": lambda x, g: tf.concat([L.Conv2D(2, 1)(x), L.Conv2D(1, 1)(x) * [2.0]], -1),
    "padded": lambda x, g: L.BatchNormalization()(L.ZeroPadding2D(((0, 1), (2, 0)))(x)),
}  # fmt: skip


@pytest.mark.parametrize("name", [*VECTORS, *IMAGES])
def test_both_targets_give_the_numbers_that_keras_gives(name, tmp_path):
    port = port_of(VECTORS[name]) if name in VECTORS else port_of(IMAGES[name], (7, 6, 2))
    randomise(port.model)
    batch = batch_for(port.model)
    for target in ("torch", "rlmodule"):
        side = make_side(port, **order(tmp_path, target))
        assert_same(side.forward(batch), keras_answers(port.model, batch))
        np.testing.assert_array_equal(side.initial_state(), port.model.get_initial_state())
        (tmp_path / "exported.py").rename(tmp_path / f"{target}.txt")


@pytest.mark.parametrize("shape", [(6,), (3, 2, 2)])
def test_batch_norm_trains_as_it_did(shape, tmp_path):
    port = port_of(lambda x, g: L.BatchNormalization(momentum=0.7, name="bn")(x, g.training), shape)
    randomise(port.model)
    side, batch = make_side(port, **order(tmp_path)), batch_for(port.model)
    assert_same(side.forward(batch, training=True), keras_answers(port.model, batch, training=True))
    layer = port.model.net.get_layer("bn")
    np.testing.assert_allclose(side.model.bn.running_mean, layer.moving_mean, atol=1e-6)
    np.testing.assert_allclose(side.model.bn.running_var, layer.moving_variance, atol=1e-6)


def test_an_rlmodule_scales_128_numbers_as_the_old_preprocessor_did(tmp_path):
    port = port_of(lambda x, g: x, (128,))
    write(port, **order(tmp_path, "rlmodule"))
    assert "[ScaleAtariMemory(), FlattenObservations(" in (tmp_path / "exported.py").read_text()
    port.preprocess = lambda observation: observation / 255
    with pytest.raises(Untranslatable, match="no connector preprocesses it"):
        write(port, **order(tmp_path, "rlmodule"))


def test_a_torch_model_refuses_a_dict_in_another_order(tmp_path):
    box, port = gymnasium.spaces.Box(-1, 1, (3,)), port_of(lambda x, g: x)
    port.observation_space = gymnasium.spaces.Dict(a=box, b=box)
    model = make_side(port, **order(tmp_path)).model
    flat = gymnasium.spaces.Box(-1, 1, (6,))
    flat.original_space = gymnasium.spaces.Dict(b=box, a=box)
    with pytest.raises(ValueError, match="Sort the keys"):
        type(model)(flat, model.action_space, 3, model.model_config, "unsorted")


def test_fresh_weights_follow_the_initializers(tmp_path):
    def body(x, given):
        for initializer in ("glorot_uniform", "he_normal", "orthogonal", normc_initializer(0.1)):
            x = L.Dense(60, kernel_initializer=initializer, bias_initializer="ones")(x)
        x = tf.matmul(x, names.Weight([60, 200], "truncated_normal", name="w")(x))
        return stock(L.LSTM, name="lstm")(x, given)

    side = make_side(port_of(body, (50,)), **order(tmp_path))
    model = side.model
    fresh = type(model)(model.obs_space, model.action_space, 3, model.model_config, "fresh")
    for name, original in model.named_parameters():
        drawn = fresh.get_parameter(name).detach()
        if "bias" in name:
            assert torch.equal(drawn, original), name
        elif drawn.numel() > 1000:
            assert drawn.std().item() == pytest.approx(original.std().item(), rel=0.08), name
    trained = {name for name, weight in fresh.named_parameters() if weight.requires_grad}
    assert set(dict(fresh.named_parameters())) - trained == {"lstm.bias_hh_l0"}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (lambda x, g: tf.math.digamma(x), "Digamma"),
        (lambda x, g: effects.after([effects.PyFunc(print, [])([x])], x), "py_func"),
        (lambda x, g: Remembering(lambda v, row: v[:].assign(row))(x), "change a variable"),
        (lambda x, g: Remembering(moving_average)(x), "change a variable"),
        (lambda x, g: L.BatchNormalization(renorm=True, name="odd")(x), "layer 'odd'"),
    ],
)
def test_what_has_no_translation_is_refused_by_name(body, named, tmp_path):
    with pytest.raises(Untranslatable, match=named):
        write(port_of(body), **order(tmp_path))
    assert not list(tmp_path.iterdir())


def test_the_source_is_one_that_a_person_would_keep(tmp_path):
    def body(x, given):
        encoded = L.Dense(5, "tanh", name="encoder")(x)
        return stock(L.LSTM, zero_output_for_mask=True, name="core")(encoded, given)

    write(port_of(body), **order(tmp_path))
    source = (tmp_path / "exported.py").read_text()
    assert (
        "    def forward_rnn(self, inputs, state, seq_lens):\n"
        "        encoder = torch.tanh(self.encoder(inputs))\n"
        "        core, h, c = run_lstm(self.core, encoder, state[0], state[1], seq_lens)\n"
        "        self._values = self.value_function_layer(core).squeeze(-1)\n"
        "        return self.pi(core), [h, c]\n"
    ) in source
    assert "tensorflow" not in source and "rnn_migrate" not in source
