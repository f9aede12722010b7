import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
GOLDEN = CHECKOUT / "golden"
TOOL = [sys.executable, "-m", "rnn_migrate"]
ON_LOCAL_CLUSTER = Path(__file__).with_name("on_local_cluster.py")
LEGACY = (GOLDEN / "lstm_prev_action/before/model.py").read_text()
DECLINED = """\
import tensorflow as tf
from ray.rllib.models import Model


class Exotic(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        hidden = tf.contrib.framework.no_such_layer(input_dict["obs"])
        return tf.layers.dense(hidden, num_outputs), hidden
"""


def snapshot(folder):
    """The bytes of every file, by relative path."""
    files = (p for p in folder.rglob("*") if p.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in files
        if not {".git", "__pycache__"} & set(path.relative_to(folder).parts)
    }


def run(*command, expect=0, **options):
    """What the command printed, on either stream, once it has exited as expected."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(list(map(str, command)), text=True, **streams, **options)
    assert done.returncode in (expect if isinstance(expect, tuple) else [expect]), done.stdout[
        -5000:
    ]
    return done.stdout


def commit_all(folder):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    run("git", "init", "-q", cwd=folder)
    run("git", "add", "-A", cwd=folder)
    run("git", *identity, "commit", "-qm", "Add the files", "--no-gpg-sign", cwd=folder)
