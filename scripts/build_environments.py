"""Build the extra Python environments that the tests use, in .envs/.

    python scripts/build_environments.py [legacy] [older-target] [shimmy] [python-3.12] ...

Each ends up as an executable, .envs/<name>/python, or as packages to put on the path.
One that is up to date is left alone.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
ENVIRONMENTS = Path(os.environ.get("RNN_MIGRATE_LEGACY_ENVS", CHECKOUT / ".envs")).absolute()
LEGACY_RAY_VERSIONS = ("0.6.6", "0.7.3", "0.7.7", "0.8.7")


def run(*command: object) -> None:
    subprocess.run([str(part) for part in command], check=True)


def installed_python(version: str) -> Path | None:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    on_path = shutil.which(f"python{version}")
    for python in filter(None, [on_path, *pyenv.glob(f"versions/{version}.*/bin/python")]):
        # A version manager's shim is on the path even for a version that it will not run.
        probe = subprocess.run([python, "-c", "import ctypes, ensurepip, ssl"], capture_output=True)
        if probe.returncode == 0:
            return Path(python)
    return None


def create(folder: Path, version: str) -> Path:
    """An empty environment, from an installed Python of that version or else from conda-forge."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if python := installed_python(version):
        run(python, "-m", "venv", folder)
    elif conda:
        channel = ("--override-channels", "-c", "conda-forge")
        run(conda, "create", "-q", "-y", "-p", folder, *channel, f"python={version}", "pip")
    else:
        sys.exit(f"Python {version} is needed: install it, or install micromamba, and run again.")
    return folder / "bin" / "python"


def install(python: Path, *arguments: object) -> None:
    run(python, "-m", "pip", "install", "-qq", "--disable-pip-version-check", *arguments)


def write_launcher(name: str, python: Path, first_on_path: Path | None = None) -> None:
    """Paths start at the launcher, so the folder can be moved or cached."""
    launcher = ENVIRONMENTS / name / "python"
    launcher.parent.mkdir(exist_ok=True)
    lines = ["#!/bin/sh", 'envs=$(cd "$(dirname "$0")/.." && pwd)']
    if first_on_path:
        packages = first_on_path.relative_to(ENVIRONMENTS)
        lines.append(f'export PYTHONPATH="$envs/{packages}${{PYTHONPATH:+:$PYTHONPATH}}"')
    lines.append(f'exec "$envs/{python.relative_to(ENVIRONMENTS)}" "$@"\n')
    launcher.write_text("\n".join(lines))
    launcher.chmod(0o755)


def build_legacy(folder: Path, pins: Path) -> None:
    """One TensorFlow 1.15 serves every old Ray, each of which is a folder put first on the path."""
    python = create(folder, "3.7")
    install(python, "pip==24.0", "wheel")  # the pip of Python 3.7 knows too few wheel tags
    install(python, "--no-deps", "-r", pins)
    for version in LEGACY_RAY_VERSIONS:
        overlay = None
        if f"ray=={version}" not in pins.read_text().split():
            overlay = folder / f"ray-{version}"
            install(python, "--no-deps", "--target", overlay, f"ray=={version}")
        write_launcher(f"ray-{version}", python, overlay)


def build_older_target(folder: Path, pins: Path) -> None:
    python = create(folder, "3.11")
    install(python, "-r", pins)
    write_launcher(folder.name, python)


def build_packages(folder: Path, pins: Path) -> None:
    """Kept out of .venv, where an old `import gym` must fail."""
    install(Path(sys.executable), "--no-deps", "--target", folder, "-r", pins)


def build_bare_python(folder: Path, pins: Path) -> None:
    write_launcher(folder.name, create(folder, folder.name.removeprefix("python-")))


BUILDERS = {
    "legacy": build_legacy,
    "older-target": build_older_target,
    "shimmy": build_packages,
    "python-3.12": build_bare_python,
    "python-3.13": build_bare_python,
}


def build(name: str) -> None:
    folder, pins = ENVIRONMENTS / name, CHECKOUT / "constraints" / f"{name}.txt"
    recipe = Path(__file__).read_bytes() + (pins.read_bytes() if pins.exists() else b"")
    stamp = folder / f".built-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if not stamp.exists():
        print(f"Building {folder}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        BUILDERS[name](folder, pins)
        stamp.touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: all")
    names = parser.parse_args().names or list(BUILDERS)
    if unknown := set(names) - set(BUILDERS):
        parser.error(f"unknown environment: {', '.join(sorted(unknown))}")
    ENVIRONMENTS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(max_workers=2) as pool:
        list(pool.map(build, names))


if __name__ == "__main__":
    main()
