"""What a project must install to run on each target. A test holds these to constraints/."""

from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.targets import NEWEST_TARGET, OLDEST_TARGET

PYTHON = "3.11"
RAY_EXTRAS = {"air", "all", "client", "data", "default", "serve", "train"}  # beyond `rllib`'s
# By distribution, as version specifiers.
PINS: dict[RayVersion, dict[str, str]] = {
    NEWEST_TARGET: {
        "ray": "==2.61.0",
        "gymnasium": "==1.2.2",
        "tensorflow": "==2.22.0",
        "tf-keras": "==2.22.0",
        "torch": ">=2.2",
        "shimmy": ">=2",
        "tensorflow-probability": ">=0.25",
    },
    OLDEST_TARGET: {
        "ray": "==2.9.3",
        "gymnasium": "==0.28.1",
        "tensorflow": "==2.15.1",
        "torch": ">=2.2",
        "shimmy": "<2",
        "tensorflow-probability": "==0.23.0",
        "numpy": "<2",
        "pandas": "<2.2",
        "pyarrow": "<15",
        "setuptools": "<70",
        "click": "<8.2",
    },
}
# Those without which the target does not import.
BOUNDS = ("numpy", "pandas", "pyarrow", "setuptools", "click")
# The last gym that installs on Python 3.11 with its old `reset` and `step`.
OLD_GYM = "==0.23.1"
RENAMED = {"tensorflow-gpu": "tensorflow", "tensorflow-cpu": "tensorflow", "pytorch": "torch"}
# Parts of the old stack, which today's does not install with.
OBSOLETE = frozenset(
    """dataclasses enum34 funcsigs futures keras keras-applications keras-preprocessing pickle5
    tensorflow-base tensorflow-estimator tensorflow-tensorboard typing""".split()  # noqa: SIM905
)
# Today's Ray or TensorFlow needs a later version than an old project pins, or the old one has no
# wheel for Python 3.11. They are left for the installer to choose.
UNPINNED = frozenset(
    """absl-py aiohttp astor astunparse attrs cffi click cloudpickle colorama cython dm-tree
    filelock flatbuffers gast google-pasta grpcio h5py jsonschema kiwisolver lz4 markdown
    markupsafe matplotlib msgpack numba numpy opencv-python opencv-python-headless
    opt-einsum packaging pandas pillow protobuf psutil py-spy pyarrow pygame pyglet
    python-dateutil pytz pyyaml redis requests scikit-image scikit-learn scipy setproctitle
    setuptools six tensorboard tensorboardx tensorflow-probability termcolor torchvision
    mkl-fft mkl-random mkl-service numpy-base pip
    typing-extensions urllib3 werkzeug wheel wrapt""".split()  # noqa: SIM905
)


def needs_legacy_keras(target: RayVersion) -> bool:
    """From TensorFlow 2.16 `tf.keras` is Keras 3, with which RLlib cannot train."""
    return "tf-keras" in PINS[target]
