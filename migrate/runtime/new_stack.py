"""Sets up exported RLModules on the new API stack, and lets their training go on."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from rnn_migrate.emitting import Library
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.runtime import optimizers
from rnn_migrate.runtime.folder import run_source
from rnn_migrate.runtime.progress_files import Progress

_STEPS = "num_env_steps_sampled_lifetime"


@functools.cache
def _helpers() -> ModuleType:
    """As source, so that a later checkpoint needs neither rnn-migrate nor the converted folder."""
    library = Library(["training/emitted/rlmodule_connectors.py", "training/emitted/targets.py"])
    source = library.complete("", "load_at_start, RestoredFilter, saved_statistics, WithTarget")
    return run_source(source, "helpers.py")


def set_up(config: Any, modules: Mapping[str, ModuleType], single: bool, is_appo: bool) -> Any:
    from ray.rllib.core.rl_module import MultiRLModuleSpec
    from ray.rllib.core.rl_module.apis import TargetNetworkAPI

    on_init, fullest = config.callbacks_on_algorithm_init, _fullest(modules)
    fullest.configure(config)
    if hasattr(fullest, "RestoredFilter") and not hasattr(fullest, "saved_statistics"):
        _replace_filter_of_format_1(config, fullest)
    specs = {policy_id: module.module_spec() for policy_id, module in modules.items()}
    config.callbacks_on_algorithm_init = on_init
    _helpers().load_at_start(config, {name: spec.load_state_path for name, spec in specs.items()})
    for name, spec in specs.items():
        kind = spec.module_class
        if is_appo and not issubclass(kind, TargetNetworkAPI):
            kind = type(kind.__name__, (_helpers().WithTarget, kind), {"__module__": "converted"})
        specs[name] = replace(spec, module_class=kind, load_state_path=None)
    joined = specs[DEFAULT_POLICY] if single else MultiRLModuleSpec(rl_module_specs=specs)
    return config.rl_module(rl_module_spec=joined)


def _fullest(modules: Mapping[str, ModuleType]) -> ModuleType:
    """Connectors serve all policies at once, so those of one module must do for the rest."""

    def names(steps: list[Any]) -> set[str]:
        return {type(s).__name__ for step in steps for s in (step, *getattr(step, "steps", ()))}

    needs = {module: names(module.connectors()) for module in modules.values()}
    fullest = max(needs, key=lambda module: len(needs[module]))
    if missing := set().union(*needs.values()) - needs[fullest]:
        raise MigrateError(
            f"the policies need different connectors. Call {fullest.__name__}.configure "
            f"yourself, and add {', '.join(sorted(missing))} from the other modules."
        )
    return fullest


def _replace_filter_of_format_1(config: Any, module: ModuleType) -> None:
    """That one read the folder in every process, and its runners never pooled their statistics."""
    new_filter, old_connectors = _helpers().RestoredFilter, module.connectors
    statistics = _helpers().saved_statistics(Path(str(module.__file__)).parent)

    def connectors(*_: Any) -> list[Any]:
        steps = old_connectors(config.is_multi_agent)
        place = [type(step).__name__ for step in steps].index("RestoredFilter")
        return [new_filter(steps[:place], statistics), *steps[place + 1 :]]

    config.env_runners(env_to_module_connector=connectors)


def resume(algorithm: Any, progress: Mapping[str, Progress], timesteps: int) -> None:
    algorithm.learner_group.foreach_learner(resume_learner, progress=progress, timesteps=timesteps)
    if timesteps:
        from ray.rllib.utils.metrics.metrics_logger import MetricsLogger

        earlier = MetricsLogger()  # as if from a runner: the algorithm's own count only aggregates
        earlier.log_value(_STEPS, timesteps, reduce="lifetime_sum", with_throughput=True)
        algorithm.metrics.aggregate([earlier.reduce()], key="env_runners")
        algorithm.env_runner_group.foreach_env_runner(lambda r: r.set_state({_STEPS: timesteps}))


def resume_learner(learner: Any, progress: Mapping[str, Progress], timesteps: int) -> None:
    # Schedules move only after an update, and the first should not start from step 0.
    learner.before_gradient_based_update(timesteps={_STEPS: timesteps})
    learner.after_gradient_based_update(timesteps={_STEPS: timesteps})
    for module_id, own in progress.items():
        if not (found := learner.get_optimizers_for_module(module_id)):
            continue
        (_, optimizer), *_ = found
        if own.adam:
            weights = dict(learner.module[module_id].unwrapped().named_parameters())
            optimizers.fill_torch(optimizer, weights, own.adam)
        if own.kl_coeff is not None and hasattr(learner, "curr_kl_coeffs_per_module"):
            learner.curr_kl_coeffs_per_module[module_id].data.fill_(own.kl_coeff)
