import math

import pytest

from rnn_migrate.errors import MigrateError
from rnn_migrate.scenario.load import load_scenarios
from rnn_migrate.scenario.spaces import Space, parse_space
from rnn_migrate.scenario.versions import parse_version

from .support import LEGACY

BOX = Space("Box", shape=(2,), low=-1, high=1)
TWO = Space("Discrete", sizes=(2,))
SCENARIO = '[[scenario]]\nmodel = "Net"\nray = "0.7.3"\nobservation = "Box(-1, 1, (2,))"\n'


@pytest.mark.parametrize(
    "text, space",
    [
        ("Box(-1, 1, (2,))", BOX),
        ("Box(-1,\xa01,\xa0(2,))", BOX),
        (" gym.spaces.Box(low=-1., high=+1., shape=[2], dtype=np.float32)\n", BOX),
        ("Box(-np.inf, float('inf'), (2,))", Space("Box", (2,), -math.inf, math.inf)),
        ("Box(0, 255, (4, 4, 3), 'uint8')", Space("Box", (4, 4, 3), 0, 255, "uint8")),
        ("Box(np.array([0, 1]), [2, 3])", Space("Box", (2,), [0, 1], [2, 3])),
        ("MultiDiscrete([3, 4])", Space("MultiDiscrete", sizes=(3, 4))),
        ("MultiBinary(5)", Space("MultiBinary", shape=(5,))),
        ("Tuple(Discrete(2), Box(-1, 1, (2,)))", Space("Tuple", children=(TWO, BOX))),
        ("Tuple([Discrete(2)])", Space("Tuple", children=(TWO,))),
        (
            "Dict(z=Discrete(2), a=Box(-1, 1, (2,)))",
            Space("Dict", keys=("a", "z"), children=(BOX, TWO)),
        ),
        ("Dict({'a b': Discrete(2)})", Space("Dict", keys=("a b",), children=(TWO,))),
    ],
)
def test_spaces_are_read_as_gym_spells_them_and_print_back(text, space):
    assert parse_space(text) == space
    assert parse_space(str(space)) == space


@pytest.mark.parametrize(
    "text, message",
    [
        ("Discret(3)", "Did you mean 'Discrete'"),
        ("box(0, 1, (2,))", "Did you mean 'Box'"),
        ("Box(0, 1, shap=(2,))", "Did you mean 'shape'"),
        ("Box(0, 1, (4))", r"such as \(4,\)"),
        ("Box(0, 1)", "needs one shape"),
        ("Box([0, 0], 1, (3,))", "needs one shape"),
        ("Box(1, 0, (2,))", "above its high bound"),
        ("Box(0, 1, (99999, 99999))", "more than 10,000,000"),
        ("Discrete(0)", "positive whole number"),
        ("Discrete()", "missing a required argument"),
        ("Dict(a=3)", "3 is not a space"),
        ("Discrete(n_actions)", "not evaluated"),
        ("Box(0, 1, (2,)", "never closed"),
        ("Tuple(" * 300 + ")" * 300, "nested"),
    ],
)
def test_a_bad_space_names_its_fault(text, message):
    with pytest.raises(MigrateError, match=message):
        parse_space(text)


def test_space_text_is_never_run(tmp_path):
    with pytest.raises(MigrateError):
        parse_space(f"Discrete(open({str(tmp_path / 'ran')!r}, 'w').write('abc'))")
    assert not (tmp_path / "ran").exists()


def test_versions():
    assert parse_version("v0.7.3") == (0, 7, 3)
    assert parse_version("0.8.0.dev6") == (0, 8, 0)
    with pytest.raises(MigrateError, match="all three numbers"):
        parse_version("0.7")


@pytest.mark.parametrize(
    "content",
    [
        SCENARIO.encode(),
        SCENARIO.replace("\n", "\r\n").encode("utf-8-sig"),
        SCENARIO.encode("utf-16"),
        SCENARIO.replace("[[scenario]]", "[scenario]").encode(),
        SCENARIO.replace("[[scenario]]", "[[tool.rnn-migrate.scenario]]").encode(),
    ],
)
def test_scenario_files_as_people_save_them(write, content):
    (scenario,) = load_scenarios(write("s.toml", content))
    assert (scenario.model, scenario.ray, scenario.observation) == ("Net", (0, 7, 3), BOX)


@pytest.mark.parametrize(
    "line, message",
    [
        ('acton = "Discrete(2)"', "scenario 1: unknown key 'acton'. Did you mean 'action'"),
        ('action = "Discret(2)"', "scenario 1, action: .* Did you mean 'Discrete'"),
        ("action = 2", "text in quotes"),
        ('algorithm = "IMPALLA"', "Did you mean 'IMPALA'"),
        ("config = { vf_share_layer = true }", "Did you mean 'vf_share_layers'"),
        ('config = { use_lstm = "false" }', "use_lstm must be true or false"),
        ("config = {", "not valid TOML"),
        ("[[scenarios]]", "Did you mean 'scenario'"),
        ('[[scenario]]\nmodel = "pkg.Net"', "names no class"),
        ('[[scenario]]\nframework = "pytorch"', "Did you mean 'torch'"),
    ],
)
def test_a_mistyped_scenario_names_itself(write, line, message):
    with pytest.raises(MigrateError, match=message):
        load_scenarios(write("s.toml", SCENARIO + line))


def test_a_model_may_read_config_keys_of_its_own(write):
    extra = "config = { depth = 3 }\nextra_config = { lstm_cell_sizes = [4] }"
    (scenario,) = load_scenarios(write("s.toml", SCENARIO + extra))
    assert scenario.config == {"depth": 3, "lstm_cell_sizes": [4]}


def test_data_paths_start_at_the_scenario_file(write, tmp_path):
    (scenario,) = load_scenarios(write("deep/s.toml", SCENARIO + 'rollouts = "a.npz"'))
    assert scenario.rollouts == (tmp_path / "deep/a.npz",)


@pytest.mark.parametrize(
    ("name", "hint"), [("remembering", "Did you mean 'MemoryPolicy'"), ("Other", "Name the class")]
)
def test_a_scenario_that_names_no_class_stops_the_run(cli, write, name, hint):
    registration = 'ModelCatalog.register_custom_model("remembering", MemoryPolicy)\n'
    write("model.py", f"{LEGACY}from ray.rllib.models import ModelCatalog\n{registration}")
    tables = f'[[scenario]]\nmodel = "MemoryPolicy"\n[[scenario]]\nmodel = "{name}"\n'
    result = cli(".", "--scenario", write("s.toml", tables))
    assert (result.exit_code, hint in result.stderr) == (2, True), result.output
