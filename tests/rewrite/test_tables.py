"""The API tables, and the imports that we write, hold on the installed TensorFlow and Ray."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from rnn_migrate.knowledge import rllib_names, tensorflow_names
from tests.rewrite.helpers import GOLDEN

CHECK = """
import inspect, json, operator, pkgutil, sys
import tensorflow as tf
kept, moved, resigned, rllib, imports = json.load(sys.stdin)
old = lambda name: operator.attrgetter(name)(tf.compat.v1)
new = lambda name: operator.attrgetter(name)(tf)
def alike(a, b):
    return a is b or inspect.isclass(a) or inspect.signature(a) == inspect.signature(b)
wrong = [name for name in kept if not alike(old(name), new(name))]
wrong += [a for a, b in moved.items() if a != "nest.is_sequence" and not alike(old(a), new(b))]
for name, (today, signature, by_position) in resigned.items():
    entries = [entry.partition(">") for entry in signature.split()]
    was, now = (list(inspect.signature(f).parameters) for f in (old(name), new(today)))
    listed = [a.lstrip("-") for a, _, _ in entries if a != "-_sentinel"]
    mapped = [b or a for a, _, b in entries if a[0] != "-"]
    is_mapped = mapped[:by_position] == now[:by_position] and set(mapped) <= set(now)
    if listed != was[: len(listed)] or not is_mapped:
        wrong.append(name)
for name in rllib:
    pkgutil.resolve_name(name)
for line in imports:
    exec(line, {})
print(json.dumps(wrong))
"""


def imported_by_golden_outputs():
    for path in GOLDEN.glob("*/after/**/*.py"):
        old = Path(str(path).replace("/after/", "/before/"))
        for line in path.read_text().splitlines():
            is_new = not old.exists() or line not in old.read_text().splitlines()
            if is_new and re.match(r"import |from (ray|gymnasium)", line):
                yield line


def test_every_name_means_the_same_today():
    kept = (
        name for name in rllib_names.KEPT if name.startswith(("rllib.models.", "rllib.policy."))
    )
    rllib = [*rllib_names.MOVED.values(), *(f"ray.{name}" for name in kept)]
    tables = [
        sorted(tensorflow_names.KEPT),
        tensorflow_names.MOVED,
        tensorflow_names.RESIGNED,
        rllib,
        sorted(set(imported_by_golden_outputs())),
    ]
    done = subprocess.run(
        [sys.executable, "-c", CHECK],
        input=json.dumps(tables),
        env={**os.environ, "TF_USE_LEGACY_KERAS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert json.loads(done.stdout.splitlines()[-1]) == []
