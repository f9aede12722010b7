"""Mixins for algorithms on the old API stack."""

import os

from gymnasium.spaces import Tuple
from ray.rllib.models import ModelCatalog
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch, concat_samples
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback, TBXLoggerCallback


class KeepsAllSamples:
    """Today's RLlib throws away the runners' samples beyond `train_batch_size`."""

    samples_whole_rounds = True

    def training_step(self):
        if not hasattr(self, "env_runner_group"):  # Ray 2.9 keeps them all.
            return super().training_step()
        group = self.env_runner_group
        ask = group.foreach_env_runner

        def as_one_batch(*args, **kwargs):
            answers = ask(*args, **kwargs)
            if not answers or not isinstance(
                answers[0], (SampleBatch, MultiAgentBatch)
            ):
                return answers
            if not self.samples_whole_rounds:  # After one each, only as many as needed.
                group.foreach_env_runner = ask
            return [concat_samples(answers)]

        group.foreach_env_runner = as_one_batch
        try:
            return super().training_step()
        finally:
            del group.foreach_env_runner


class OldResultKeys:
    """Results have the figures of episodes at the top, and `timesteps_this_iter`."""

    def step(self):
        result = super().step()
        result.update(result.get("env_runners", {}))
        if "num_env_steps_sampled_this_iter" in result:
            result["timesteps_this_iter"] = result["num_env_steps_sampled_this_iter"]
        info = result.get("info", {})
        for what in ("sampled", "trained"):
            info[f"num_steps_{what}"] = info.get(f"num_env_steps_{what}", 0)
        for policy_info in info.get("learner", {}).values():
            policy_info.update(policy_info.get("learner_stats", {}))
        return result

    def evaluate(self, *args, **kwargs):
        result = super().evaluate(*args, **kwargs)
        return {**result, **result.get("env_runners", {})}


class KeepsItsSettings:
    """Restoring takes no settings from the checkpoint."""

    def load_checkpoint(self, checkpoint_dir):
        """It also took a relative path."""
        super().load_checkpoint(os.path.abspath(checkpoint_dir))

    def __setstate__(self, state):
        runner = state.get("worker") or {}
        for key in ("policy_mapping_fn", "is_policy_to_train"):
            runner.pop(key, None)
        state.pop("eval_policy_mapping_fn", None)
        for name, policy in runner.get("policy_states", {}).items():
            if self.get_policy(name):
                policy.pop("policy_spec", None)
                policy.pop("connector_configs", None)  # The runner restores the filter.
        super().__setstate__(state)


class ActsAsBefore:
    """Acting clips and preprocesses, and does not stop a filter from learning."""

    def compute_single_action(self, observation=None, state=None, **kwargs):
        policy = self.get_policy(kwargs.get("policy_id", "default_policy"))
        if isinstance(getattr(policy.observation_space, "original_space", None), Tuple):
            observation = observation and tuple(observation)
        kwargs.setdefault("clip_action", self.config.clip_actions)
        answer = super().compute_single_action(observation, state, **kwargs)
        policy.agent_connectors.in_training()
        return answer

    def compute_actions(self, observations, state=None, **kwargs):
        policy = self.get_policy(kwargs.get("policy_id", "default_policy"))
        space = getattr(policy.observation_space, "original_space", None)
        if space is not None:
            flat = ModelCatalog.get_preprocessor_for_space(
                space, policy.config["model"]
            )
            observations = {k: flat.transform(obs) for k, obs in observations.items()}
        return super().compute_actions(observations, state, **kwargs)


class LoggedRun:
    """What Tune's loggers need of a trial."""

    checkpoint = evaluated_params = None

    def __init__(self, folder, config):
        self.local_path, self.config = folder, config

    def init_local_path(self):
        """It is there already."""


class WritesLogs:
    """Outside Tune too, `logdir` gets the results: JSON, CSV and TensorBoard's."""

    _loggers = ()

    def log_result(self, result):
        super().log_result(result)
        if not self._loggers and not self._storage:
            self._run = LoggedRun(self.logdir, result["config"])
            self._loggers = (
                JsonLoggerCallback(),
                CSVLoggerCallback(),
                TBXLoggerCallback(),
            )
        for logger in self._loggers:
            logger.log_trial_result(self.iteration, self._run, result)

    def cleanup(self):
        for logger in self._loggers:
            logger.log_trial_end(self._run)
        self._loggers = ()
        super().cleanup()


class CallsEvalFunction:
    """On the old API stack, RLlib now gives `custom_eval_function` no arguments."""

    def evaluate(self, *args, **kwargs):
        settings = vars(self.config)  # which is frozen
        key, workers = "custom_evaluation_function", self.eval_env_runner_group
        function = settings[key]
        settings[key] = function and (lambda: function(self, workers))
        try:
            return super().evaluate(*args, **kwargs)
        finally:
            settings[key] = function
