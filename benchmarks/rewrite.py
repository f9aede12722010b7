"""How fast the rewrite is, as ratios within one run.

    python benchmarks/rewrite.py [ROUNDS]

The tree is the `rllib` folder of the Ray 0.7.7 that `make envs` installs.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import growth

import rnn_migrate.rules

CHECKOUT = Path(__file__).resolve().parents[1]
ENVIRONMENTS = Path(os.environ.get("RNN_MIGRATE_LEGACY_ENVS", CHECKOUT / ".envs"))
BIN = Path(sys.executable).parent
TOOL = BIN / "rnn-migrate"


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def run_once(command: list[object], folder: Path) -> Cost:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command} failed")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure(commands: dict[str, list[object]], folder: Path, rounds: int) -> list[Cost]:
    """Medians of interleaved rounds."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            shutil.rmtree(folder / "out", ignore_errors=True)
            costs[name].append(run_once(command, folder))
    medians = [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in costs.values()]
    for name, cost in zip(commands, medians, strict=True):
        print(f"{name:38} {cost.wall:7.3f} s {cost.cpu:7.3f} s CPU {cost.megabytes:5.0f} MB")
    return medians


def print_ratio(name: str, slower: Cost, faster: Cost, target: str) -> None:
    wall, cpu = slower.wall / faster.wall, slower.cpu / faster.cpu
    print(f"  {name}: {wall:.1f} ({cpu:.1f} by CPU time); target {target}\n", flush=True)


def copy_rllib(destination: Path) -> None:
    locate = "from importlib.util import find_spec; print(find_spec('ray').origin)"
    ray = subprocess.check_output([ENVIRONMENTS / "ray-0.7.7/python", "-c", locate], text=True)
    rllib = Path(ray.strip()).with_name("rllib")
    shutil.copytree(rllib, destination, ignore=shutil.ignore_patterns("__pycache__"))


def measure_growth(folder: Path, rounds: int) -> None:
    for shape in growth.SHAPES:
        commands: dict[str, list[object]] = {}
        for size in (20, 200):
            project = folder / f"{shape.__name__}_{size}"
            project.mkdir()
            for name, text in shape(size).items():
                (project / name).write_text(text)
            commands[project.name] = [TOOL, project, "--from-ray", "0.7.7", "--out", "out"]
        small, large = measure(commands, folder, rounds)
        print_ratio("ten times the size", large, small, "at most 12")


def main(rounds: int = 3) -> None:
    # pip compiled the other tools when it installed them; it does not compile an editable install.
    for package in (*rnn_migrate.__path__, *rnn_migrate.rules.__path__):
        compileall.compile_dir(package, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        copy_rllib(folder / "one/rllib")
        for number in range(10):
            shutil.copytree(folder / "one", folder / f"ten/copy{number}")
        print(f"{len(list(folder.glob('one/**/*.py')))} files, {os.cpu_count()} cores\n")

        upgrade = [BIN / "tf_upgrade_v2", "--intree", "one", "--outtree", "out"]
        commands = {
            "tf_upgrade_v2": upgrade,
            "the models": [TOOL, "one", "--models-only", "--out", "out"],
            "the whole project": [TOOL, "one", "--out", "out"],
            "the models of ten such trees": [TOOL, "ten", "--models-only", "--out", "out"],
        }
        upgrader, one, whole, ten = measure(commands, folder, rounds)
        print_ratio("models, times faster", upgrader, one, "at least 8, aiming for 10")
        print_ratio("whole project, times faster", upgrader, whole, "at least 3")
        print_ratio("ten trees over one", ten, one, "at most 11, under 500 MB")

        measure_growth(folder, rounds)

        # As pre-commit calls it, in a repository that does hold legacy models elsewhere.
        (folder / "one/.git").mkdir()
        hook = [TOOL, "rewrite", "--force-exclude"]
        plain = [f"rllib/utils/{name}.py" for name in ("memory", "timer", "window_stat")]
        using_rllib = [
            f"rllib/utils/{name}.py" for name in ("error", "filter_manager", "policy_client")
        ]
        using_tensorflow = [f"rllib/utils/{name}.py" for name in ("seed", "tf_run_builder")]
        shutil.copy(CHECKOUT / "golden/lstm_prev_action/after/model.py", folder / "one/current.py")
        commands = {
            "import click": [sys.executable, "-c", "import click"],
            "hook, three plain files": [*hook, *plain],
            "hook, three files that import RLlib": [*hook, *using_rllib],
            "hook, two files that use TensorFlow": [*hook, *using_tensorflow],
            "hook, a model that is current": [*hook, "current.py"],
        }
        click, *hooks = measure(commands, folder / "one", 10 * rounds)
        for name, cost in zip(list(commands)[1:], hooks, strict=True):
            print_ratio(f"{name} over import click", cost, click, "at most 1.5")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
