"""Plain Python for generated models: closures, mutation, effects, type tests, sizes and options.

Each piece takes the tensor `X`, of shape [batch, features], and leaves another there. Names that
end in `_U` are made unique, and `OPTIONS` is the model config. TF is TensorFlow.
"""

import itertools
import textwrap

# A function `FN` that is kept by a layer.
KEEPERS = [
    "X = TF.keras.layers.Lambda(FN)(X)",
    "X = TF.keras.layers.Lambda(FN)(X + 0.1)",
    "X = TF.keras.layers.Activation(FN)(X)",
    "X = TF.keras.layers.Dense(3, activation=FN)(X)",
    "X = TF.layers.dense(X, 3, FN)",
    "X = TF.layers.Dense(3, FN)(X)",
    "X = TF.layers.conv1d(X[:, None], 2, 1, 1, 'same', 'channels_last', 1, FN)[:, 0]",
    "X = SLIM.fully_connected(X, 3, activation_fn=FN)",
    "kept_U = TF.keras.layers.Lambda(FN)\nX = kept_U(X)",
    "def block_U(t, act=None):\n    return TF.layers.dense(t, 3, activation=act)\n"
    "X = block_U(block_U(X, FN))",
]
# Code around a `KEEP` line, and the function that it keeps.
CLOSURES = [
    ("for gain_U in (2.0, 0.5):\n    KEEP", "lambda t: TF.tanh(t) * gain_U"),
    ("gain_U = 2.0\nKEEP\ngain_U = 0.5\nX = X * gain_U", "lambda t: TF.tanh(t * gain_U)"),
    ("gain_U = 1.5\nKEEP", "lambda t: TF.tanh(t) * gain_U"),
    ("def f_U(t):\n    return TF.tanh(t) + i_U\nfor i_U in range(2):\n    KEEP", "f_U"),
    ("i_U = 0\nwhile i_U < 2:\n    KEEP\n    i_U += 1", "lambda t: TF.tanh(t - i_U)"),
    ("gains_U = [2.0]\nKEEP\ngains_U.append(0.5)", "lambda t: TF.tanh(t) * gains_U[-1]"),
    ("how_U = {'by': 2.0}\nKEEP\nhow_U['by'] = 0.5", "lambda t: TF.tanh(t) * how_U['by']"),
    ("a_U = np.ones(1, np.float32)\nKEEP\na_U *= 3", "lambda t: TF.tanh(t * a_U)"),
    ("gains_U = iter([2.0, 0.5])\nKEEP", "lambda t: TF.tanh(t) * next(gains_U)"),
    ("rng_U = np.random.RandomState(1)\nKEEP", "lambda t: TF.tanh(t + rng_U.rand())"),
    ("mean_U = TF.reduce_mean(X, 1, keepdims=True)\nKEEP", "lambda t: TF.tanh(t - mean_U)"),
    (
        "def by_U(k):\n    return lambda t: TF.tanh(t) * k\nfor k_U in (2.0, 0.5):\n    KEEP",
        "by_U(k_U)",
    ),
    (
        "def mix_U(t, by):\n    return TF.tanh(t) * by[0]\nby_U = [2.0]\nKEEP\nby_U[0] = 0.5",
        "functools.partial(mix_U, by=by_U)",
    ),
    (
        "n_U = 0\ndef f_U(t):\n    nonlocal n_U\n    n_U += 1\n    return TF.tanh(t) / n_U\nKEEP",
        "f_U",
    ),
    (
        "def inner_U(t):\n    return t * gain_U\nfor gain_U in (2.0, 0.5):\n    KEEP",
        "lambda t: TF.tanh(inner_U(t))",
    ),
    (
        "class Gain_U:\n    by = 2.0\n    def run(own, t):\n        return TF.tanh(t) * own.by\n"
        "    def halve(own):\n        own.by /= 2\ngain_U = Gain_U()\nKEEP\ngain_U.halve()",
        "gain_U.run",
    ),
    ("KEEP", "lambda t: TF.tanh(t) * (2 if t.shape[0].value is None else 1)"),
    ("KEEP", "lambda t: TF.tanh(t) / (TF.keras.backend.int_shape(t)[0] or 2)"),
    ("KEEP", "lambda t: TF.tanh(t) * (2 if hasattr(t, 'numpy') else 1)"),
    ("for k_U in (2.0, 0.5):\n    fs_U = {'a': lambda t: t * k_U}\n    KEEP", "fs_U.get('a')"),
]
ARRAY_USES = [
    "X = X * ARRAY",
    "X = ARRAY + X",
    "X += ARRAY",
    "X = TF.multiply(X, ARRAY)",
    "X = TF.maximum(X, y=ARRAY[None] - 1) + ARRAY.reshape(1, -1)",
    "X = X * TF.constant(ARRAY)",
    "X = TF.add_n([X, X * ARRAY[::-1]]) / 2",
    "def scale_U(t, by):\n    return t * by\nX = scale_U(X, ARRAY)",
    "X = sum([X, ARRAY]) / 2",
    "def each_U():\n    yield ARRAY\nX = TF.add_n([X * m for m in each_U()])",
    "parts_U = dict(a=ARRAY)\nX = X - parts_U['a']",
    "Pair_U = collections.namedtuple('Pair', 'a b')\np_U = Pair_U(ARRAY, 1)\nX = X - p_U.a",
    "o_U = types.SimpleNamespace()\no_U.by_U = ARRAY\nX = X - o_U.by_U",
    "parts_U = {'a': ARRAY}\nX = X - parts_U['a']",
]
ARRAY_CHANGES = [
    "ARRAY[0] += 0.5",
    "ARRAY[1:] = 0.25",
    "ARRAY *= 0.5",
    "ARRAY.fill(0.75)",
    "np.copyto(ARRAY, ARRAY[::-1].copy())",
    "np.sqrt(ARRAY, out=ARRAY)",
    "view_U = ARRAY[:2]\nview_U -= 0.2",
    "def halve_U(a):\n    a /= 2\nhalve_U(ARRAY)",
    "np.multiply(ARRAY, 0.5, ARRAY)",
    "ARRAY.flat = 0.5",
    "operator.isub(ARRAY, 0.25)",
]
EFFECTS = [
    "sizes_U = iter([5, 3])\nX = TF.layers.dense(TF.layers.dense(X, next(sizes_U)), next(sizes_U))",
    "sizes_U = [3, 2]\nX = SLIM.fully_connected(X / sizes_U.pop(), sizes_U.pop(), TF.tanh)",
    "stack_U = [X, X * 2]\nX = TF.layers.dense(stack_U.pop(), 2 + len(stack_U))",
    "parts_U = [X]\nboth_U = TF.concat(parts_U, 1)\nparts_U.append(X)\nX = both_U + parts_U[1]",
    "shape_U = [-1, 1]\ny_U = TF.reshape(X[:, 0], shape_U)\nshape_U[1] = 2\nX = X - y_U / 2",
    "fs_U = [lambda t: t * k for k in (2.0, 0.5)]\nfor f_U in fs_U:\n    X = f_U(X)",
    "ls_U = [TF.keras.layers.Lambda(lambda t: t * k) for k in (2.0, 0.5)]\nX = ls_U[0](X)",
    "n_U = [5, 3]\nkw_U = dict(units=n_U.pop())\n"
    "X = TF.layers.dense(TF.layers.dense(X, **kw_U), **kw_U)",
    "acts_U = [TF.tanh]\nwith arg_scope([SLIM.fully_connected], activation_fn=acts_U[-1]):\n"
    "    acts_U.append(TF.nn.relu)\n    X = SLIM.fully_connected(X, 3)",
    "f_U = TF.log1p\nX = f_U(X * X)\nf_U = TF.tanh\nX = f_U(X)",
    "with arg_scope([SLIM.fully_connected], activation_fn=TF.tanh):\n"
    "    later_U = lambda t: SLIM.fully_connected(t, 3)\nX = later_U(X)",
    "X = X * TF.constant(np.ones(1, np.float32) / np.sqrt(2))",
    "X = sum(X * k for k in (0.25, 0.5))",
    "try:\n    X = X['inner']\nexcept (TypeError, KeyError):\n    X = X * 0.5",
    "try:\n    n_U = int(X.shape[0])\nexcept TypeError:\n    n_U = 2\nX = X / n_U",
    "logging.getLogger('net').debug('%s has %s', X.name, type(X))",
    "def f_U(t, int=3, range=0.5):\n"
    "    t = SLIM.repeat(t * np.int(2.5) / int, 2, SLIM.fully_connected, 3)\n"
    "    return t * range\nX = f_U(X)",
    "kind_U = np.float32\nX = X * TF.cast(X > -9, np.float32) + TF.zeros_like(X, kind_U)",
    "X = TF.keras.layers.Conv1D(2, 1, 1, 'same', 'channels_last', 1, 'tanh')(X[:, None])[:, 0]",
    "m_U = copy.copy(np.ones(1, np.float32))\nX = X * m_U\nm_U[0] = 0.5\nX = X * m_U",
    "for k_U in (2.0, 0.5):\n    fs_U = {'a': lambda t: t * k_U}\n"
    "    X = TF.layers.conv1d(X[:, None], 2, 1, 1, 'same', 'channels_last', 1, fs_U.get('a'))\n"
    "    X = X[:, 0]",
    "X = X * (np.uint8(200) + 100) / 400",
    "def f_U(t, total):\n    return t - total(t, 1) / 8\n"
    "X = f_U(X, functools.partial(TF.reduce_sum, keep_dims=True))",
]
TYPE_TESTS = [
    "type(X) is TF.Tensor",
    "type(X) != TF.Tensor",
    "X.__class__ == TF.Tensor",
    "type(X) in (TF.Tensor, np.ndarray)",
    "type(X) is dict",
    "isinstance(X, TF.Tensor)",
    "isinstance(X, (TF.Tensor, TF.Variable))",
    "not isinstance(X, (np.ndarray, TF.Tensor, list))",
    "isinstance(X.shape[1], int)",
    "isinstance([X], collections.Sequence)",
    "X.shape[0] is None",
    "X.shape[0] == X.shape[0]",
    "X.get_shape()[0] != 1",
    "X.shape[0] > 1",
    "None in X.shape",
    "X.shape[1].is_compatible_with(4)",
    "X.shape[1:] == X.shape[1:]",
    "str(X.shape[0]) == '?'",
    "'%s{}'.format(X.shape[0]) % X.get_shape()[0] == '??'",
    "isinstance(X.shape[1], TF.Dimension)",
    "TF.executing_eagerly()",
]
SIZES = [
    "X = TF.reshape(X, [(X.shape[0] * 1).value or -1, X.shape[1]])",
    "b_U, n_U = X.shape\nX = X * ((b_U * n_U).value or 0.5)",
    "shape_U = X.get_shape()\nrows_U = shape_U[0] // 2\nX = X * (rows_U.value or 0.5)",
    "dims_U = list(X.shape)\nX = X * ((dims_U[0] + 1).value or 0.5)",
    "n_U = TF.reshape(X[:, 0], [1, -1]).shape[1] * 2\nX = X * (n_U.value or 0.5)",
    "X = X * (np.prod(X.shape).value or 0.5)",
    "X = X + TF.reduce_sum(X[:, -TF.shape(X)[1] :], 1, keepdims=True) / 4",
    "n_U = TF.shape(X)[1]\nX = X + TF.to_float(TF.range(n_U) - 1) / 4",
    "b_U, n_U = TF.unstack(TF.shape(X))\nX = X + TF.to_float(2 - n_U) / 4",
    "X = X + TF.to_float(TF.shape(X)[1] * -1 + TF.rank(X)) / 4",
    "X = X * TF.constant([0.5, 1.5], shape=[int(X.shape[1])])",
    "start_U = [0.5, 1.5]\nX = X * TF.constant(start_U, TF.float32, X.shape[1:])",
    "X = X[:, :2] + TF.reduce_sum(TF.constant([1.0, 0.1], shape=[2, 2]), 0)",
    "t_U = [TF.constant([[0.1], [0.2]]), TF.constant([[0.7], [0.9]])]\n"
    "X = X + TF.nn.embedding_lookup(t_U, TF.to_int32(X[:, 0] > 0) + 1)",
    "t_U = TF.split(TF.constant([[0.1], [0.2], [0.7], [0.9]]), 2)\n"
    "X = X + TF.nn.embedding_lookup(t_U, TF.to_int32(X[:, 0] > 0) + 1, 'div')",
    "X = TF.reshape(TF.tile(X, [1, 2]), [-1, X.shape[1] * 2.0])",
    "n_U = X.shape[1]\nn_U *= 4 / 2\nX = TF.reshape(TF.tile(X, [1, 2]), [-1, n_U])",
    "def f_U(n, by):\n    return n * by\n"
    "X = TF.reshape(TF.tile(X, [1, 2]), [-1, f_U(X.shape[1], 2.0)])",
    "def f_U(shape):\n    return shape[0] * shape[1]\nX = X * (f_U(X.shape).value or 0.5)",
    "s_U = X.shape\ns_U = TF.abs(X).shape\nX = X * ((s_U[-2] * 3).value or 0.5)",
]
# Whether two layers are one depends on what Python does with their names and scopes.
_SHARING = "with TF.variable_scope('s_U', reuse=TF.AUTO_REUSE):\n    "
SCOPES = [
    "ys_U = []\nfor t_U, n_U in ((X, 'a_U'), (-X, 'b_U'), (X / 2, 'a_U')):\n"
    "    with TF.variable_scope(n_U, reuse=TF.AUTO_REUSE):\n"
    "        ys_U.append(TF.layers.dense(t_U, 2))\nX = TF.concat(ys_U, 1)",
    "def f_U(t, again):\n    with TF.variable_scope('s_U', reuse=again):\n"
    "        return TF.layers.dense(t, 3)\nX = f_U(X, False) - f_U(X / 2, True)",
    "with TF.variable_scope('s_U') as s_U:\n    y_U = TF.layers.dense(X, 3, name='fc')\n"
    "    s_U.reuse_variables()\n    X = y_U - TF.layers.dense(X / 2, 3, TF.tanh, name='fc')",
    _SHARING + "n_U = 'a'\n    y_U = TF.layers.dense(X, 3, name=n_U)\n    n_U = 'b'\n"
    "    X = y_U - TF.layers.dense(X / 2, 3, name=n_U)",
    _SHARING + "ns_U = ['a']\n    y_U = TF.layers.dense(X, 3, name=ns_U[-1])\n"
    "    ns_U.append('b')\n    X = y_U - TF.layers.dense(X / 2, 3, name=ns_U[-1])",
    _SHARING + "f_U = lambda t: TF.layers.dense(t, 3, name='fc_U')\n    y_U = f_U(X)\n"
    "X = y_U - f_U(X / 2)",
    _SHARING + "y_U = TF.layers.dense(X, 3, name='fc_U')\n"
    "    later_U = (TF.layers.dense(t, 3, name='fc_U') for t in [X / 2])\nX = y_U - next(later_U)",
    _SHARING + "ys_U = [TF.layers.dense(X + i, 3, name='fc%d' % (i // 2)) for i in range(3)]\n"
    "X = TF.add_n(ys_U) / 3",
    _SHARING + "for k_U in (1, 2):\n        X = X * TF.get_variable('g', [1]) + k_U / 4",
    "def f_U(t):\n    with TF.variable_scope(None, 's_U'):\n"
    "        return TF.layers.dense(t, 3, name='fc')\nX = f_U(X) - f_U(X / 2)",
    "def f_U(t):\n    return TF.layers.dense(t, 3)\ng_U = TF.make_template('s_U', f_U)\n"
    "X = g_U(X) - g_U(X / 2)",
]
# With `custom_options = { gain = 1.5 }`.
OPTIONS = [
    "X = X * OPTIONS['custom_options']['gain']",
    "o_U = OPTIONS\no_U = o_U['custom_options']\nX = X * o_U['gain']",
    "o_U = OPTIONS\nif 'custom_options' in o_U:\n    o_U = o_U['custom_options']\n"
    "X = X * o_U.get('gain', 1)",
    "o_U = OPTIONS\nfor key_U in 'custom_options.gain'.split('.'):\n    o_U = o_U[key_U]\n"
    "X = X * o_U",
    "o_U = OPTIONS['custom_options']\nfor o_U['by_U'] in (2.0, 0.5):\n"
    "    X = TF.keras.layers.Lambda(lambda t: TF.tanh(t) * o_U['by_U'])(X)",
    "class Own_U:\n    custom_options = 2.0\nX = X * getattr(Own_U, 'custom_options', 1)",
    "key_U = 'custom_options'\nX = X * OPTIONS.get(key_U, {}).get('gain', 1)",
    "X = X * OPTIONS.get('custom' + '_options', {}).get('gain', 1)",
    "def f_U(t, custom_options=None, **rest):\n"
    "    return t * (custom_options or {}).get('gain', 1)\n"
    "X = f_U(X, **OPTIONS)",
    "def f_U(t, **given):\n    return t * given.get('custom_options', {}).get('gain', 1)\n"
    "X = f_U(f_U(X, **OPTIONS), custom_options={'gain': 0.5})",
    "def f_U(t, attention_dim=2, **rest):\n    return t / attention_dim\nX = f_U(X, **OPTIONS)",
    "o_U = dict(OPTIONS, custom_options={'gain': 0.5})\nX = X * o_U['custom_options']['gain']",
    "o_U = {k: v for k, v in OPTIONS.items()}\n"
    "X = X * o_U.get('custom_options', {}).get('gain', 1)",
    "o_U = dict({'attention_num_heads': 2}, **OPTIONS)\nX = X / o_U['attention_num_heads']",
    "X = X * types.SimpleNamespace(**OPTIONS).custom_options['gain']",
    "class Settings_U:\n    def __init__(own, given):\n        own.given = given\n"
    "X = X / Settings_U(OPTIONS).given.get('attention_dim', 2)",
    "X = getattr(TF.nn, OPTIONS.get('post_fcnet_activation', 'tanh'))(X)",
    "X = X / (OPTIONS['attention_dim'] if 'attention_dim' in OPTIONS else 2)",
    "X = X * (0.5 if 'state_shape' in OPTIONS else 2)",
    "X = X / len(OPTIONS.get('state_shape', [1]) or [1, 1, 1])",
]
_TYPE_TESTS = [f"X = X * (0.5 if {test} else 1.5)" for test in TYPE_TESTS]
IMPORTS = (
    "import collections\nimport copy\nimport functools\nimport logging\nimport operator\n"
    "import types\nfrom tensorflow.contrib.framework import arg_scope\n"
)


def piece(random, has_options):
    closure = _closure(random.choice(CLOSURES), random.choice(KEEPERS))
    array = _array(random.choice(ARRAY_USES), random.choice(ARRAY_CHANGES), random.random() < 0.5)
    lists = [[closure], [closure], [array], _TYPE_TESTS, EFFECTS, SIZES, SCOPES]
    lists += [OPTIONS] * has_options
    return random.choice(random.choice(lists))


def every_piece():
    """Each entry of each list at least once."""
    yield from map(_closure, CLOSURES * 2, itertools.cycle(KEEPERS))
    yield from map(_array, ARRAY_USES, itertools.cycle(ARRAY_CHANGES), itertools.cycle([0, 1]))
    yield from (*_TYPE_TESTS, *EFFECTS, *SIZES, *OPTIONS, *SCOPES)


def fill(text, x, number, options):
    return text.replace("_U", f"_{number}").replace("OPTIONS", options).replace("X", x)


def _with_lines(around, mark, lines):
    indent = "    " if f"    {mark}" in around else ""
    return around.replace(indent + mark, textwrap.indent(lines, indent))


def _closure(closure, keeper):
    around, function = closure
    return _with_lines(around, "KEEP", keeper.replace("FN", function))


def _array(use, change, in_loop):
    body = _with_lines(
        "for _ in 'ab':\n    BOTH" if in_loop else "BOTH", "BOTH", f"{use}\n{change}"
    )
    made = "ARRAY = np.linspace(0.5, 1.5, int(X.shape[1]), dtype=np.float32)"
    return f"{made}\n{body}".replace("ARRAY", "mask_U")
