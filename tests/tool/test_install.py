"""The package as users get it: a wheel, a git URL or a pre-commit hook, away from the checkout."""

import os
import re
import shutil
import sys
import tomllib
import zipfile

import pytest
import yaml

from .support import CHECKOUT, GOLDEN, LEGACY, TOOL, commit_all, run, snapshot

DECLARED = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
PROJECT = DECLARED["project"]
PINS = {**os.environ, "PIP_CONSTRAINT": str(CHECKOUT / "constraints/current.txt")}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What an install needs of the working tree, as a git repository."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("migrate", "rules"):
        shutil.copytree(
            CHECKOUT / name,
            folder / name,
            ignore=shutil.ignore_patterns("__pycache__", ".ruff_cache"),
        )
    for name in ("pyproject.toml", ".pre-commit-hooks.yaml"):
        shutil.copy(CHECKOUT / name, folder)
    commit_all(folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built with the lowest declared setuptools. An install from git takes the newest."""
    folder = tmp_path_factory.mktemp("wheel")
    run("git", "clone", "-q", repository, folder / "source")
    tools = lowest(DECLARED["build-system"]["requires"])
    run(sys.executable, "-m", "pip", "install", "--target", folder / "tools", "wheel", *tools)
    build = (sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder)
    run(*build, folder / "source", env={**os.environ, "PYTHONPATH": str(folder / "tools")})
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Every golden case side by side, and what this checkout makes of them."""
    before, after = tmp_path_factory.mktemp("before"), tmp_path_factory.mktemp("after")
    for case in GOLDEN.glob("*/after"):
        shutil.copytree(case.with_name("before"), before / case.parent.name)
    run(*TOOL, before, "--out", after, expect=(0, 1))
    assert snapshot(after) != snapshot(before)
    return before, snapshot(after)


def install(python, requirement, folder, *more, env=PINS):
    run(python, "-m", "venv", "--without-pip", folder)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin/python")
    run(*pip, "install", "--no-compile", requirement, *more, env=env)
    return folder / "bin/rnn-migrate"


def test_the_wheel_holds_every_file_under_one_import_name(repository, wheel):
    packaged = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packaged == {
        *(f"rnn_migrate/{name}" for name in snapshot(repository / "migrate")),
        *(f"rnn_migrate/rules/{name}" for name in snapshot(repository / "rules")),
    }


@pytest.mark.parametrize("version", ["3.12", "3.13"])
def test_newer_pythons_write_the_same_bytes(wheel, corpus, extra_python, tmp_path, version):
    tool = install(extra_python(f"python-{version}"), wheel, tmp_path / "venv")
    before, expected = corpus
    run(tool, before, "--out", "new", cwd=tmp_path, expect=(0, 1))
    assert snapshot(tmp_path / "new") == expected


def lowest(requirements):
    return [requirement.replace(">=", "==") for requirement in requirements]


def test_the_lowest_declared_versions_write_the_same_code(wheel, corpus, tmp_path):
    pins = lowest(PROJECT["dependencies"])
    tool = install(sys.executable, wheel, tmp_path / "venv", *pins, env=None)
    before, expected = corpus
    run(tool, before, "--out", "new", cwd=tmp_path, expect=(0, 1))
    assert snapshot(tmp_path / "new") == expected


@pytest.mark.parametrize("extra", ["verify", "torch", "rlmodule"])
def test_each_lower_bound_of_an_extra_is_a_version_that_the_tests_run(extra):
    files = (CHECKOUT / "constraints" / name for name in ("current.txt", "older-target.txt"))
    text = "".join(file.read_text() for file in files).lower().replace("_", "-")
    tested = {re.sub(r"-cpu|\[rllib]|(\.0)+$", "", line) for line in text.splitlines()}
    bounds = lowest(PROJECT["optional-dependencies"][extra])
    assert {bound.replace("[rllib]", "") for bound in bounds} <= tested


@pytest.mark.slow
def test_the_lowest_declared_versions_prove_a_port(wheel, golden, tmp_path):
    """Ray's and TensorFlow's are those of the older target, with what they need to import."""
    older = CHECKOUT / "constraints/older-target.txt"
    declared = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["verify"]]
    pins = lowest(name for name in declared if not name.startswith(("ray", "tensorflow")))
    tool = install(sys.executable, wheel, tmp_path / "venv", "-r", older, *pins, env=None)
    golden("lstm_prev_action", "project")
    options = ("--verify", "--scenario", GOLDEN / "lstm_prev_action/scenario.toml")
    assert "equivalent" in run(tool, "project", *options, "--report", "report", cwd=tmp_path)
    shutil.rmtree(tmp_path / "venv")


def test_from_a_git_url_without_the_extras(repository, write, tmp_path):
    tool = install(sys.executable, f"git+{repository.as_uri()}", tmp_path / "venv")
    model = write("project/model.py", LEGACY)
    output = run(tool, "project", "--verify", cwd=tmp_path, expect=2)
    assert "pip install" in output and "Traceback" not in output
    assert model.read_text() == LEGACY
    run(tool, "project", cwd=tmp_path)
    assert "def forward_rnn" in model.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_with_the_extras(repository, wheel, tmp_path, source):
    # Older pips take a named git URL only with a host in it.
    url = wheel.as_uri() if source == "wheel" else f"git+file://localhost{repository}"
    tool = install(sys.executable, f"rnn-migrate[verify] @ {url}", tmp_path / "venv")
    shutil.copytree(CHECKOUT / "examples/maze/project", tmp_path / "project")
    assert "equivalent" in run(tool, "project", "--verify", "--report", "report", cwd=tmp_path)
    assert "MazePolicy" in (tmp_path / "report/report.html").read_text()
    shutil.rmtree(tmp_path / "venv")


@pytest.fixture(scope="module")
def hook_home(tmp_path_factory):
    return tmp_path_factory.mktemp("pre-commit")


@pytest.fixture
def pre_commit(repository, hook_home, golden, write, tmp_path):
    """The real pre-commit, in a scratch repository whose model is spread over two files."""
    hooks = yaml.safe_load((repository / ".pre-commit-hooks.yaml").read_text())
    revision = run("git", "rev-parse", "HEAD", cwd=repository).strip()
    entry = {"repo": str(repository), "rev": revision, "hooks": [{"id": h["id"]} for h in hooks]}
    write(".pre-commit-config.yaml", yaml.safe_dump({"repos": [entry]}))
    write("unrelated.py", "x = 1\n")
    golden("across_files")
    commit_all(tmp_path)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**PINS, "PRE_COMMIT_HOME": str(hook_home), "PATH": path}

    def run_hook(*arguments, expect):
        command = (sys.executable, "-m", "pre_commit", "run", *arguments)
        return run(*command, cwd=tmp_path, env=environment, expect=expect)

    return run_hook


def test_the_hooks_check_and_rewrite(pre_commit, hook_home, tmp_path):
    def changed():
        return run("git", "diff", "--name-only", cwd=tmp_path).split()

    pre_commit("--files", "unrelated.py", expect=0)
    assert "would migrate GatedAgent" in pre_commit("rnn-migrate-check", "--all-files", expect=1)
    assert changed() == []

    assert "files were modified" in pre_commit("rnn-migrate", "--files", "model.py", expect=1)
    assert changed() == ["model.py", "parts.py"]
    pre_commit("--all-files", expect=0)

    installed = {path.name for path in hook_home.glob("*/py_env-*/lib/*/site-packages/*")}
    assert "libcst" in installed and not installed & {"tensorflow", "ray", "numpy"}


@pytest.mark.slow
def test_the_manual_hook_proves_the_rewrite(pre_commit, write, tmp_path):
    scenario = (GOLDEN / "across_files/scenario.toml").read_text()
    write("pyproject.toml", scenario.replace("[[scenario]]", "[[tool.rnn-migrate.scenario]]"))
    run(*TOOL, ".", cwd=tmp_path)
    output = pre_commit("rnn-migrate-verify", "--hook-stage", "manual", "-a", "-v", expect=0)
    assert "equivalent" in output
