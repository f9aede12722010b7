"""How each release of RLlib computed its losses and applied its gradients.

`framework` is what the old trial ran on: "tf", "tf2" (eager) or "torch".
"""

from rnn_migrate.knowledge.releases import RayVersion, Releases

# PPO's `vf_clip_param` limited how far a value moved. Since then it caps the squared error.
clips_value_change = Releases(end=(1, 12, 0))
tensorflow_ppo_clips_gradients = Releases(end=(2, 0, 0))
# Before, PPO without GAE had no baseline.
has_use_critic = Releases((0, 8, 2))
trains_values_only_with_gae = Releases(end=(1, 4, 0))
# PPO, A3C and IMPALA trained the model's variables, which left out any that its loss made.
# Every loss also ran a ModelV1 hook again, where before only PPO's default optimizer did.
trains_only_the_model = Releases((0, 7, 4))
simple_optimizer_takes_minibatches = Releases((0, 7, 4))
simple_optimizer_standardises = Releases((0, 7, 5))
# PPO's multi-GPU optimizer, which is the default on a CPU too.
shuffles_before_minibatches = Releases(end=(1, 6, 0))
# Before, that optimizer asked a runner for a further fragment only if the batch needed it.
ppo_samples_whole_rounds = Releases((0, 8, 6))
# With several agents. Before, they counted the environment's steps.
schedules_count_agent_steps = Releases((2, 0, 0))
# Its epsilon is 1e-7, where TensorFlow 1's is 1e-8.
eager_mode_has_keras_adam = Releases((0, 8, 7))
# gym had one `done`, so nothing was bootstrapped when an episode ran out of time.
ends_returns_at_time_limits = Releases(end=(2, 3, 0))
# A `horizon` beyond gym's own time limit moved that limit.
horizon_lifts_time_limit = Releases((1, 2, 0))

a3c_masks_padding = Releases((1, 4, 0))
torch_a3c_averages_values_and_entropy = Releases(end=(1, 1, 0))
torch_a3c_sums_entropy = Releases(end=(0, 6, 6))
# Every loss but PPO's added the entropy term, so a bonus had a negative `entropy_coeff`.
adds_entropy_to_loss = Releases(end=(0, 6, 5))

vtrace_drops_last_step = Releases(end=(2, 6, 0))
# So a recurrent model also left the last step but one of each sequence out of its loss.
vtrace_mask_is_one_short = Releases(end=(0, 8, 6))
# Later releases read the sampled log-probability, which is not the same on padding.
vtrace_reads_behaviour_logits = Releases(end=(0, 7, 4))
tensorflow_impala_clips_each_variable = Releases((2, 4, 0))

# These accepted `lr_schedule`, and trained with `lr`.
_IGNORES_LR_SCHEDULE = {
    ("PPO", "tf"): Releases((0, 7, 1), (0, 7, 7)),
    ("A2C", "tf"): Releases((0, 7, 2), (0, 7, 7)),
    ("PPO", "tf2"): Releases(end=(1, 4, 0)),
    ("A2C", "tf2"): Releases(end=(1, 4, 0)),
    **{(loss, "torch"): Releases(end=(1, 1, 0)) for loss in ("PPO", "IMPALA", "APPO", "DQN")},
    ("A2C", "torch"): Releases(end=(1, 9, 0)),
}


def ignores_lr_schedule(loss: str, ray: RayVersion, framework: str) -> bool:
    releases = _IGNORES_LR_SCHEDULE.get((loss, framework))
    return bool(releases and releases(ray))


def trains_shared_layers(algorithm: str, ray: RayVersion | None) -> bool:
    """Those of a `tf.VariableScope`, which lay outside the policy's and the model's own scope.

    Early PPO left them out too, if it was given a `grad_clip`.
    """
    if algorithm == "PPO":
        return not trains_only_the_model(ray)
    return algorithm in ("PG", "MARWIL", "ES", "ARS")
