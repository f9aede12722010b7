"""The README's first command and the walk-through, run as they are written."""

import json
import os
import re
import shlex
import shutil
import sys

import pytest

from .support import CHECKOUT, GOLDEN, ON_LOCAL_CLUSTER, TOOL, run, snapshot

EXAMPLE = CHECKOUT / "examples/maze"


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "examples/maze")
    return tmp_path


def test_the_demo_migrates_a_copy_proves_it_and_names_the_report(clone):
    recipe = (CHECKOUT / "Makefile").read_text().split("\ndemo:")[1].split("\n\n")[0]
    arguments = shlex.split(recipe.split("$(BIN)/rnn-migrate")[1].splitlines()[0])
    output = run(*TOOL, *arguments, cwd=clone)
    assert re.search(r"equivalent .*: MazePolicy\n", output) and "expected to run." in output
    assert re.search(r"equivalent .*: Maze\n", output)
    assert "MazePolicy" in (clone / re.search(r"Report: (.*)", output)[1]).read_text()
    assert snapshot(clone / "examples/maze") == snapshot(EXAMPLE)

    # The README's before and after are lines of these two files.
    excerpt = re.search(r"```diff\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)[1]
    for signs, path in ((" -", EXAMPLE / "project"), (" +", clone / "build/demo/project")):
        shown = {line[1:].strip() for line in excerpt.splitlines() if line[:1] in signs}
        lines = {line.strip() for line in (path / "model.py").read_text().splitlines()}
        assert shown - lines <= {"..."}


def test_verify_writes_only_what_was_proven(golden, write, tmp_path):
    proven = golden("lstm_prev_action") / "model.py"
    text = proven.read_text().replace("MemoryPolicy", "NeverBuilt").replace('"memory",', '"never",')
    broken = write("broken.py", text.replace("[-1, units]", "[-1, -1]"))
    config = 'CONFIG = {"model": {"custom_model": "never", "custom_options": {"units": 4}}}\n'
    write("broken_config.py", config)
    before = broken.read_text()
    scenario = GOLDEN / "lstm_prev_action/scenario.toml"
    output = run(
        *TOOL, ".", "--verify", "--scenario", scenario, "--format", "json", cwd=tmp_path, expect=1
    )
    found = json.JSONDecoder().raw_decode(output, output.index('{\n  "schema"'))[0]
    assert [(m["name"], m["status"], m["verdict"]) for m in found["models"]] == [
        ("NeverBuilt", "declined", "unproven"),
        ("MemoryPolicy", "migrated", "equivalent"),
    ]
    assert broken.read_text() == before
    assert (tmp_path / "broken_config.py").read_text() == config
    assert "def forward_rnn" in proven.read_text()


@pytest.mark.slow
def test_the_walkthrough_ends_in_a_policy_that_still_remembers(clone):
    page = (CHECKOUT / "docs/walkthrough.md").read_text()
    assert (EXAMPLE / "project/pyproject.toml").read_text() in page
    _install, *steps = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    script = "".join(steps).replace("--diff\n", "--diff || [ $? = 1 ]\n")
    script = script.replace("\npython ", f"\npython {shlex.quote(str(ON_LOCAL_CLUSTER))} ")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "HOME": str(clone)}
    output = run("bash", "-ec", script, cwd=clone, env=environment)
    returns = [float(number) for number in re.findall(r"(?m)^return ([\d.]+)$", output)]
    assert len(returns) == 3 and returns[0] > 0.9
    from_scratch = [float(number) for number in re.findall(r"(?m)^[01]\.\d+$", output)]
    assert len(from_scratch) == 25 and from_scratch[-1] > 0.9
