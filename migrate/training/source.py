"""Prints the module of algorithm classes that a set of recipes needs."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from rnn_migrate.emitting import Library
from rnn_migrate.knowledge.releases import RayVersion, format_version
from rnn_migrate.knowledge.targets import NEWEST_TARGET, OLDEST_TARGET
from rnn_migrate.training.recipe import Recipe

MODULE = "classic_algorithms"
_FILES = ("policies.py", "tf_policies.py", "torch_parts.py", "torch_policies.py", "learners.py")
_IMPORTS = """
import math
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
_PREFIXES = {"tf": "", "torch": "Torch", "rlmodule": "Learner"}
_OLDEST_TARGETS_KEYS = {"num_epochs": "num_sgd_iter", "minibatch_size": "sgd_minibatch_size"}


@functools.cache
def _library() -> Library:
    return Library("rnn_migrate.training.emitted", _FILES, _IMPORTS)


def module_source(recipes: Iterable[Recipe], to_ray: RayVersion = NEWEST_TARGET) -> str:
    """The recipes must have one target. Of those with one class name, the first counts."""
    chosen: dict[str, Recipe] = {}
    for recipe in recipes:
        if recipe.class_name:
            chosen.setdefault(recipe.class_name, recipe)
    releases = sorted({recipe.ray for recipe in chosen.values()})
    header = (
        f'"""{", ".join(recipe.loss for recipe in chosen.values())} as in Ray '
        f"{', '.join(map(format_version, releases))}, on today's RLlib.\n\n"
        "Each mixin undoes one change in RLlib. Take it out to get today's behaviour.\n"
        '"""'
    )
    classes = [text for recipe in chosen.values() for text in _classes(recipe, to_ray)]
    return _library().complete(header, "\n\n\n".join(classes))


def _classes(recipe: Recipe, to_ray: RayVersion) -> Iterator[str]:
    name, base = f"Classic{recipe.loss}", _BASES[recipe.base]
    renamed = _OLDEST_TARGETS_KEYS if to_ray == OLDEST_TARGET else {}
    defaults = [
        f"self.{renamed.get(key, key)} = {_literal(value)}"
        for key, value in recipe.fixed_settings.items()
    ]
    constructor = [f"super().__init__(algo_class or {name})", *defaults]
    config = [_method("__init__(self, algo_class=None)", constructor)]
    algorithm = [_method("get_default_config(cls)", [f"return {name}Config(cls)"])]
    choose_policy = "get_default_policy_class(cls, config)"
    if recipe.target == "tf":
        yield _composed(f"{name}GraphPolicy", recipe, f"{base}TF1Policy")
        yield _composed(f"{name}EagerPolicy", recipe, f"{base}TF2Policy")
        in_graph = ['if config["framework"] == "tf":', f"    return {name}GraphPolicy"]
        algorithm.append(_method(choose_policy, [*in_graph, f"return {name}EagerPolicy"]))
    elif recipe.target == "torch":
        yield _composed(f"{name}Policy", recipe, f"{base}TorchPolicy")
        algorithm.append(_method(choose_policy, [f"return {name}Policy"]))
    else:
        yield _composed(f"{name}Learner", recipe, f"{recipe.base}TorchLearner")
        config.append(_method("get_default_learner_class(self)", [f"return {name}Learner"]))
    mixin = "AnyBatchSize, " if recipe.base == "PPO" else ""
    yield f"class {name}Config({mixin}{base}Config):\n" + "\n\n".join(config)
    yield f"class {name}({base}):\n" + "\n\n".join(algorithm)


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
    if value == math.inf:
        return "math.inf"
    return json.dumps(value) if isinstance(value, str) else repr(value)
