"""The proof asks today's RLlib what each migrated config comes to, and notices a wrong one."""

import pytest

from rnn_migrate.proof.records.versions import as_it_stands
from rnn_migrate.proof.trainer_settings import compare_settings
from tests.project.trainers.helpers import migrate_script

SCRIPT = """
    parser.add_argument("--run", default="IMPALA")
    args = parser.parse_args()
    ppo.PPOTrainer({"num_sgd_iter": passes(), "vf_share_layers": True, "sample_batch_size": 50})
    tune.run(args.run, config={"env": "maze", "num_envs_per_worker": 3})
    tune.run("DQN", config={"buffer_size": 99})
    tune.run("A3C", config={"env": "maze"})
    tune.run("PG", config={"sample_async": True})
"""


def findings(prover, folder):
    return compare_settings(
        prover, *(as_it_stands(folder / side) for side in ("old", "new"))
    ).findings


@pytest.mark.parametrize("ray", [None, "0.7.7"])
def test_the_migrated_settings_are_the_old_ones(ray, tmp_path, prover, real_prover):
    migrate_script(tmp_path, SCRIPT)
    found = findings(real_prover(ray) if ray else prover, tmp_path)
    verdicts = [finding.verdict for finding in found]
    assert verdicts == ["equivalent"] * 4 + ["unproven"], [finding.summary for finding in found]
    assert ("sample_batch_size", "rollout_fragment_length", "50", "50") in found[0].table


@pytest.mark.parametrize(
    ("right", "wrong", "clue"),
    [
        ('"rollout_fragment_length": 50', '"sample_batch_size": 50', "is 'auto', was 50"),
        ('"num_epochs"', '"num_sgd_iter"', "`num_epochs` is 30"),
        ('"normalize_actions": False,', "", "`normalize_actions` is True, was False"),
    ],
)
def test_a_key_that_today_s_ray_ignores_is_found(right, wrong, clue, tmp_path, prover):
    migrate_script(tmp_path, SCRIPT)
    script = tmp_path / "new/train.py"
    script.write_text(script.read_text().replace(right, wrong, 1))
    first = findings(prover, tmp_path)[0]
    assert (first.verdict, clue in first.summary) == ("different", True)
