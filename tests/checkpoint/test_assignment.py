"""Each saved number reaches the variable that held it on old Ray, or there is an error."""

from dataclasses import replace

import numpy as np
import pytest

from rnn_migrate.checkpoint.assign import assign
from rnn_migrate.checkpoint.choose import choose, keep_only
from rnn_migrate.checkpoint.named import match
from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.errors import MigrateError
from rnn_migrate.scenario.spaces import parse_space
from rnn_migrate.weights.variables import Variable
from tests.checkpoint.cases import DATA, REAL, inputs_for


def assigned(prover, saved, subjects, policy="default_policy", earlier=()):
    subject, trial = choose(saved, policy, subjects, None)
    variables = prover.describe(subject).variables
    return assign(saved.policies[policy], saved.layout, variables, trial, earlier)


def without_params(inputs):
    saved, subjects = inputs
    return replace(saved, params=None), subjects


@pytest.mark.parametrize("case", REAL)
def test_every_variable_gets_what_it_held_and_every_number_is_accounted_for(case, prover):
    held = np.load(DATA / case / "expected.npz")
    saved, subjects = inputs_for(case)
    for policy_id, policy in saved.policies.items():
        account = assigned(prover, saved, subjects, policy_id)
        own = {name: x for name, x in held.items() if name.startswith(f"{policy_id}/")}
        weights = {name: x for name, x in own.items() if x.ndim}
        assert [name.split("/")[-1] for name in account.arrays] == [
            name.split("/")[-1] for name in weights
        ]
        np.testing.assert_equal(list(account.arrays.values()), list(weights.values()))
        unused = [name.split("/")[-1] for name in own if name not in weights]
        assert [item.name for item in account.unused] == [*unused, *policy.optimizer]


def test_a_saver_checkpoint_gives_the_same_and_names_its_slots_and_scalars(prover):
    saved, subjects = inputs_for("0.7.7-ppo", DATA / "0.7.7-ppo/saver")
    account = assigned(prover, saved, subjects)
    np.testing.assert_equal(account.arrays, dict(np.load(DATA / "0.7.7-ppo/expected.npz")))
    names = [*account.saved_as.values(), *(item.name for item in account.unused)]
    assert sorted(names) == sorted(saved.policies["default_policy"].weights)


def test_a_script_may_have_saved_the_model_under_a_scope_of_its_own(prover):
    saved, subjects = inputs_for("0.7.7-ppo")
    policy = saved.policies["default_policy"]
    moved = {
        name.replace("default_policy/default_model", "my/agent"): x
        for name, x in policy.weights.items()
    }
    saved.policies["default_policy"] = replace(policy, weights=moved)
    np.testing.assert_equal(assigned(prover, saved, subjects).arrays, dict(policy.weights))


@pytest.mark.parametrize(
    ("case", "changes", "named"),
    [
        # The same length in both releases: only the scalars tell them apart.
        ("0.7.3-ppo", {"ray": (0, 7, 5)}, r"Ray 0\.7\.3 put them.*0\.7\.5 is wrong"),
        ("0.7.5-ppo", {"ray": (0, 7, 3)}, r"Ray 0\.7\.4 to 0\.7\.6 put them"),
        ("0.6.6-ppo", {"ray": (0, 7, 1)}, r"0\.7\.1 is wrong"),
        ("0.7.3-ppo", {"ray": (0, 7, 7)}, r"flat vector.*0\.7\.2 to 0\.7\.6.*given as 0\.7\.7"),
        ("0.7.7-ppo", {"ray": (0, 6, 6)}, "named weights"),
        ("0.7.3-impala", {"algorithm": "A3C"}, "1 are left over after .*value_function/b"),
        ("0.7.3-pg", {"algorithm": "A3C"}, "runs out in .*value_function/w.*algorithm"),
        ("0.7.7-pg", {"algorithm": "A3C"}, "value_function/w is missing"),
        ("0.7.7-ppo", {"algorithm": "DQN"}, "its algorithm is DQN"),
        (
            "0.7.7-ppo",
            {"observation": parse_space("Box(0, 1, (5,))")},
            r"encoder/kernel has shape \(6, 10\).*space",
        ),
        (
            "0.7.7-ppo",
            {"config": {"vf_share_layers": False}},
            "vf_share_layers is False in the scenario, True in params",
        ),
        ("0.7.7-ppo", {"policy": "another"}, "no scenario describes it"),
    ],
)
def test_a_wrong_scenario_is_an_error_that_names_the_cause(case, changes, named, prover):
    with pytest.raises(MigrateError, match=named):
        assigned(prover, *inputs_for(case, **changes))


def test_a_wrong_vf_share_layers_names_the_variables_when_there_is_no_params_file(prover):
    config = {"fcnet_hiddens": [9, 7], "vf_share_layers": True}
    inputs = without_params(inputs_for("0.7.7-two_policies", config=config))
    with pytest.raises(
        MigrateError, match=r"w is missing.*fc0/kernel is left over.*vf_share_layers"
    ):
        assigned(prover, *inputs, "left")


def test_without_a_version_the_scalars_settle_the_order(prover):
    exact, open_ended = (
        assigned(prover, *inputs_for("0.7.3-ppo", ray=ray)) for ray in [(0, 7, 3), None]
    )
    np.testing.assert_equal(open_ended.arrays, exact.arrays)


def test_without_a_version_or_recognisable_scalars_it_does_not_guess(prover):
    saved, subjects = inputs_for("0.7.3-ppo", ray=None)
    saved.params["kl_coeff"] = 0.123  # as if a scheduler had changed it since
    with pytest.raises(MigrateError, match="exact Ray version"):
        assigned(prover, saved, subjects)


def test_a_kl_coeff_that_was_halved_to_nothing_still_shows_a_wrong_version(prover):
    saved, subjects = inputs_for("0.7.3-ppo", ray=(0, 7, 5))
    policy = saved.policies["default_policy"]
    vector = np.concatenate([policy.weights[:-2], np.zeros(2, np.float32)])
    saved.policies["default_policy"] = replace(policy, weights=vector)
    with pytest.raises(MigrateError, match=r"0\.7\.5 is wrong"):
        assigned(prover, saved, subjects)


def test_a_version_that_the_scalars_do_not_confirm_gets_a_note(prover):
    saved, subjects = inputs_for("0.7.3-ppo")
    assert not assigned(prover, saved, subjects).notes
    saved.params["kl_coeff"] = 0.123
    assert "taken at its word" in assigned(prover, saved, subjects).notes[0]


def test_scalars_that_are_lost_among_custom_losss_weights_are_not_guessed_at(prover):
    saved, subjects = inputs_for("0.6.6-own_loss")
    saved.params["kl_coeff"] = 0.123
    with pytest.raises(MigrateError, match="cannot be found among the weights"):
        assigned(prover, saved, subjects)


def test_a_layer_that_an_earlier_policy_created_leads_the_flat_vector(prover):
    held = np.load(DATA / "0.7.3-shared_layer/expected.npz")
    saved, subjects = inputs_for("0.7.3-shared_layer")
    earlier = []
    for policy_id in saved.policies:
        arrays = assigned(prover, saved, subjects, policy_id, earlier).arrays
        earlier += arrays.items()
        assert len(arrays) == 10
        for name, array in arrays.items():
            np.testing.assert_array_equal(array, held[name.replace("default_policy", policy_id)])
    with pytest.raises(MigrateError, match="'right' shares weights with 'left'"):
        keep_only(saved, ["right"])
    assert keep_only(inputs_for("0.7.3-shared_layer")[0], ["left"]) == ["right"]


def test_a_second_policys_unnamed_layers_are_found_whatever_their_class():
    def variable(index, layer, kind):
        name = f"default_policy/{layer}/w"
        return Variable(index, name, "w", (1,), "float32", True, index, (kind,))

    variables = [variable(0, "noisy_gate", "NoisyGate"), variable(1, "noisy_gate_1", "NoisyGate")]
    weights = {"right/noisy_gate_3/w": np.array([3.0]), "right/noisy_gate_2/w": np.array([2.0])}
    account = match(weights, "right", variables, Trial("PPO", ((0, 7, 7),), {}))
    assert [array.item() for array in account.arrays.values()] == [2.0, 3.0]


def test_a_policy_on_another_model_is_not_given_its_neighbours_class():
    saved, subjects = inputs_for("0.7.7-two_policies")
    saved.params["multiagent"]["policies"]["right"][3]["model"]["custom_model"] = None
    assert choose(saved, "left", subjects, None)[0].model.name == "Trunk"
    with pytest.raises(MigrateError, match="no scenario describes it"):
        choose(saved, "right", subjects, None)


def test_null_in_params_json_is_kept_where_it_is_not_the_default():
    saved, subjects = inputs_for("0.7.3-ppo_no_gae")
    saved.params["model"] |= {"fcnet_activation": None, "conv_filters": None}
    subject, _ = choose(saved, "default_policy", subjects, None)
    assert subject.scenarios[0].config == {"fcnet_hiddens": [9, 7], "fcnet_activation": None}


def test_diverged_weights_are_named(prover):
    saved, subjects = inputs_for("0.7.7-ppo")
    saved.policies["default_policy"].weights["default_policy/default_model/pi/b"] = np.full(
        3, np.nan
    )
    with pytest.raises(MigrateError, match="pi/b holds NaN"):
        assigned(prover, saved, subjects)
