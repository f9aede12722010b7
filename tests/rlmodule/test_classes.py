"""The rewrite of PyTorch classes, as text. What the text computes is in test_running.py."""

import ast

import pytest

from tests.project.helpers import migrate_project
from tests.rewrite.helpers import migrate_files
from tests.rlmodule.helpers import (
    CASES,
    case_names,
    converted,
    migrate_case,
    model_source,
    reviewed,
)


def convert(tmp_path, source, **files):
    return migrate_project(tmp_path, {"model.py": source, **files}, ray=None, to_rlmodule=True)


def class_lengths(paths):
    classes = (n for p in paths for n in ast.parse(p.read_text()).body if hasattr(n, "bases"))
    return {node.name: node.end_lineno - node.lineno + 1 for node in classes}


@pytest.mark.parametrize("case", case_names())
def test_golden_case(case, tmp_path):
    result, after = migrate_case(case), (CASES / case / "after").glob("*.py")
    assert reviewed(case) == {path.name: path.read_text() for path in after}
    assert migrate_case(case, converted(case, tmp_path)).changed == {}
    assert set(result.statuses.values()) == {"migrated"}
    assert not any("models.modelv2" in text or "ModelV2" in text for text in result.files.values())
    old = class_lengths((CASES / case / "before").glob("*.py"))
    new = class_lengths((CASES / case / "after").glob("*.py"))
    assert all(new[name] <= 1.5 * old[name] for name in old.keys() & new.keys())


def test_a_plain_run_leaves_a_working_class_alone(tmp_path):
    assert migrate_project(tmp_path, {"model.py": model_source()}, ray=None).changed == {}


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("# ", "# é "),
    ],
    ids=["crlf", "tabs", "accents"],
)
def test_the_form_of_the_file_is_kept(tmp_path, as_saved):
    name = "memories.py"
    old, new = ((CASES / "torch_models" / side / name).read_text() for side in ("before", "after"))
    result = migrate_files(tmp_path, {name: as_saved(old)}, to_rlmodule=True)
    body = "class Memory"
    assert result.changed[name].partition(body)[2] == as_saved(new).partition(body)[2]


INNER = "from model import Net as Inner"
VIEW = "from ray.rllib.policy.view_requirement import ViewRequirement"
DECLINED = {
    "input of the loss": ("RNN131", {"extra": 'def custom_loss(self, loss, b): b["infos"]'}),
    "rows of the batch": ("RNN131", {"forward": "len(input_dict)"}),
    "popped option": ("RNN132", {"init": 'model_config["custom_model_config"].pop("scale", 1)'}),
    "retired option": ("RNN132", {"init": 'model_config["lstm_use_prev_action_reward"]'}),
    "second name": ("RNN132", {"extra": "predict = forward"}),
    "computed key": ("RNN131", {"forward": "input_dict[self.key]"}),
    "other input": ("RNN131", {"forward": 'input_dict.get("is_training")'}),
    "input in a helper": (
        "RNN131",
        {"forward": "self.look(input_dict.copy())", "extra": 'def look(self, b): b.get("infos")'},
    ),
    "kept inputs": (
        "RNN131",
        {"forward": "self.inputs = input_dict", "extra": 'def f(self): self.inputs["t"]'},
    ),
    "probed input": ("RNN131", {"forward": '"prev_actions" in input_dict'}),
    "view of the state": (
        "RNN131",
        {
            "imports": VIEW,
            "init": 'self.view_requirements["frames"] = ViewRequirement("state_out_0")',
        },
    ),
    "other observations": (
        "RNN131",
        {
            "imports": VIEW,
            "init": 'self.view_requirements["obs"] = ViewRequirement("obs", shift="-3:0")',
        },
    ),
    "ModelV2 method": ("RNN130", {"forward": "self.context()"}),
    "catalog": (
        "RNN130",
        {
            "imports": "from ray.rllib.models import ModelCatalog",
            "init": "ModelCatalog.get_model_v2()",
        },
    ),
    "nested model": ("RNN130", {"extra": "def twin(self, *a): return Net(*a).context()"}),
    "taken name": ("RNN132", {"extra": "setup = None"}),
    "module first": ("RNN131", {"bases": "nn.Module, TorchModelV2"}),  # It got no `obs_flat`.
    "module first, through a base": (
        "RNN131",
        {"imports": "class Body(nn.Module): ...", "bases": "Body, TorchModelV2"},
    ),
    "mixin that builds its bases": (
        "RNN132",
        {
            "imports": "class Mixin:\n    def __init__(self):\n        super().__init__()",
            "bases": "Mixin, TorchModelV2, nn.Module",
        },
    ),
    "foreign base": (
        "RNN132",
        {"imports": "from elsewhere import Mixin", "bases": "TorchModelV2, Mixin, nn.Module"},
    ),
}


@pytest.mark.parametrize(("code", "parts"), DECLINED.values(), ids=DECLINED)
def test_declined(tmp_path, code, parts):
    result = convert(tmp_path, model_source(**parts))
    assert (result.statuses, result.codes, result.changed) == ({"Net": "declined"}, [code], {})


def test_a_base_class_stays_with_its_declined_subclass(tmp_path):
    heir = "from model import Net\n\n\nclass Heir(Net):\n    def context(self): ...\n"
    result = convert(tmp_path, model_source(), **{"heir.py": heir})
    assert (result.codes, result.changed) == (["RNN130", "RNN109"], {})


def test_a_model_stays_with_the_declined_model_that_holds_it(tmp_path):
    outer = model_source("self.inner = Inner(obs_space)", "self.context()", imports=INNER)
    result = convert(
        tmp_path, model_source(), **{"outer.py": outer.replace("class Net", "class O")}
    )
    assert (result.statuses, result.changed) == ({"Net": "declined", "O": "declined"}, {})


def test_an_input_that_only_the_project_supplied_is_listed(tmp_path):
    result = convert(tmp_path, model_source(forward='input_dict.get("opponent")'))
    assert (result.statuses, result.codes) == ({"Net": "migrated"}, ["RNN233"])


@pytest.mark.parametrize(("ray", "code"), [("1.8.0", "RNN131"), ("1.9.0", "RNN234")])
def test_is_training_is_settled_only_where_it_was_lost(tmp_path, ray, code):
    files = {"model.py": model_source(forward="self.train(input_dict.is_training)")}
    result = migrate_project(tmp_path, files, ray=ray, to_rlmodule=True)
    assert result.codes == [code]
    assert ("self.train(False)" in result.files["model.py"]) == (code == "RNN234")


def test_a_function_that_only_prints_may_see_the_whole_batch(tmp_path):
    show = "def show(self, batch):\n    for key in batch:\n        print(key)"
    result = convert(tmp_path, model_source(forward="self.show(input_dict)", extra=show))
    assert result.statuses == {"Net": "migrated"}


@pytest.mark.parametrize(("ray", "codes"), [("1.13.0", []), ("2.9.3", ["RNN236"])])
def test_a_model_that_acted_a_step_late_is_told_so(tmp_path, ray, codes):
    view = 'self.view_requirements["paid"] = ViewRequirement("rewards", shift="-3:-1")'
    files = {"model.py": model_source(view, imports=VIEW)}
    assert migrate_project(tmp_path, files, ray=ray, to_rlmodule=True).codes == codes


@pytest.mark.parametrize("ray", ["1.11.1", "1.13.0"])
def test_a_model_whose_sequences_were_mixed_up_is_told_so(tmp_path, ray):
    config = 'config = {"custom_model": "Net", "_time_major": True}\n'
    files = {"model.py": model_source(), "train.py": config}
    codes = migrate_project(tmp_path, files, ray=ray, to_rlmodule=True).codes
    assert ("RNN237" in codes) == (ray == "1.11.1")


def test_the_one_key_for_the_last_action_and_reward_follows_the_config(tmp_path):
    files = {"model.py": model_source('self.both = model_config["lstm_use_prev_action_reward"]')}
    text = migrate_project(tmp_path, files, ray="1.0.1", to_rlmodule=True).changed["model.py"]
    assert 'model_config["lstm_use_prev_action"]' in text
    assert "lstm_use_prev_action=False" in text


def test_a_config_that_is_spread_has_all_its_defaults(tmp_path):
    text = convert(tmp_path, model_source("encoder(**model_config)")).changed["model.py"]
    assert 'fcnet_activation="tanh"' in text


def test_a_network_whose_other_methods_are_used_stays_rllibs(tmp_path):
    line = "from ray.rllib.models.torch.fcnet import FullyConnectedNetwork"
    source = model_source("FullyConnectedNetwork(obs_space).variables()", imports=line)
    assert convert(tmp_path, source).codes == ["RNN230"]


def test_unpacking_under_another_name_gets_no_extra_padding(tmp_path):
    line = "from torch.nn.utils.rnn import pad_packed_sequence as unpack"
    text = convert(tmp_path, model_source(forward="unpack(state)", imports=line)).changed[
        "model.py"
    ]
    assert "trimmed(batch)" in text


def test_varied_classes_stay_short(tmp_path):
    old = class_lengths((CASES / "varied_torch/before").glob("*.py"))
    new = class_lengths(converted("varied_torch", tmp_path).glob("*.py"))
    assert {name for name in old if new[name] > 1.5 * old[name]} == set()


def test_an_option_that_rllib_withheld_is_not_brought_to_life(tmp_path):
    source = model_source().replace("name):", "name, width=4):", 1)
    config = '{"custom_model": "Net", "custom_model_config": {"width": 8, "depth": 2}}'
    result = convert(tmp_path, source, **{"train.py": f"config = {config}\n"})
    assert "ignored the option `width`" in result.report


def test_the_config_that_a_class_replaced_keeps_its_meaning(tmp_path):
    init = 'self.model_config = model_config["custom_model_config"]'
    source = model_source(init, 'self.model_config["scale"]')
    text = convert(tmp_path, source).changed["model.py"]
    assert 'self.own_model_config = model_config["custom_model_config"]' in text
    assert 'self.own_model_config["scale"]' in text


def test_code_that_measures_the_sequences_gets_no_extra_padding(tmp_path):
    text = convert(tmp_path, model_source(forward="seq_lens.max()")).changed["model.py"]
    assert "row_inputs(self, trimmed(batch))" in text
