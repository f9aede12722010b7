"""The two legacy runtimes, behind the few names that `OldPolicy` uses."""

import copy
import importlib
import platform
import re
from typing import Any, Dict

from rnn_migrate.proof.worker import probes


class Runtime:
    tf: Any
    catalog: Any
    spaces: Any
    defaults: Dict[str, Any]
    importer: Any = None  # replaces __import__ in the user's modules

    def model_defaults(self) -> Dict[str, Any]:
        return copy.deepcopy(self.defaults)

    def select_release(self, setup: Dict[str, Any]) -> None:
        """Behave as the setup's Ray and TensorFlow, where there is a choice."""

    def name_in_checkpoints(self, variable: Dict[str, Any]) -> str:
        return str(variable["name"])

    def versions(self) -> Dict[str, str]:
        tensorflow = importlib.import_module("tensorflow").__version__
        return {"python": platform.python_version(), "tensorflow": tensorflow}


class RealRuntime(Runtime):
    """The old Ray and TensorFlow that this Python has installed. No cluster is started."""

    def __init__(self) -> None:
        import gym
        import ray
        import tensorflow

        self.ray_version = ray.__version__
        if int(re.split(r"\D", self.ray_version)[0]) >= 1:
            raise ImportError("its Ray is {}, which has no ModelV1".format(self.ray_version))
        from ray.rllib.models import catalog, preprocessors

        self.tf = getattr(tensorflow.compat, "v1", tensorflow)
        self.catalog, self.defaults = catalog.ModelCatalog, catalog.MODEL_DEFAULTS
        self.spaces = gym.spaces
        # The registry pickles what it holds, which would cut a class off from its module.
        catalog._global_registry = _Registry()
        # Filtered observations in users' rollouts lie outside their space.
        preprocessors.Preprocessor.check_shape = lambda *_: None
        probes.replace_cluster(ray)

    def versions(self) -> Dict[str, str]:
        return dict(super().versions(), ray=self.ray_version)


class EmbeddedRuntime(Runtime):
    """Today's TensorFlow in TF1 mode, under our own implementation of old RLlib's model layer."""

    def __init__(self) -> None:
        import tensorflow.compat.v1 as tf

        tf.disable_v2_behavior()
        import gymnasium

        from rnn_migrate.proof.oracle import catalog, imports

        self.tf, self.spaces, self.importer = tf, gymnasium.spaces, imports.legacy_import
        self.catalog, self.defaults = catalog.ModelCatalog, catalog.MODEL_DEFAULTS

    def select_release(self, setup: Dict[str, Any]) -> None:
        from rnn_migrate.proof.oracle import release

        release.version, release.tensorflow_major = tuple(setup["ray"]), setup["tensorflow_major"]
        release.loses_masks = setup["loses_masks"]

    def name_in_checkpoints(self, variable: Dict[str, Any]) -> str:
        """Keras 1.15 built a recurrent layer's cell in the layer's own scope."""
        from rnn_migrate.proof.oracle import release

        if release.tensorflow_major == 1 and "DropoutRNNCellMixin" in variable["layer_classes"]:
            return re.sub(r"/(lstm|gru|simple_rnn)_cell(_\d+)?(?=/\w+$)", "", variable["name"])
        return str(variable["name"])


class _Registry:
    def __init__(self) -> None:
        self.entries: Dict[Any, Any] = {}

    def register(self, category: str, key: str, value: Any) -> None:
        self.entries[category, key] = value

    def get(self, category: str, key: str) -> Any:
        if (category, key) not in self.entries:
            raise ValueError("nothing is registered as {!r}".format(key))
        return self.entries[category, key]
