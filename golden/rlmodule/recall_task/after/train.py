"""Trains on Ray 2.9, and then plays."""
from ray.rllib.core.rl_module import RLModuleSpec

from classic_algorithms import ClassicPPOConfig
from env import Recollect
from model import Keeper
from rlmodule_connectors import AddPreviousStep, ClipRewards
from rlmodule_helpers import compute_action, initial_state

config = (
    ClassicPPOConfig()
    .environment(Recollect, clip_rewards=1.0)
    .env_runners(num_env_runners=0)
    .training(
        lr=[[0, 0.02], [10_000, 0.01]],
        train_batch_size=200,
        minibatch_size=100,
        num_epochs=4,
    )
    .rl_module(
        rl_module_spec=RLModuleSpec(
            Keeper,
            model_config={
                "custom_model_config": {"units": 16},
                "max_seq_len": 4,  # longer than any episode
            },
        ),
    )
    .env_runners(env_to_module_connector=lambda *_: [AddPreviousStep()])
    .learners(
        learner_connector=lambda *_: [AddPreviousStep(for_learner=True), ClipRewards(limit=1.0)]
    )
    .debugging(seed=0)
)
algorithm = config.build()
for _ in range(5):
    algorithm.train()

env, score = Recollect(), 0
for seed in range(20):
    obs, _ = env.reset(seed=seed)
    state, reward, done = initial_state(algorithm), 0.0, False
    while not done:
        action, state, _ = compute_action(
            algorithm, obs, state, prev_reward=reward, explore=False
        )
        obs, reward, done, _, _ = env.step(action)
    score += reward
print("score", score / 20)
