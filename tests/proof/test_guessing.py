"""Without a scenario, spaces and options come from the project, the hook and its errors."""

import json

import pytest

from rnn_migrate.analysis.request import Request
from rnn_migrate.errors import MigrateError
from rnn_migrate.project.tree import open_tree
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.rewrite.engine.planner import plan_rewrite
from rnn_migrate.verification import subjects_of_plan
from tests.proof.cases import GOLDEN, MIGRATED
from tests.proof.models import ORIGINAL, QUICK, edited, subject_in
from tests.proof.unstated import ENVIRONMENT, HOOKS, model

# It builds only from Ray 0.7.3 on, and nothing in its project names the version.
NEED_THEIR_RELEASE = ("GivenState",)
MAZE = 'x = tf.concat([tf.layers.flatten(obs["walls"]), obs["lidar"], obs["sound"]], 1)'


def described(prover, folder, body, **files):
    (folder / "old").mkdir()
    for name, text in files.items():
        (folder / "old" / ".".join(name.rsplit("_", 1))).write_text(text)
    return prover.describe(subject_in(folder, model(body), scenario=None))


@pytest.mark.parametrize("name", HOOKS)
def test_a_setup_is_found(prover, tmp_path, name):
    body, expected = HOOKS[name]
    setup = described(prover, tmp_path, body).setup
    assert expected in f"{setup.observation} action {setup.action} {setup.options}"


def test_spaces_that_the_projects_environment_declares(prover, tmp_path):
    original = described(prover, tmp_path, MAZE, maze_py=ENVIRONMENT, sizes_py="BEAMS = 2 ** 2\n")
    parts = dict(
        zip(original.setup.observation.keys, original.setup.observation.children, strict=True)
    )
    assert {key: str(space) for key, space in parts.items()} == {
        "lidar": "Box(0, 1, (8,))",
        "sound": "Box(-1, 1, (6,))",  # The environment does not spell this one out.
        "speed": "Box([-2.5, -inf], [2.5, inf], (2,))",
        "walls": "Box(0, 1, (5, 6), dtype='uint8')",
    }
    assert "Discrete(3) is the one in maze.py:14" in original.assumed[1]


def test_another_models_environment_is_passed_over(prover, tmp_path):
    original = described(prover, tmp_path, "x = dense(obs, 3)", maze_py=ENVIRONMENT)
    assert "Box(-1, 1, (6,)) was guessed" in original.assumed[0]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("run_json", json.dumps({"model": {"custom_options": {"sizes": [3, 5]}}})),
        ("run_yaml", "ppo:\n  model:\n    custom_options:\n      sizes: [3, 5]\n"),
        ("run_py", "WIDE = 5\nconfig['custom_options'] = dict(sizes=[3, WIDE], head=load())\n"),
    ],
)
def test_options_that_the_project_declares(prover, tmp_path, file, text):
    body = "x = dense(dense(obs, custom['sizes'][1]), custom['head'])"
    original = described(prover, tmp_path, body, **{file: text})
    assert original.setup.options == {"sizes": [3, 5], "head": 8}
    assert "{'sizes': [3, 5]} are those in run." in original.assumed[2]
    assert "{'head': 8} were guessed" in original.assumed[3]


def test_the_state_shape_and_release_are_inferred(prover, tmp_path):
    proof = prover.prove(subject_in(tmp_path, scenario=None), QUICK)
    assert proof.verdict == "equivalent", proof.reason
    assumed = " ".join(proof.assumed)
    assert "state_shape is [6, 6]" in assumed
    assert "Ray 0.7.7" in assumed
    assert "observation space Box" in assumed


def test_the_state_shape_of_a_class_that_only_takes_its_state(prover, tmp_path):
    given = edited(ORIGINAL, ("self.state_in = self.state_in or [", "c, h = self.state_in  # ["))
    original = prover.describe(subject_in(tmp_path, given, scenario=None))
    assert original.setup.config["state_shape"] == [6, 6]


def test_when_no_guess_builds_the_furthest_is_shown(prover, tmp_path):
    body = "x = tf.layers.conv2d(obs, 2, 3)\nraise OSError('no licence')"
    with pytest.raises(MigrateError, match=r"write a scenario.*\(11, 11, 3\).*no licence \(model"):
        described(prover, tmp_path, body)


def test_a_missing_module_ends_the_search_at_once(prover, tmp_path):
    with pytest.raises(MigrateError, match="does not build: ModuleNotFoundError"):
        described(prover, tmp_path, "import a_simulator_that_is_not_installed as x")


@pytest.mark.slow
@pytest.mark.parametrize("case", MIGRATED)
def test_golden_case_with_no_scenario(prover, case):
    """As `rnn-migrate PATH --verify`: the rewrite has no scenario either."""
    tree = open_tree([GOLDEN / case / "before"])
    request = Request(tree.requested)
    subjects = subjects_of_plan(tree, request, plan_rewrite(tree, request))
    settings = Thoroughness(seeds=(0,), frameworks=("tf2",), long=False)
    proofs = verify_subjects(prover, subjects, settings).proofs
    assert proofs
    for proof in proofs:
        expected = "unproven" if proof.name in NEED_THEIR_RELEASE else "equivalent"
        assert proof.verdict == expected, f"{proof.name}: {proof.reason}"


def test_the_guess_must_suit_the_loss_too(prover, tmp_path):
    loss = (
        "\n    def custom_loss(self, policy_loss, batch):\n"
        "        return policy_loss + tf.reduce_mean(self.last_layer - batch['obs'])\n"
    )
    subject = subject_in(tmp_path, model("x = dense(obs, 5)") + loss, scenario=None)
    assert prover.describe(subject).setup.observation.shape == (5,)
