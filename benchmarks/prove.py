"""Times one `rnn-migrate verify` of ten small models against importing RLlib with TensorFlow.

    python benchmarks/prove.py

The target is a ratio of at most 6. Exits 1 if it is missed, or if a model is not equivalent.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GOLDEN = Path(__file__).parents[1] / "golden"
# Nine of the ten are recurrent, which is the slow kind to prove.
CASES = sorted(path.parent.name for path in GOLDEN.glob("*/expected.npz"))
TARGET = 6
IMPORT = [sys.executable, "-c", "import tensorflow, ray.rllib"]


def lay_out(folder: Path) -> None:
    scenarios = []
    for case in CASES:
        for side in ("before", "after"):
            shutil.copytree(GOLDEN / case / side, folder / side / case)
        text = (GOLDEN / case / "scenario.toml").read_text()
        scenarios.append(text.replace('model = "', f'model = "{case}/model.py:'))
    (folder / "scenario.toml").write_text("\n".join(scenarios))


def timed(command: list[str], folder: Path) -> tuple[float, str]:
    environment = os.environ | {"TF_USE_LEGACY_KERAS": "1"}
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start, done.stdout


def main() -> int:
    verify = [sys.executable, "-m", "rnn_migrate", "verify", "before", "after"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lay_out(folder)
        bare = min(timed(IMPORT, folder)[0] for _ in range(3))
        seconds, output = timed(
            [*verify, "--scenario", "scenario.toml", "--format", "json"], folder
        )
    models = json.loads(output)["models"]
    setups = sum(len(model["runs"]) for model in models)
    print(f"import of RLlib with TensorFlow: {bare:.1f} s (best of 3)")
    print(f"verify, {len(models)} models in {setups} setups: {seconds:.1f} s")
    print(f"ratio: {seconds / bare:.1f} (target: at most {TARGET}; {os.cpu_count()} cores)")
    return int(seconds > TARGET * bare)


if __name__ == "__main__":
    sys.exit(main())
