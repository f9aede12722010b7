"""What repeats is written once, and what no result needs is not written."""

import types

import gymnasium
import numpy as np
import pytest
import torch

from tests.export.test_operations import (
    MODEL_DEFAULTS,
    UNITS,
    L,
    assert_same,
    batch_for,
    cells,
    get_preprocessor,
    keras_answers,
    make_side,
    order,
    port_of,
    randomise,
    spread,
    tf,
)


def proven(port, folder):
    """The torch model and its source, once both targets gave the numbers that Keras gives."""
    randomise(port.model)
    batch = batch_for(port.model)
    for target in ("rlmodule", "torch"):
        side = make_side(port, **order(folder, target))
        assert_same(side.forward(batch), keras_answers(port.model, batch))
    return side.model, (folder / "exported.py").read_text()


def children(module):
    return {name: type(child).__name__ for name, child in module.named_children()}


def build_residual(x, width):
    widened = L.Dense(width, "tanh")(x)
    narrowed = L.Dense(6)(widened)
    return x - narrowed


def tower(x, given):
    return build_residual(build_residual(x, 5), 7)


def test_a_twin_value_network_and_a_repeated_block_are_classes(tmp_path):
    model, source = proven(port_of(tower, critic=tower), tmp_path)
    assert children(model) == {"policy": "Network", "value": "Network"}
    assert children(model.value.residual_2) == {"widened": "Linear", "narrowed": "Linear"}
    assert model.value.residual_2.widened.out_features == 7
    assert source.count("nn.Linear(") == 3


@pytest.mark.parametrize(
    "critic",
    [
        lambda x, g: x - L.Dense(6, "relu")(x),
        lambda x, g: L.Dense(6, "tanh")(x) - x,
        lambda x, g: x - L.Dense(6, "tanh", bias_initializer="ones")(x),
        lambda x, g: x - L.Dense(6, "tanh", trainable=False)(x),
    ],
)
def test_a_value_network_that_differs_keeps_its_own_layers(critic, tmp_path):
    model, _ = proven(port_of(lambda x, g: x - L.Dense(6, "tanh")(x), critic=critic), tmp_path)
    assert [*children(model)] == ["dense", "pi", "value_dense", "value_function_layer"]


def test_twins_may_each_have_a_state(tmp_path):
    def remembering(place):
        def body(x, given):
            layer = L.GRU(UNITS, return_sequences=True, return_state=True)
            outputs, given.state[place] = layer(given.timed(x), given.state[place], mask=given.mask)
            return tf.reshape(outputs, [-1, UNITS])

        return body

    model, _ = proven(port_of(remembering(0), critic=remembering(1)), tmp_path)
    assert children(model) == {"policy": "Network", "value": "Network"}


def test_broadcasting_replaces_a_tile_and_channels_stay_first(tmp_path):
    def body(x, given):
        scales = spread(L.Dense(4)(x[:, 0, 0])[:, None, None])
        x = L.Conv2D(2, 1)(tf.transpose(tf.reshape(x, [-1, 2, 7, 6]), [0, 2, 3, 1]))
        return L.Conv2D(1, 1)((1 + scales[..., :2]) * x + scales[..., 2:])

    _, source = proven(port_of(body, (7, 6, 2)), tmp_path)
    assert "repeat(" not in source and "permute(" not in source
    assert source.count("movedim(1, -1)") == 1


@pytest.mark.parametrize("masked", [False, True])
def test_outputs_that_nothing_reads_are_not_stacked(masked, tmp_path):
    def body(x, given):
        words = x[..., None]
        return L.GRU(3, return_state=True)(words, mask=x > 0 if masked else None)[1]

    _, source = proven(port_of(body), tmp_path)
    assert ".unbind(1)" in source and "torch.stack" not in source


@pytest.mark.parametrize("masked", [False, True])
def test_a_traced_cell_is_a_class_in_a_plain_loop(masked, tmp_path):
    def body(x, given):
        layer = L.RNN(cells.LayerNormLSTMCell(3), return_state=True, name="reader")
        return layer(x[..., None], mask=x > 0 if masked else None)[1]

    model, source = proven(port_of(body), tmp_path)
    assert children(model)["reader"] == "LayerNormLSTMCell"
    assert not [*model.parameters(recurse=False)]
    assert len(model.reader(torch.ones(2, 1), torch.ones(2, 3), torch.ones(2, 3))) == 2
    assert "_step(" not in source and "_, " not in source.partition("def forward_rnn")[2]


def test_a_cell_that_runs_twice_keeps_one_set_of_weights(tmp_path):
    def body(x, given):
        layer = L.RNN(cells.LayerNormLSTMCell(3))
        return layer(x[..., None]) - layer(2 * x[..., None])

    proven(port_of(body), tmp_path)


def box(*shape):
    return gymnasium.spaces.Box(-1, 1, shape)


def exported_for(space, read, folder):
    """The source of a feed-forward model with twin networks, once it gave Keras's numbers."""

    from ray.rllib.models.tf.tf_modelv2 import TFModelV2  # only once Keras 2 is chosen

    class Net(TFModelV2):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.pi, self.vf = (tf.keras.Sequential([L.GRU(2), L.Dense(n)]) for n in (3, 1))

        def forward(self, input_dict, state, seq_lens):
            x = tf.concat([L.Flatten()(part) for part in read(input_dict)], 1)[..., None]
            self.values = self.vf(x)[:, 0]
            return self.pi(x), state

        def value_function(self):
            return self.values

    flat = get_preprocessor(space)(space).observation_space
    model = Net(flat, gymnasium.spaces.Discrete(3), 3, dict(MODEL_DEFAULTS), "net")
    rows = np.random.default_rng(0).uniform(-1, 1, (5, *flat.shape)).astype(np.float32)
    logits, _ = model({"obs": tf.constant(rows)})
    values = model.value_function()
    port = types.SimpleNamespace(model=model, observation_space=space, setup={"is_modelv2": False})
    twin = make_side(port, **order(folder)).model
    got = {"logits": twin({"obs": torch.tensor(rows)})[0], "values": twin.value_function()}
    assert_same({key: got[key].detach() for key in got}, {"logits": logits, "values": values})
    return (folder / "exported.py").read_text()


def test_a_feed_forward_model_reads_parts_by_name(tmp_path):
    space = gymnasium.spaces.Dict({"e": box(2, 2), "it's": box(3), "unread": box()})
    source = exported_for(space, lambda d: [d["obs"]["it's"], d["obs"]["e"]], tmp_path)
    assert 'e = input_dict["obs"]["e"].float()' in source and "class Network" in source
    assert not any(word in source for word in ("obs_flat", "raise", "unread", "self, inputs, e"))


def test_nested_parts_are_read_by_their_paths(tmp_path):
    inner = gymnasium.spaces.Tuple([box(), gymnasium.spaces.Discrete(3)])
    space = gymnasium.spaces.Tuple([box(2), inner])
    source = exported_for(space, lambda d: [d["obs"][1][1], d["obs"][1][0][:, None]], tmp_path)
    assert 'input_dict["obs"][1][1]' in source and "obs_flat" not in source


@pytest.mark.parametrize(
    ("size", "read"),
    [(2, lambda d: [d["obs"]["a"]]), (3, lambda d: [d["obs"]["a"], d["obs_flat"][:, 1:]])],
)
def test_keys_must_be_sorted_where_parts_could_change_places_unnoticed(size, read, tmp_path):
    source = exported_for(gymnasium.spaces.Dict(a=box(2), b=box(size)), read, tmp_path)
    assert "Sort the keys" in source and "require_sorted_keys" not in source


def test_rllib_itself_refuses_unsorted_parts_of_different_sizes():
    space = gymnasium.spaces.Dict(b=box(1), a=box(2))
    with pytest.raises(ValueError, match="broadcast"):
        get_preprocessor(space)(space).transform(dict(space.sample()))


def test_a_model_that_slices_refuses_another_size(tmp_path):
    port, wider = port_of(lambda x, g: x[:, :4]), gymnasium.spaces.Box(-1, 1, (7,))
    model, _ = proven(port, tmp_path)
    with pytest.raises(ValueError, match="observation of 6 numbers"):
        type(model)(wider, model.action_space, 3, model.model_config, "wider")
    module = make_side(port, **order(tmp_path, "rlmodule")).model
    with pytest.raises(ValueError, match="observation of 6 numbers"):
        type(module)(observation_space=wider, action_space=model.action_space, model_config={})
