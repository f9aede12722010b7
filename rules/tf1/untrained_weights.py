"""Weights of a ModelV1 that old RLlib's optimizers never reached."""

from __future__ import annotations

import re

import libcst as cst

from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.knowledge.losses import trains_only_the_model, trains_shared_layers
from rnn_migrate.knowledge.releases import format_version
from rnn_migrate.rules import codes
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "untrained-weights",
    "Layers that policies shared stay untrained where their algorithm and release left them so.",
    before="""\
run = "A3C"
with tf.variable_scope(tf.VariableScope(tf.AUTO_REUSE, "team"), reuse=tf.AUTO_REUSE):
    x = tf.layers.dense(x, 6, name="fc")""",
    after='frozen(tf.keras.layers.Dense(6, name="team/fc"))',
)

# These made new variables each time that the hook ran, whatever the scope's `reuse`.
_NEVER_REUSED = re.compile(
    r"tf\.Variable|tf\.keras\.(applications\.[A-Z]\w*|layers\."
    r"(Dense|Embedding|PReLU|\w*(Conv|Norm|RNN|LSTM|GRU|Connected)\w*))"
)


def _were_trained(site: Site) -> dict[str, bool]:
    models = site.group.models
    return {a: trains_shared_layers(a, m.origin.version) for m in models for a in m.algorithms}


def freezes_shared_layers(site: Site) -> bool:
    return not any(_were_trained(site).values())


def note_shared_layers(site: Site, scope: cst.Call) -> None:
    trained, model = _were_trained(site), site.models[0]
    idle = " and ".join(sorted(name for name in trained if not trained[name]))
    if freezes_shared_layers(site):
        ray = f" on Ray {format_version(v)}" if (v := model.origin.version) else ""
        change = "`trainable=False`" if site.needs.scoped else "`frozen`"
        message = f"{idle}{ray} never trained these layers, and nor will it now; "
        site.note(scope, codes.BEHAVIOUR, f"{message}take {change} out to train them")
    elif idle:
        message = f"these layers now train under every algorithm; {idle} never trained them"
        site.note(scope, codes.BEHAVIOUR, message)
    elif "PPO" in trained:
        message = "these layers now train, as under PPO up to Ray 0.7.3 without `grad_clip`"
        site.note(scope, codes.BEHAVIOUR, f"{message}; any other PPO left them as they started")
    if "PPO" in trained and not model.origin.is_stated:
        site.note(scope, codes.VERSION_ASSUMED, "whether PPO trained them depends on the release")
    if trained.keys() == {"PPO"} and not model.project.algorithms and not model.scenarios:
        site.note(scope, codes.BEHAVIOUR, "nothing names the algorithm, so PPO is assumed")


@RULE.on_unit
def note_second_copy(site: Site, unit: Unit) -> None:
    made = (call for call in unit.calls if _NEVER_REUSED.fullmatch(site.callee(call)))
    if site.runs_at_construction and (first := next(made, None)):
        is_any = any(trains_only_the_model(model.origin.version) for model in site.models)
        message = (
            f"{'old RLlib' if is_any else 'the default optimizer of old PPO'} ran the hook again "
            "and trained a second copy of its Keras layers and `tf.Variable`s; "
            "now the ones that act are trained"
        )
        site.note(first, codes.BEHAVIOUR, message)
