"""Prints the module of algorithm classes that a set of recipes needs."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rnn_migrate.emitting import Library
from rnn_migrate.knowledge.releases import RayVersion, format_version
from rnn_migrate.knowledge.targets import NEWEST_TARGET, OLDEST_TARGET
from rnn_migrate.training.recipe import Recipe
from rnn_migrate.training.settings import earlier_names

MODULE = "classic_algorithms"
_FILES = ("algorithms", "policies", "tf_policies", "torch_parts", "torch_policies", "learners")
_IMPORTS = """
from ray.rllib.algorithms.impala import Impala, ImpalaConfig
from ray.rllib.algorithms.impala.impala_tf_policy import ImpalaTF1Policy, ImpalaTF2Policy
from ray.rllib.algorithms.impala.impala_torch_policy import ImpalaTorchPolicy
from ray.rllib.algorithms.impala.torch.impala_torch_learner import IMPALATorchLearner
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.algorithms.ppo.ppo_tf_policy import PPOTF1Policy, PPOTF2Policy
from ray.rllib.algorithms.ppo.ppo_torch_policy import PPOTorchPolicy
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
"""
_BASES = {"PPO": "PPO", "IMPALA": "Impala"}  # as every target release spells them
# For each framework: the target that it belongs to, our class's suffix, and RLlib's.
_POLICIES = {
    "torch": ("torch", "TorchPolicy", "TorchPolicy"),
    "tf": ("tf", "GraphPolicy", "TF1Policy"),
    "tf2": ("tf", "EagerPolicy", "TF2Policy"),
}
_ANY_BATCH_SIZE = (
    "validate_train_batch_size_vs_rollout_fragment_length(self)",
    ['"""Whole fragments are sampled until there are enough, so any size will do."""'],
)
_PREFIXES = {"tf": "", "torch": "Torch", "rlmodule": "Learner"}


@functools.cache
def _library() -> Library:
    return Library([f"training/emitted/{name}.py" for name in _FILES], _IMPORTS)


def module_source(
    recipes: Iterable[Recipe], to_ray: RayVersion = NEWEST_TARGET, mixins: Sequence[str] = ()
) -> str:
    """Recipes that differ only in their target share a class, and otherwise the first counts.

    `mixins` are for the algorithm classes, and keep what old scripts expect of a trainer.
    """
    chosen: dict[str, dict[str, Recipe]] = {}
    for recipe in recipes:
        if recipe.class_name:
            chosen.setdefault(recipe.algorithm, {}).setdefault(recipe.target, recipe)
    releases = sorted({one.ray for targets in chosen.values() for one in targets.values()})
    header = (
        f'"""{", ".join(chosen)} as in Ray {", ".join(map(format_version, releases))}, on '
        "today's RLlib.\n\n"
        "Each mixin undoes one change in RLlib. Take it out to get today's behaviour.\n"
        '"""'
    )
    classes = [text for group in chosen.values() for text in _classes(group, to_ray, mixins)]
    return _library().complete(header, "\n\n\n".join(classes))


def _classes(
    recipes: dict[str, Recipe], to_ray: RayVersion, mixins: Sequence[str]
) -> Iterator[str]:
    """`recipes` are by target."""
    first = next(iter(recipes.values()))
    name, base = str(first.class_name), _BASES[first.base]
    policies = {}  # by framework
    for framework, (target, suffix, stock) in _POLICIES.items():
        if target in recipes:
            policies[framework] = name + suffix
            yield _composed(name + suffix, recipes[target], base + stock)
    config = [_config_constructor(name, recipes.values(), to_ray)]
    if "rlmodule" in recipes:
        yield _composed(f"{name}Learner", recipes["rlmodule"], f"{first.base}TorchLearner")
        config.append(_method("get_default_learner_class(self)", [f"return {name}Learner"]))
    if first.base == "PPO":
        config.append(_method(*_ANY_BATCH_SIZE))
    yield f"class {name}Config({base}Config):\n" + "\n\n".join(config)
    algorithm = [_method("get_default_config(cls)", [f"return {name}Config(cls)"])]
    if policies:
        algorithm.append(_policy_choice(policies))
    if policies and first.base == "PPO" and to_ray >= NEWEST_TARGET:
        mixins = [*mixins, "KeepsAllSamples"]
        algorithm[:0] = ["    samples_whole_rounds = False"] * (not first.samples_whole_rounds)
    yield f"class {name}({', '.join([*mixins, base])}):\n" + "\n\n".join(algorithm)


def _config_constructor(name: str, recipes: Iterable[Recipe], to_ray: RayVersion) -> str:
    renamed = earlier_names() if to_ray == OLDEST_TARGET else {}
    settings = {key: value for recipe in recipes for key, value in recipe.fixed_settings.items()}
    lines = [f"self.{renamed.get(key, key)} = {_literal(value)}" for key, value in settings.items()]
    call = f"super().__init__(algo_class or {name})"
    return _method("__init__(self, algo_class=None)", [call, *lines])


def _policy_choice(policies: dict[str, str]) -> str:
    *tested, (_, last) = policies.items()
    lines = []
    for framework, name in tested:
        lines += [f'if config["framework"] == "{framework}":', f"    return {name}"]
    return _method("get_default_policy_class(cls, config)", [*lines, f"return {last}"])


def _composed(name: str, recipe: Recipe, stock: str) -> str:
    prefix, known = _PREFIXES[recipe.target], _library().definitions
    mixins = [prefix + part if prefix + part in known else part for part in recipe.parts]
    options = [f"{key} = {value}" for part in recipe.parts.values() for key, value in part.items()]
    body = "".join(f"\n    {line}" for line in options or ["pass"])
    return f"class {name}({', '.join([*mixins, stock])}):{body}"


def _method(signature: str, body: list[str]) -> str:
    lines = ["@classmethod"] if "(cls" in signature else []
    lines += [f"def {signature}:", *(f"    {line}" for line in body)]
    return "\n".join(f"    {line}" for line in lines)


def _literal(value: Any) -> str:
    return json.dumps(value) if isinstance(value, str) else repr(value)
