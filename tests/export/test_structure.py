"""What repeats is written once, and what no result needs is not written."""

import gymnasium
import pytest

from tests.export.test_operations import (
    UNITS,
    L,
    assert_same,
    batch_for,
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
    assert "last_state(" in source and "torch.stack" not in source


def test_a_model_that_slices_refuses_another_size(tmp_path):
    port, wider = port_of(lambda x, g: x[:, :4]), gymnasium.spaces.Box(-1, 1, (7,))
    model, _ = proven(port, tmp_path)
    with pytest.raises(ValueError, match="observation of 6 numbers"):
        type(model)(wider, model.action_space, 3, model.model_config, "wider")
    module = make_side(port, **order(tmp_path, "rlmodule")).model
    with pytest.raises(ValueError, match="observation of 6 numbers"):
        type(module)(observation_space=wider, action_space=model.action_space, model_config={})
