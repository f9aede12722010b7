"""Projects that grow in one way each: from a size to the text of each file."""

from collections.abc import Callable

HEAD = "import tensorflow as tf\nfrom ray.rllib.models import Model\n"


def model(name: str, lines: list[str]) -> str:
    body = [
        'x = input_dict["obs"]',
        *lines,
        'return tf.layers.dense(x, num_outputs, name="out"), x',
    ]
    hook = "    def _build_layers_v2(self, input_dict, num_outputs, options):\n"
    return f"\n\nclass {name}(Model):\n{hook}" + "".join(f"        {line}\n" for line in body)


def dense(number: object) -> str:
    return f'x = tf.layers.dense(x, 8, tf.nn.relu, name="fc{number}")'


def helper(number: int, line: str) -> str:
    return f"\n\ndef block{number}(x):\n    {line}\n    return x\n"


def long_hook(size: int) -> dict[str, str]:
    blocks = [["skip = x", dense(i), "x = tf.nn.relu(x + skip)"] for i in range(size)]
    return {"model.py": HEAD + model("Net", [line for block in blocks for line in block])}


def keras_hook(size: int) -> dict[str, str]:
    lines = [f"x{i + 1} = tf.keras.layers.Dense(8)(x{i})" for i in range(3 * size)]
    return {"model.py": HEAD + model("Net", ["x0 = x", *lines, f"x = x{3 * size}"])}


def many_scopes(size: int) -> dict[str, str]:
    blocks = [[f'with tf.variable_scope("part{i}"):', "    " + dense("")] for i in range(size)]
    return {"model.py": HEAD + model("Net", [line for block in blocks for line in block])}


def many_helpers(size: int) -> dict[str, str]:
    helpers = "".join(helper(i, dense(i)) for i in range(size))
    return {"model.py": HEAD + helpers + model("Net", [f"x = block{i}(x)" for i in range(size)])}


def nested_helpers(size: int) -> dict[str, str]:
    calls = "".join(helper(i, f"x = block{i - 1}(tf.layers.dense(x, 8))") for i in range(1, size))
    return {
        "model.py": HEAD + helper(0, dense(0)) + calls + model("Net", [f"x = block{size - 1}(x)"])
    }


def many_classes(size: int) -> dict[str, str]:
    return {"model.py": HEAD + "".join(model(f"Net{i}", [dense(i)]) for i in range(size))}


def many_files(size: int) -> dict[str, str]:
    return {f"net{i}.py": HEAD + model(f"Net{i}", [dense(i)]) for i in range(size)}


def one_helper_for_all(size: int) -> dict[str, str]:
    head = f"{HEAD}from blocks import block0\n"
    models = {f"net{i}.py": head + model(f"Net{i}", ["x = block0(x)"]) for i in range(size)}
    return models | {"blocks.py": "import tensorflow as tf\n" + helper(0, dense(0))}


def inheritance_chain(size: int) -> dict[str, str]:
    child = "from net{0} import Net{0}\n\n\nclass Net{1}(Net{0}):\n    width = {1}\n".format
    children = {f"net{i}.py": child(i - 1, i) for i in range(1, size)}
    return children | {"net0.py": HEAD + model("Net0", [dense(0)])}


SHAPES: list[Callable[[int], dict[str, str]]] = [
    long_hook, keras_hook, many_scopes, many_helpers, nested_helpers, many_classes, many_files,
    one_helper_for_all, inheritance_chain,
]  # fmt: skip
