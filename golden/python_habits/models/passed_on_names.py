from ray.rllib.models.tf.fcnet_v1 import Model, get_activation_fn, normc_initializer, tf
from ray.rllib.models.tf.lstm_v1 import add_time_dimension, linear, np, override


class PassedOnNames(Model):
    """It takes everything from modules that had only imported it."""

    @override(Model)
    def _build_layers_v2(self, input_dict, num_outputs, options):
        size = options["state_shape"][0] if "state_shape" in options else 16
        self.state_init = [np.zeros(size, np.float32)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, size])]
        steps = add_time_dimension(input_dict["obs"], self.seq_lens)
        scale = 0.5 if steps.shape[1] != 1 or type(steps) is not tf.Tensor else 1.5
        out, h = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.GRUCell(size), steps * scale, self.seq_lens, self.state_in[0])
        self.state_out = [h]
        x = get_activation_fn("tanh")(tf.reshape(out, [-1, size]))
        return linear(x, num_outputs, "out", normc_initializer(0.01)), x
