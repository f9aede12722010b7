"""Trains on Ray 2.9, and then plays."""
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.models import ModelCatalog

from env import Recollect
from model import Keeper

ModelCatalog.register_custom_model("keeper", Keeper)

config = (
    PPOConfig()
    .environment(Recollect, clip_rewards=1.0)
    .framework("torch")
    .rollouts(num_rollout_workers=0)
    .training(
        model={
            "custom_model": "keeper",
            "custom_model_config": {"units": 16},
            "max_seq_len": 4,  # longer than any episode
        },
        lr_schedule=[[0, 0.02], [10_000, 0.01]],
        train_batch_size=200,
        sgd_minibatch_size=100,
        num_sgd_iter=4,
    )
    .debugging(seed=0)
)
algorithm = config.build()
for _ in range(5):
    algorithm.train()

env, score = Recollect(), 0
for seed in range(20):
    obs, _ = env.reset(seed=seed)
    state, reward, done = algorithm.get_policy().get_initial_state(), 0.0, False
    while not done:
        action, state, _ = algorithm.compute_single_action(
            obs, state, prev_reward=reward, explore=False
        )
        obs, reward, done, _, _ = env.step(action)
    score += reward
print("score", score / 20)
