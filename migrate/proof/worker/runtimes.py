"""The libraries that a worker runs models on, and the model that it built last."""

import contextlib
import copy
import importlib
import os
import platform
import re
import types
from typing import Any, Callable, Dict, Optional

from rnn_migrate.proof.worker import current, modelv2_original, probes, project, tracing
from rnn_migrate.proof.worker.old_policy import OldPolicy
from rnn_migrate.proof.worker.records import Description, Json
from rnn_migrate.proof.worker.runner import Runner


class Runtime:
    tf: Any = None
    versions: Dict[str, str]
    importer: Any = None  # replaces __import__ in the user's modules
    # Of the last build.
    runner: Any = None
    target: Json
    setup: Json
    pinned: bool

    def build(self, target: Json, setup: Json, pinned_as: Optional[Description] = None) -> Runner:
        """With `pinned_as`, random draws are replaced as they were in that original."""
        if self.runner:
            self.runner.close()
        self.runner, self.target, self.setup, self.pinned = None, target, setup, bool(pinned_as)
        if self.tf:
            probes.pin_noise(self.tf, self.pinned, bool(pinned_as and pinned_as.flat_noise))
            probes.reset_keras(self.tf)
        tracing.lines.clear()
        loaded = project.Project(target, self.importer_for(setup))
        loaded.install()
        with tracing.tracing_lines() if setup["is_original"] else contextlib.ExitStack():
            self.runner = runner = self.construct(loaded, setup)
        return runner

    def construct(self, loaded: project.Project, setup: Json) -> Runner:
        raise NotImplementedError

    def importer_for(self, setup: Json) -> Any:
        """Where the user has no old environment, today's old stack stands in under old names."""
        if not self.setup["is_original"] or os.environ.get("RNN_MIGRATE_FOREIGN_PYTHON"):
            return self.importer
        from rnn_migrate.proof.oracle import modelv2_imports

        modelv2_imports.select_release(setup)
        return modelv2_imports.modelv2_import

    def describe(self) -> Description:
        if self.setup["is_original"]:
            described = modelv2_original.describe(self.runner, self.setup)
        else:
            described = self.runner.describe()
        return described._replace(files=sorted(project.files), lines=sorted(tracing.lines))

    def use_tensorflow(self, tf: Any) -> None:
        self.tf, self.versions = (
            tf,
            {"tensorflow": importlib.import_module("tensorflow").__version__},
        )
        probes.watch_callbacks()

    def use_ray(self) -> None:
        import ray
        from ray.rllib.models import preprocessors

        self.versions["ray"] = ray.__version__
        # Filtered observations in users' rollouts lie outside their space.
        preprocessors.Preprocessor.check_shape = lambda *_: None
        probes.replace_cluster(ray)


class KerasRuntime(Runtime):
    def __init__(self, graph: bool) -> None:
        import tensorflow as tf

        if graph:
            tf.compat.v1.disable_v2_behavior()
            tf.compat.v1.enable_resource_variables()
        tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.config.threading.set_intra_op_parallelism_threads(1)
        getattr(tf.debugging, "disable_traceback_filtering", bool)()  # It slows every op.
        # Keras also traces each LSTM and GRU for cuDNN, which takes longer than all the rest.
        with contextlib.suppress(ImportError):
            recurrent: Any = importlib.import_module("tf_keras.src.layers.rnn.gru_lstm_utils")
            recurrent.function_register = lambda *_, **__: None
        self.use_tensorflow(tf)
        self.use_ray()
        tracing.follow_autograph()
        self.port_class = current.GraphPort if graph else current.EagerPort

    def construct(self, loaded: project.Project, setup: Json) -> Runner:
        return self.port_class(self.tf, loaded, setup)


class TorchRuntime(Runtime):
    def __init__(self) -> None:
        import torch

        from rnn_migrate.proof.worker import torch_variables

        torch.set_num_threads(1)
        self.versions = {"torch": torch.__version__}
        self.use_ray()
        torch_variables.note_sites()

    def construct(self, loaded: project.Project, setup: Json) -> Runner:
        from rnn_migrate.proof.worker.pytorch import TorchModel

        if not any(base.__name__ == "RLModule" for base in loaded.load_class().__mro__):
            return TorchModel.from_project(loaded, setup)
        from rnn_migrate.proof.worker.rlmodule import ModuleRunner

        return ModuleRunner.from_project(loaded, setup)


class LegacyRuntime(Runtime):
    """Behind the few names that `OldPolicy` uses."""

    def __init__(self, tf: Any, catalog: Any, spaces: Any) -> None:
        self.catalog, self.defaults = catalog.ModelCatalog, catalog.MODEL_DEFAULTS
        self.spaces = spaces
        self.use_tensorflow(tf)
        tf.logging.set_verbosity(tf.logging.ERROR)
        tracing.follow_autograph()

    def construct(self, loaded: project.Project, setup: Json) -> Runner:
        return OldPolicy(self, loaded, setup)

    def model_defaults(self) -> Json:
        return copy.deepcopy(self.defaults)

    def select_release(self, setup: Json) -> None:
        """Behave as the setup's Ray and TensorFlow, where there is a choice."""

    def name_in_checkpoints(self, variable: Json) -> str:
        return str(variable["name"])


class RealRuntime(LegacyRuntime):
    """The old Ray and TensorFlow that this Python has installed. No cluster is started."""

    def __init__(self) -> None:
        import gym
        import ray
        import tensorflow

        if int(re.split(r"\D", ray.__version__)[0]) >= 1:
            raise ImportError("its Ray is {}, which has no ModelV1".format(ray.__version__))
        from ray.rllib.models import catalog

        super().__init__(getattr(tensorflow.compat, "v1", tensorflow), catalog, gym.spaces)
        self.use_ray()
        # The registry pickles what it holds, which would cut a class off from its module.
        catalog._global_registry = _Registry()


class EmbeddedRuntime(LegacyRuntime):
    """Today's TensorFlow in TF1 mode, under our own implementation of old RLlib's model layer."""

    def __init__(self) -> None:
        import tensorflow.compat.v1 as tf

        tf.disable_v2_behavior()
        import gymnasium

        from rnn_migrate.proof.oracle import catalog, imports

        def discrete(n: int) -> Any:
            space: Any = gymnasium.spaces.Discrete(n)
            space.n = n  # gym's was no NumPy integer.
            return space

        spaces = types.SimpleNamespace(**{**vars(gymnasium.spaces), "Discrete": discrete})
        super().__init__(tf, catalog, spaces)
        self.importer = imports.legacy_import

    def select_release(self, setup: Json) -> None:
        from rnn_migrate.proof.oracle import release

        release.version, release.tensorflow_major = tuple(setup["ray"]), setup["tensorflow_major"]
        release.loses_masks = setup["loses_masks"]

    def name_in_checkpoints(self, variable: Json) -> str:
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


class BareRuntime(Runtime):
    """For jobs that import what they need."""

    def __init__(self) -> None:
        self.versions = {}


RUNTIMES: Dict[str, Callable[[], Runtime]] = {
    "bare": BareRuntime,
    "real": RealRuntime,
    "embedded": EmbeddedRuntime,
    "tf": lambda: KerasRuntime(graph=True),
    "torch": TorchRuntime,
    "tf2": lambda: KerasRuntime(graph=False),
}
active: Runtime


def start(name: str) -> Dict[str, str]:
    global active
    active = RUNTIMES[name]()
    return {"python": platform.python_version(), **active.versions}
