"""Takes a config whose `custom_model` is an RLModule to the new API stack, as it is used."""

import warnings

from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.policy.policy import PolicySpec
from ray.rllib.utils import force_list, merge_dicts
from ray.tune.registry import ENV_CREATOR, RLLIB_MODEL, _global_registry, register_env

from rnn_migrate.rules.project.emitted.rlmodule_helpers import AddViews, JoinParts, Preprocess
from rnn_migrate.training.emitted.rlmodule_connectors import ClipRewards, RestoredFilter

LOOKBACK = 100  # steps. A view that needs more raises, and says how many.
UNSUPPORTED_OPTIONS = ("use_attention", "custom_preprocessor")
# Of a policy's own config, what a module can have for itself besides its model.
LEARNER_SETTINGS = {"lr", "gamma", "lambda_", "clip_param", "entropy_coeff", "grad_clip"}
LEARNER_SETTINGS |= {"kl_coeff", "kl_target", "vf_clip_param", "vf_loss_coeff"}


class RegisteredModules:
    """Goes before a config class. RLlib validates a config before it builds anything from it."""

    def validate(self):
        if not self._is_frozen:
            self._use_modules()
            reports = force_list(self.callbacks_on_train_result)
            if self.enable_rl_module_and_learner and add_old_keys not in reports:
                self.callbacks(on_train_result=[add_old_keys, *reports])
        super().validate()

    def _use_modules(self):
        policies = {name: policy_spec(self.policies, name) for name in self.policies}
        own = {name: dict(policy.config or {}) for name, policy in policies.items()}
        models = {name: merge_dicts(self.model, own[name].pop("model", {})) for name in own}
        classes = {name: module_class(model) for name, model in models.items()}
        if not any(classes.values()):
            if not self.enable_rl_module_and_learner:
                warnings.warn(
                    "No RLModule is named: the old API stack uses today's loss.", stacklevel=1
                )
            return
        for name, policy in policies.items():
            if not classes[name] or policy.policy_class or own[name].keys() - LEARNER_SETTINGS:
                raise ValueError(f"Policy {name!r} needs an RLModuleSpec that is written by hand.")
        filters = self._move_settings()
        specs = {
            name: RLModuleSpec(
                classes[name],
                policy.observation_space,
                policy.action_space,
                model_config={**models[name], "preprocessed_by_connector": filters},
            )
            for name, policy in policies.items()
        }
        if self.is_multi_agent:
            self.policies, self.env = set(policies), with_spaces_by_agent(self.env)
            self.rl_module(
                rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs),
                algorithm_config_overrides_per_module={n: own[n] for n in own if own[n]},
            )
        else:
            self.rl_module(rl_module_spec=specs[DEFAULT_MODULE_ID])

    def _move_settings(self):
        """Returns whether the observations are filtered."""
        explores_otherwise = self.exploration_config.get("type") not in (None, "StochasticSampling")
        if explores_otherwise or self.observation_fn or self.input_ != "sampler":
            raise ValueError("The new stack has no exploration_config, observation_fn or input.")
        if self._disable_preprocessor_api or self._disable_action_flattening:
            raise ValueError("Write an RLModuleSpec by hand for a config with a _disable_ switch.")
        filters = {"NoFilter": False, "MeanStdFilter": True}[self.observation_filter]
        limit = self.clip_rewards
        self.model, self.observation_filter = type(self)().model, "NoFilter"
        self.api_stack(enable_rl_module_and_learner=True, enable_env_runner_and_connector_v2=True)
        self.framework("torch")
        for key in ("lr", "entropy_coeff"):
            if schedule := getattr(self, f"{key}_schedule", None):
                vars(self).update({key: from_step_zero(schedule), f"{key}_schedule": None})
        self.num_gpus_per_learner, self.num_gpus = self.num_gpus, 0

        def acting(*_):
            return [RestoredFilter([Preprocess()]), AddViews()] if filters else [AddViews()]

        def learning(*_):
            clipping = [ClipRewards(limit=limit)] if limit else []
            return [AddViews(for_learner=True), JoinParts(), *clipping]

        self.env_runners(env_to_module_connector=acting, episode_lookback_horizon=LOOKBACK)
        self.learners(learner_connector=learning)
        return filters


def from_step_zero(points):
    """Before its first point, a schedule gave its last value. Now it has to start at step 0."""
    first, last = points[0][0], points[-1][1]
    points = [*([step, last] for step in sorted({0, first - 1}) if first > 0), *points]
    return points if len(points) > 1 else [*points, [1, last]]


def policy_spec(policies, name):
    given = policies[name] if isinstance(policies, dict) else None
    return PolicySpec(*given) if isinstance(given, (tuple, list)) else given or PolicySpec()


def module_class(model):
    """The RLModule that a model config names, if it names one."""
    named = model.get("custom_model")
    if isinstance(named, str) and _global_registry.contains(RLLIB_MODEL, named):
        named = _global_registry.get(RLLIB_MODEL, named)
    if not (isinstance(named, type) and issubclass(named, TorchRLModule)):
        return None
    for option in filter(model.get, UNSUPPORTED_OPTIONS):
        raise ValueError(f"The new API stack has no {option}.")
    if not model.get("use_lstm"):
        return named
    for heir in (named, *named.__subclasses__()):
        if heir.__bases__[0].__name__ == "LSTMOnTop":
            return heir
    raise ValueError(f"use_lstm needs a subclass of {named.__name__}, which --use-lstm writes.")


def with_spaces_by_agent(env):
    """Registers the environment again. The old stack took one space for all of its agents."""
    is_registered = isinstance(env, str) and _global_registry.contains(ENV_CREATOR, env)
    create = _global_registry.get(ENV_CREATOR, env) if is_registered else env
    if isinstance(create, str):
        return env

    def creator(context):
        made = create(context)
        agents = list(made.possible_agents or made.get_agent_ids() or made.reset()[0])
        made.agents, made.possible_agents = made.agents or agents, agents
        made.observation_spaces = {agent: made.get_observation_space(agent) for agent in agents}
        made.action_spaces = {agent: made.get_action_space(agent) for agent in agents}
        return made

    register_env(name := f"{getattr(env, '__name__', env)}-by-agent", creator)
    return name


def add_old_keys(*, result, **kwargs):
    """Scripts and stop rules go on reading them."""
    episodes = result.setdefault("env_runners", {})
    for how in ("mean", "min", "max"):
        episodes[f"episode_reward_{how}"] = episodes.get(f"episode_return_{how}", float("nan"))
    episodes["episodes_this_iter"] = episodes.get("num_episodes", 0)
    result["timesteps_total"] = result.get("num_env_steps_sampled_lifetime", 0)
