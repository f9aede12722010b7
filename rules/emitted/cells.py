"""Cells that Keras lacks. Each keeps its legacy variables, in their order and layout."""

import tensorflow as tf


class ExtendedLSTMCell(tf.keras.layers.Layer):
    """An LSTM cell with optional peepholes, clipping and projection. Its state is [h, c]."""

    def __init__(
        self,
        units,
        use_peepholes=False,
        cell_clip=None,
        initializer=None,
        num_proj=None,
        proj_clip=None,
        forget_bias=1.0,
        activation=None,
        **kwargs,
    ):
        super().__init__(**kwargs)
        self.units, self.use_peepholes, self.num_proj = int(units), use_peepholes, num_proj
        self.cell_clip, self.proj_clip, self.forget_bias = cell_clip, proj_clip, forget_bias
        self.initializer = initializer
        self.activation = tf.keras.activations.get(activation or "tanh")
        self.output_size = int(num_proj or units)
        self.state_size = [self.output_size, self.units]

    def build(self, shape):
        def weight(name, *size):
            return self.add_weight(name, size, initializer=self.initializer)

        self.kernel = weight("kernel", int(shape[-1]) + self.output_size, 4 * self.units)
        self.bias = self.add_weight("bias", [4 * self.units], initializer="zeros")
        if self.use_peepholes:
            self.w_f_diag = weight("w_f_diag", self.units)
            self.w_i_diag = weight("w_i_diag", self.units)
            self.w_o_diag = weight("w_o_diag", self.units)
        if self.num_proj:
            self.projection = weight("projection", self.units, self.output_size)

    def call(self, inputs, states):
        h, c = states
        gates = tf.matmul(tf.concat([inputs, h], 1), self.kernel) + self.bias
        i, j, f, o = tf.split(gates, 4, axis=1)
        if self.use_peepholes:
            i, f = i + self.w_i_diag * c, f + self.w_f_diag * c
        c = tf.sigmoid(f + self.forget_bias) * c + tf.sigmoid(i) * self.activation(j)
        if self.cell_clip is not None:
            c = tf.clip_by_value(c, -self.cell_clip, self.cell_clip)
        h = tf.sigmoid(o + self.w_o_diag * c if self.use_peepholes else o) * self.activation(c)
        if self.num_proj:
            h = tf.matmul(h, self.projection)
            if self.proj_clip is not None:
                h = tf.clip_by_value(h, -self.proj_clip, self.proj_clip)
        return h, [h, c]


class LayerNormLSTMCell(tf.keras.layers.Layer):
    """An LSTM cell that normalises each gate and its memory. Its state is [h, c]."""

    def __init__(
        self,
        units,
        forget_bias=1.0,
        activation=tf.tanh,
        layer_norm=True,
        norm_gain=1.0,
        norm_shift=0.0,
        dropout_keep_prob=1.0,
        **kwargs,
    ):
        super().__init__(**kwargs)
        self.forget_bias, self.activation, self.layer_norm = forget_bias, activation, layer_norm
        self.norm_gain, self.norm_shift, self.rate = norm_gain, norm_shift, 1 - dropout_keep_prob
        self.units = self.output_size = int(units)
        self.state_size = [self.units, self.units]

    def build(self, shape):
        def constant(name, value):
            return self.add_weight(name, [self.units], initializer=tf.constant_initializer(value))

        self.kernel = self.add_weight("kernel", [int(shape[-1]) + self.units, 4 * self.units])
        if not self.layer_norm:
            self.bias = self.add_weight("bias", [4 * self.units], initializer="zeros")
            return
        self.gammas, self.betas = [], []
        for part in ("input", "transform", "forget", "output", "state"):
            self.gammas.append(constant(part + "_gamma", self.norm_gain))
            self.betas.append(constant(part + "_beta", self.norm_shift))

    def normalize(self, x, part):
        if not self.layer_norm:
            return x
        mean, variance = tf.nn.moments(x, [1], keepdims=True)
        gamma, beta = self.gammas[part], self.betas[part]
        return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-12)

    def call(self, inputs, states):
        h, c = states
        gates = tf.matmul(tf.concat([inputs, h], 1), self.kernel)
        gates = tf.split(gates if self.layer_norm else gates + self.bias, 4, axis=1)
        i, j, f, o = (self.normalize(gate, part) for part, gate in enumerate(gates))
        j = tf.nn.dropout(self.activation(j), self.rate) if self.rate else self.activation(j)
        c = c * tf.sigmoid(f + self.forget_bias) + tf.sigmoid(i) * j
        c = self.normalize(c, 4)
        h = self.activation(c) * tf.sigmoid(o)
        return h, [h, c]


class SonnetLSTMCell(tf.keras.layers.Layer):
    """An LSTM cell that can normalise all its gates together. Its state is [h, c]."""

    def __init__(self, units, forget_bias=1.0, use_layer_norm=False, **kwargs):
        super().__init__(**kwargs)
        self.forget_bias, self.use_layer_norm = forget_bias, use_layer_norm
        self.units, self.output_size = int(units), tf.TensorShape([units])
        self.state_size = [self.output_size, self.output_size]

    def build(self, shape):
        rows, width = int(shape[-1]) + self.units, 4 * self.units

        def weight(name, *size):
            initializer = tf.keras.initializers.TruncatedNormal(stddev=rows**-0.5)
            return self.add_weight(name, size, initializer=initializer)

        self.w_gates, self.b_gates = weight("w_gates", rows, width), weight("b_gates", width)
        if self.use_layer_norm:
            self.gamma = self.add_weight("gamma", [width], initializer="ones")
            self.beta = self.add_weight("beta", [width], initializer="zeros")

    def call(self, inputs, states):
        h, c = states
        gates = tf.matmul(tf.concat([inputs, h], 1), self.w_gates)
        if self.use_layer_norm:
            mean, variance = tf.nn.moments(gates, [1], keepdims=True)
            gates = tf.nn.batch_normalization(gates, mean, variance, self.beta, self.gamma, 1e-5)
        i, j, f, o = tf.split(gates + self.b_gates, 4, axis=1)
        c = tf.sigmoid(f + self.forget_bias) * c + tf.sigmoid(i) * tf.tanh(j)
        h = tf.tanh(c) * tf.sigmoid(o)
        return h, [h, c]


class SonnetGRUCell(tf.keras.layers.Layer):
    """A GRU cell whose update gate weighs the candidate, not the old state."""

    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = int(units)
        self.output_size = self.state_size = tf.TensorShape([units])

    def build(self, shape):
        sizes = {"w": [int(shape[-1]), self.units], "u": [self.units] * 2, "b": [self.units]}
        self.gates = {
            gate: [self.add_weight(part + gate, size) for part, size in sizes.items()]
            for gate in "zrh"
        }

    def call(self, inputs, states):
        def affine(gate, state):
            w, u, b = self.gates[gate]
            return tf.matmul(inputs, w) + tf.matmul(state, u) + b

        h = states[0]
        update, reset = tf.sigmoid(affine("z", h)), tf.sigmoid(affine("r", h))
        h = (1 - update) * h + update * tf.tanh(affine("h", reset * h))
        return h, [h]


class SonnetVanillaCell(tf.keras.layers.Layer):
    """A plain RNN cell with one bias for its inputs and another for its state."""

    def __init__(self, units, activation=tf.tanh, **kwargs):
        super().__init__(**kwargs)
        self.units, self.activation = int(units), activation
        self.output_size = self.state_size = tf.TensorShape([units])

    def build(self, shape):
        def linear(name, rows):
            initializer = tf.keras.initializers.TruncatedNormal(stddev=rows**-0.5)
            w = self.add_weight(name + "_w", [rows, self.units], initializer=initializer)
            return w, self.add_weight(name + "_b", [self.units], initializer="zeros")

        self.input_w, self.input_b = linear("in_to_hidden", int(shape[-1]))
        self.state_w, self.state_b = linear("hidden_to_hidden", self.units)

    def call(self, inputs, states):
        from_inputs = tf.matmul(inputs, self.input_w) + self.input_b
        h = self.activation(from_inputs + tf.matmul(states[0], self.state_w) + self.state_b)
        return h, [h]


class ConvLSTMCell(tf.keras.layers.Layer):
    """An LSTM cell whose gates are one convolution. Its state is [h, c]."""

    def __init__(self, input_shape, filters, kernel_size, use_bias=True, forget_bias=1.0, **kwargs):
        super().__init__(**kwargs)
        self.filters, self.kernel_size = int(filters), list(kernel_size)
        self.use_bias, self.forget_bias = use_bias, forget_bias
        self.output_size = tf.TensorShape([*input_shape[:-1], filters])
        self.state_size = [self.output_size, self.output_size]

    def build(self, shape):
        depth, width = int(shape[-1]) + self.filters, 4 * self.filters
        self.kernel = self.add_weight("kernel", [*self.kernel_size, depth, width])
        if self.use_bias:
            self.biases = self.add_weight("biases", [width], initializer="zeros")

    def call(self, inputs, states):
        h, c = states
        gates = tf.nn.convolution(tf.concat([inputs, h], -1), self.kernel, padding="SAME")
        i, j, f, o = tf.split(gates + self.biases if self.use_bias else gates, 4, axis=-1)
        c = tf.sigmoid(f + self.forget_bias) * c + tf.sigmoid(i) * tf.tanh(j)
        h = tf.tanh(c) * tf.sigmoid(o)
        return h, [h, c]
