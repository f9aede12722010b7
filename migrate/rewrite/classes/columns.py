"""The columns of a batch that today's RLlib has renamed, or supplies only when asked."""

from __future__ import annotations

from collections.abc import Collection

from rnn_migrate.rewrite.classes.methods import Spelling

_VIEWS = {
    "prev_actions": '"actions", {owner}action_space, shift=-1',
    "prev_rewards": '"rewards", shift=-1',
    "new_obs": '"obs", {owner}obs_space, shift=1, used_for_compute_actions=False',
    "vf_preds": "used_for_compute_actions=False",
}
_RENAMED = {"dones": "terminateds", "behaviour_logits": "action_dist_inputs"}


def columns_among(strings: Collection[str]) -> frozenset[str]:
    """`SampleBatch.NEXT_OBS` stands for "new_obs"."""
    return frozenset(text.replace("next_obs", "new_obs") for text in strings)


def view_lines(imports: Spelling, keys: Collection[str], owner: str = "") -> list[str]:
    """`owner` goes before the names of the spaces."""
    view = "ray.rllib.policy.view_requirement.ViewRequirement"
    return [
        f'self.view_requirements["{key}"] = {imports.spell(view)}({given.format(owner=owner)})'
        for key, given in _VIEWS.items()
        if key in keys
    ]


def renaming_lines(imports: Spelling, keys: Collection[str], batch: str) -> list[str]:
    today = {old: f'{batch}["{new}"]' for old, new in _RENAMED.items() if old in keys}
    if "action_prob" in keys:
        today["action_prob"] = f'{imports.spell("tensorflow.exp")}({batch}["action_logp"])'
    renamed = "".join(f', "{key}": {code}' for key, code in today.items())
    return [f"{batch} = {{**{batch}{renamed}}}"] if renamed else []
