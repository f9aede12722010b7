"""The fixer that turns PyTorch ModelV2 classes into RLModules, or says why it cannot."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.inventory import LegacyModel, Outcome
from rnn_migrate.analysis.models.modelv2 import ModelV2Class, ModelV2Classes
from rnn_migrate.analysis.suppression import is_ignored
from rnn_migrate.diagnostics import Diagnostic
from rnn_migrate.knowledge.ray_names import LATE_WORDS
from rnn_migrate.knowledge.releases import ignores_use_lstm_for_modelv2
from rnn_migrate.rules import codes
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.rules.torch.codes import UNCLEAR_CONSTRUCTION
from rnn_migrate.rules.torch.family import Family, Unconvertible
from rnn_migrate.rules.torch.members import rewrite_held
from rnn_migrate.rules.torch.rewrite import FamilyRewrite
from rnn_migrate.rules.torch.stand_ins import use_stand_ins

EXAMPLE = """\
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class Net(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.heads = nn.Linear(obs_space.shape[0], num_outputs + 1)

    def forward(self, input_dict, state, seq_lens):
        self.both = self.heads(input_dict["obs_flat"])
        return self.both[:, 1:], state

    def value_function(self):
        return self.both[:, 0]"""
_RESULT = """\
class Net(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        obs_space, num_outputs = prepare_module(self)
        self.heads = nn.Linear(obs_space.shape[0], num_outputs + 1)

    def _forward(self, batch, **kwargs):
        input_dict, state, _ = row_inputs(self, batch)
        self.both = self.heads(input_dict["obs_flat"])
        return row_outputs(self, batch, self.both[:, 1:], state)"""


@fixer(
    "rlmodule-classes",
    "With `--to rlmodule`, a PyTorch ModelV2 becomes a `TorchRLModule`, in place.",
    Stage.MODELS,
    before=EXAMPLE,
    after=_RESULT,
    file="model.py",
    runs_on="models",
    to_rlmodule=True,
)
def convert_classes(draft: Draft) -> None:
    originals = ModelV2Classes(draft.original, draft.request)
    converted = []
    for families in _cohorts(list(_families(draft))):
        rewrites, faults = [], {}
        for family in families:
            try:
                _check_permitted(draft, family)
                _check_release(draft, family)
                rewrites.append(FamilyRewrite(family))
            except Unconvertible as fault:
                faults[family] = fault
        models = {
            c: _as_it_was(originals, family, c) for family in families for c in family.members
        }
        if faults:
            _decline(draft, families, faults)
            draft.outcomes += [Outcome(model, "declined") for model in models.values()]
            continue
        converted += families
        for rewrite in rewrites:
            rewrite.apply(draft)
            for cls in rewrite.family.members:
                model, module = models[cls], rewrite.module(cls)
                draft.outcomes.append(Outcome(model, "migrated", rewrite.lstm_class(cls), module))
    rewrite_held(draft, converted)
    use_stand_ins(draft, converted)


def _cohorts(families: list[Family]) -> Iterable[list[Family]]:
    """A model changes together with those that it holds as layers."""
    held = {model for family in families for _, _, model in family.held}
    for family in families:
        family.is_held = any(cls.definition in held for cls in family.members)
    return connected(
        families, lambda f: [*(c.definition for c in f.members), *(m for _, _, m in f.held)]
    )


def _families(draft: Draft) -> Iterator[Family]:
    classes = ModelV2Classes(draft, draft.request)
    in_torch = [cls for cls in classes.all if cls.kind == "torch_modelv2"]
    models = {cls.definition for cls in in_torch}
    for members in connected(in_torch, lambda cls: models.intersection(classes.own_lineage(cls))):
        if any(cls.file.path in draft.scope or cls.file.path in draft.frozen for cls in members):
            yield Family(classes, members)


def _as_it_was(originals: ModelV2Classes, family: Family, cls: ModelV2Class) -> LegacyModel:
    """With the lines of the file before the run, which is what a proof runs."""

    def namesakes(classes: ModelV2Classes) -> list[ModelV2Class]:
        place = cls.file.path, cls.node.name
        return [each for each in classes.all if (each.file.path, each.node.name) == place]

    return originals.describe(namesakes(originals)[namesakes(family.classes).index(cls)])


def _check_permitted(draft: Draft, family: Family) -> None:
    for cls in family.members:
        if reason := (draft.request.withheld or {}).get((cls.file.path, cls.node.name)):
            raise Unconvertible(cls.file, cls.node, codes.NOT_PROVEN, reason)
        if is_ignored(cls.file.text, cls.node.lineno):
            message = "it is marked to be ignored"
            raise Unconvertible(cls.file, cls.node, codes.UNSUPPORTED_CLASS, message)
    for file, name, model in family.held:
        if model.file.path not in draft.scope:
            message = f"it holds `{file.code(name)}`, whose file is not part of this run"
            raise Unconvertible(file, name, codes.RELATED_CLASS, message)
    for unit in family.lineages:
        if unit.file.path in draft.frozen:
            message = "another class of its file was declined"
            raise Unconvertible(unit.file, unit.node, codes.RELATED_CLASS, message)


def _check_release(draft: Draft, family: Family) -> None:
    """Whether `use_lstm` gave a class an LSTM depends on it, so it is not guessed."""
    classes, origin = family.classes, draft.origin
    for cls in family.members:
        ray, scenarios = classes.origin(cls).version, family.configs(cls)[:-1]
        is_in_scenario = any(config.get("use_lstm") for config in scenarios)
        if ray and is_in_scenario and ignores_use_lstm_for_modelv2(ray):
            message = "its Ray ignored `use_lstm` for a ModelV2: take that out of the scenario"
            raise Unconvertible(cls.file, cls.node, UNCLEAR_CONSTRUCTION, message)
        is_told = ray or is_in_scenario or draft.request.use_lstm
        may_be_early = origin.is_old and ignores_use_lstm_for_modelv2(origin.release)
        if cls in family.under_lstm and may_be_early and not is_told:
            if not any(draft.workspace.mentioning(*LATE_WORDS)):
                message = "`use_lstm` put an LSTM on it only from Ray 1.2 on: give --from-ray"
                raise Unconvertible(cls.file, cls.node, UNCLEAR_CONSTRUCTION, message)


def _decline(draft: Draft, families: list[Family], faults: dict[Family, Unconvertible]) -> None:
    culprits = {family.holding(f.file, f.node): f for family, f in faults.items()}
    message = f"it can only change together with `{next(iter(culprits)).node.name}`"
    for cls in (cls for family in families for cls in family.members):
        why = culprits.get(cls) or Unconvertible(cls.file, cls.node, codes.RELATED_CLASS, message)
        if why.file.path in draft.frozen:
            line, column = why.file.line_and_column(why.file.range(why.node)[0])
            found = Diagnostic(why.file.path, line, column, why.code, why.message, cls.node.name)
            draft.diagnostics.append(found)
        draft.report(why.file, why.node, why.code, why.message, cls.node.name)
