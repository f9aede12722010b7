"""What a ModelV2 of Ray 1.x or 2.x gets when it imports Ray: today's old stack, by old names."""

import importlib.util
import types
from typing import Any, Dict

from rnn_migrate.proof.oracle import release
from rnn_migrate.proof.oracle.stand_ins import COMMON_ROOTS, NotEmbedded, importer_for

# After "ray.rllib.". A name in a module that moved stands under the module's new name.
MOVED = {
    "agents": "algorithms",
    "evaluation.sample_batch": "policy.sample_batch",
    "models.model": "models.modelv2",
    "models.tf.fcnet_v2": "models.tf.fcnet",
    "models.tf.visionnet_v2": "models.tf.visionnet",
    "models.tf.misc.get_activation_fn": "models.utils.get_activation_fn",
    "utils.framework.get_activation_fn": "models.utils.get_activation_fn",
    "utils.space_utils": "utils.spaces.space_utils",
    "utils.tf_ops": "utils.tf_utils",
    "utils.torch_ops": "utils.torch_utils",
    "utils.torch_utils.convert_to_non_torch_type": "utils.numpy.convert_to_numpy",
    "utils.types": "utils.typing",
    "utils.typing.PartialTrainerConfigDict": "utils.typing.PartialAlgorithmConfigDict",
    "utils.typing.TrainerConfigDict": "utils.typing.AlgorithmConfigDict",
}
_RLLIB = "ray.rllib."


def add_time_dimension(
    padded_inputs: Any,
    seq_lens: Any = None,
    framework: str = "tf",
    time_major: bool = False,
    max_seq_len: Any = None,
) -> Any:
    """From Ray 1.0 to 2.0 it took the number of steps, and before and since the lengths."""
    from ray.rllib.policy.rnn_sequencing import add_time_dimension as todays

    if seq_lens is None:
        seq_lens = padded_inputs[::max_seq_len]  # Only its length is read.
    steps = todays(padded_inputs, seq_lens=seq_lens, framework=framework, time_major=time_major)
    if framework != "torch":
        steps.set_shape([None, None, *padded_inputs.shape[1:]])
    return steps


class OldRay(types.ModuleType):
    """Stands for today's module of its name."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "add_time_dimension":
            return add_time_dimension
        if name == "valid_padding" and release.version < (0, 8, 7):
            name = "same_padding"
        path = self.__name__ + "." + name
        if path == _RLLIB + "utils.deprecation":
            return importlib.import_module("ray._common.deprecation")
        moved = MOVED.get(path[len(_RLLIB) :]) if path.startswith(_RLLIB) else None
        found = _look_up(_RLLIB + moved if moved else path)
        is_rays = isinstance(found, types.ModuleType) and found.__name__.startswith("ray.")
        return OldRay(found.__name__) if is_rays else found


def _look_up(path: str) -> Any:
    module, _, name = path.rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except AttributeError:
        if importlib.util.find_spec(module).submodule_search_locations:  # type: ignore[union-attr]
            if importlib.util.find_spec(path):
                return importlib.import_module(path)
        raise NotEmbedded(path) from None


def select_release(setup: Dict[str, Any]) -> None:
    """Refuses what today's old stack computes otherwise than the setup's libraries did."""
    release.version, config = tuple(setup["ray"]), setup["config"]
    stacked = config.get("use_lstm") and release.version >= (1, 0, 0)
    fed_actions = (
        stacked and config.get("lstm_use_prev_action") and setup["action"]["kind"] != "Box"
    )
    differences = {
        "raw MultiDiscrete observations": release.version < (1, 2, 0)
        and _has_multi_discrete(setup["observation"]),
        "raw previous actions under use_lstm": fed_actions and release.version < (1, 1, 0),
        "use_lstm of Ray 0.8": config.get("use_lstm") and not stacked,
        "Keras of TensorFlow 1": setup["framework"] != "torch" and setup["tensorflow_major"] == 1,
    }
    for what in (what for what, applies in differences.items() if applies):
        raise NotEmbedded(what)


def _has_multi_discrete(space: Dict[str, Any]) -> bool:
    return space["kind"] == "MultiDiscrete" or any(map(_has_multi_discrete, space["children"]))


modelv2_import = importer_for({**COMMON_ROOTS, "ray": OldRay("ray")}.get)
