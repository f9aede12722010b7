"""How each release of RLlib computed its losses and applied its gradients.

`framework` is what the old trial ran on: "tf", "tf2" (eager) or "torch".
"""

from rnn_migrate.knowledge.releases import RayVersion


def clips_value_change(ray: RayVersion) -> bool:
    """PPO's `vf_clip_param` limited how far a value moved. Since then it caps the squared error."""
    return ray < (1, 12, 0)


def ppo_clips_gradients(ray: RayVersion, framework: str) -> bool:
    return framework == "torch" or ray < (2, 0, 0)


def has_use_critic(ray: RayVersion) -> bool:
    """Before it, PPO without GAE had no baseline."""
    return ray >= (0, 8, 2)


def trains_values_only_with_gae(ray: RayVersion) -> bool:
    return ray < (1, 4, 0)


def simple_optimizer_takes_minibatches(ray: RayVersion) -> bool:
    return ray >= (0, 7, 4)


def simple_optimizer_standardises(ray: RayVersion) -> bool:
    return ray >= (0, 7, 5)


def shuffles_before_minibatches(ray: RayVersion) -> bool:
    """PPO's multi-GPU optimizer, which is the default on a CPU too."""
    return ray < (1, 6, 0)


def follows_lr_schedule(algorithm: str, ray: RayVersion, framework: str) -> bool:
    """Where it did not, the key was accepted and the optimizer kept `lr`."""
    if algorithm == "IMPALA":
        return True
    if framework == "torch":
        return ray >= ((0, 8, 6) if algorithm == "PPO" else (1, 9, 0))
    if framework == "tf2":
        return ray >= (1, 4, 0)
    return not ((0, 7, 1) if algorithm == "PPO" else (0, 7, 2)) <= ray < (0, 7, 7)


def schedules_count_agent_steps(ray: RayVersion) -> bool:
    """With several agents. Before, they counted the environment's steps."""
    return ray >= (2, 0, 0)


def has_keras_adam(ray: RayVersion, framework: str) -> bool:
    """Its epsilon is 1e-7, where TensorFlow 1's is 1e-8."""
    return framework == "tf2" and ray >= (0, 8, 7)


def ends_returns_at_time_limits(ray: RayVersion) -> bool:
    """gym had one `done`, so nothing was bootstrapped when an episode ran out of time."""
    return ray < (2, 3, 0)


def a3c_masks_padding(ray: RayVersion) -> bool:
    return ray >= (1, 4, 0)


def a3c_averages_values_and_entropy(ray: RayVersion, framework: str) -> bool:
    return framework == "torch" and ray < (1, 1, 0)


def vtrace_drops_last_step(ray: RayVersion) -> bool:
    return ray < (2, 6, 0)


def vtrace_mask_is_one_short(ray: RayVersion) -> bool:
    """So a recurrent model also left the last step but one of each sequence out of its loss."""
    return ray < (0, 8, 6)


def vtrace_reads_behaviour_logits(ray: RayVersion) -> bool:
    """Later releases read the sampled log-probability, which is not the same on padding."""
    return ray < (0, 7, 4)


def impala_clips_each_variable(ray: RayVersion, framework: str) -> bool:
    return framework != "torch" and ray >= (2, 4, 0)
