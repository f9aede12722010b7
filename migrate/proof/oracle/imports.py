"""What the user's legacy modules get when they import Ray, gym, Sonnet or TensorFlow.

Only their own `__import__` is replaced, so today's libraries keep seeing each other as they are.
"""

import collections.abc
from typing import Any, Dict, Iterator

import gymnasium
import tensorflow.compat.v1 as tf
import tf_slim
from tensorflow.python.framework.ops import SymbolicTensor

from rnn_migrate.proof.oracle import (
    catalog,
    contrib_cells,
    contrib_layers,
    misc,
    modelv1,
    modelv2,
    old_keras,
    preprocessors,
    release,
    sonnet,
)
from rnn_migrate.proof.oracle.stand_ins import COMMON_ROOTS, StandInPackage, importer_for, walk
from rnn_migrate.proof.worker import probes


def _unchanged(value: Any = None, *_: Any, **__: Any) -> Any:
    return value


class _OneOrThree(StandInPackage):
    """`try_import_tf` went from one result to three between two builds of one version."""

    def __iter__(self) -> Iterator[Any]:
        return iter((TENSORFLOW_1, _root("tensorflow"), release.tensorflow_major))


def _try_import_tf(error: bool = False) -> Any:
    return _OneOrThree("tensorflow", TENSORFLOW_1)


def _root(name: str) -> Any:
    return (
        TENSORFLOW_2 if name == "tensorflow" and release.tensorflow_major == 2 else ROOTS.get(name)
    )


def _tensorflow() -> StandInPackage:
    contrib_layers.mend_slim_batch_norm()
    old_keras.hide_masks_from_batch_norm()
    old_keras.restore_batch_dot()
    old_keras.forget_masks_if_old()
    functions = ("static_rnn", "static_bidirectional_rnn", "static_state_saving_rnn")
    rnn = {name: getattr(tf.nn, name) for name in functions}
    layers = StandInPackage(
        "tf.contrib.layers", tf_slim.layers, tf_slim, embed_sequence=contrib_layers.embed_sequence
    )
    files = dict.fromkeys(("layers", "initializers", "regularizers", "normalization"), layers)
    vars(layers)["python"] = StandInPackage(
        "python", layers=StandInPackage("python.layers", **files)
    )
    of_framework = ("nest", "sort", "argsort", "is_tensor")
    contrib = StandInPackage(
        "tf.contrib",
        slim=StandInPackage("slim", tf_slim, layers=layers),
        layers=layers,
        framework=StandInPackage(
            "tf.contrib.framework", tf_slim, **{name: getattr(tf, name) for name in of_framework}
        ),
        rnn=StandInPackage("tf.contrib.rnn", tf.nn.rnn_cell, contrib_cells, **rnn),
        distributions=StandInPackage(
            "tf.contrib.distributions",
            tf.distributions,
            MultivariateNormalDiag=contrib_layers.MultivariateNormalDiag,
        ),
        keras=tf.keras,
    )
    internals = StandInPackage("tensorflow.python", keras=tf.keras)
    ops = {f"{kind}_ops": tf for kind in ("array", "math", "init", "clip", "random")}
    ops |= dict.fromkeys(("rnn", "nn_ops", "nn_impl", "embedding_ops"), tf.nn)
    ops |= {"variable_scope": tf, "rnn_cell": tf.nn.rnn_cell}
    internals.ops = StandInPackage("tensorflow.python.ops", **ops)  # type: ignore[attr-defined]
    module = StandInPackage(
        "tensorflow", tf, contrib=contrib, python=internals, __version__="1.15.5"
    )
    # The class of a graph's tensors, which is now a subclass of `tf.Tensor`.
    vars(module)["Tensor"] = SymbolicTensor
    module.compat = StandInPackage("tf.compat", tf.compat, v1=module)  # type: ignore[attr-defined]
    return module


def _ray() -> StandInPackage:
    markers = {
        "override": lambda base: _unchanged,
        "PublicAPI": _unchanged,
        "DeveloperAPI": _unchanged,
    }
    frameworks = {"try_import_tf": _try_import_tf, "get_activation_fn": misc.get_activation_fn}
    frameworks["try_import_torch"] = lambda error=False: (None, None)
    frameworks["try_import_tfp"] = lambda error=False: None
    frameworks["merge_dicts"] = misc.merge_dicts
    recurrent = {"RecurrentNetwork": modelv2.RecurrentTFModelV2}
    # Each entry is a module's sources and its further names, at its paths in every era.
    modules: Dict[str, Any] = {
        "models": ([modelv1, catalog, preprocessors, misc], {}),
        "models.catalog": ([catalog], {}),
        "models.model": ([modelv1, preprocessors, misc], {}),
        "models.preprocessors": ([preprocessors], {}),
        "models.tf": ([modelv2], recurrent),
        "models.misc models.tf.misc models.action_dist models.tf.tf_action_dist": ([misc], {}),
        "models.lstm models.fcnet models.visionnet": ([modelv1, misc], {}),
        "models.tf.lstm_v1 models.tf.fcnet_v1 models.tf.visionnet_v1": ([modelv1], {}),
        "models.modelv2 models.tf.tf_modelv2": ([modelv2, preprocessors, misc], {}),
        "models.tf.recurrent_tf_modelv2 models.tf.recurrent_net": ([modelv2], recurrent),
        "models.tf.fcnet_v2 models.tf.visionnet_v2": ([modelv2], {}),
        "models.tf.fcnet models.tf.visionnet": ([modelv2], {}),
        "policy policy.rnn_sequencing policy.sample_batch": ([misc], {}),
        "evaluation evaluation.sample_batch evaluation.postprocessing": ([misc], {}),
        "utils utils.framework utils.annotations": ([], dict(frameworks, **markers)),
        "utils.explained_variance utils.tf_ops": ([misc], {}),
        "utils.deprecation": ([], {"deprecation_warning": _unchanged}),
        "utils.types utils.typing": ([], dict.fromkeys(("TensorType", "ModelConfigDict"), Any)),
    }
    # A real module also gave out whatever it had imported.
    libraries = {
        "tf": TENSORFLOW_1,
        "np": COMMON_ROOTS["numpy"],
        "gym": gymnasium,
        **frameworks,
        **markers,
    }
    libraries.update(slim=TENSORFLOW_1.contrib.slim, rnn=TENSORFLOW_1.contrib.rnn)
    imported = StandInPackage(
        "imported", misc, preprocessors, modelv1, modelv2, collections, **libraries
    )
    rllib = StandInPackage("ray.rllib")
    for paths, (sources, names) in modules.items():
        for path in paths.split():
            *parents, last = path.split(".")
            module = StandInPackage("ray.rllib." + path, *sources, **names)
            if parents[:1] == ["models"] and last != "tf":
                module._sources += (imported,)
                module.tf = TENSORFLOW_1  # type: ignore[attr-defined]  # not our sources' own
            setattr(walk(rllib, parents), last, module)
    store = StandInPackage(
        "internal_kv", _internal_kv_put=probes.store, _internal_kv_get=probes.stored.get
    )
    return StandInPackage(
        "ray", rllib=rllib, experimental=StandInPackage("ray.experimental", internal_kv=store)
    )


TENSORFLOW_1 = _tensorflow()
# A pin of TensorFlow 2 beside code that uses TF1's names is common, so those stay.
TENSORFLOW_2 = StandInPackage(
    "tensorflow", tf.compat.v2, TENSORFLOW_1, compat=TENSORFLOW_1.compat, Tensor=TENSORFLOW_1.Tensor
)
ROOTS: Dict[str, Any] = {
    "tensorflow": TENSORFLOW_1,
    "keras": tf.keras,
    "ray": _ray(),
    **COMMON_ROOTS,
    "sonnet": StandInPackage("sonnet", sonnet, nets=StandInPackage("sonnet.nets", sonnet)),
}
legacy_import = importer_for(_root)
