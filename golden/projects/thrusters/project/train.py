import ray
from ray.rllib.agents.ppo import PPOTrainer

import parts

ray.init(local_mode=True)
trainer = PPOTrainer(env=parts.Probe, config={
    "num_workers": 0, "train_batch_size": 40, "sample_batch_size": 20, "sgd_minibatch_size": 20,
    "num_sgd_iter": 1, "num_envs_per_worker": 2, "evaluation_interval": 1, "evaluation_num_episodes": 2,
    "evaluation_config": {"env_config": {"calm": True}},
    "model": {"custom_preprocessor": "squares", "custom_action_dist": "unit", "fcnet_hiddens": [4]},
})
result = trainer.train()
print("CHECK", float(result["episode_reward_max"]), float(result["evaluation"]["episode_len_mean"]))
print("CHECK", trainer.workers.local_worker().foreach_env(lambda e: e.largest))
print("CHECK", sum(w.size for w in trainer.get_policy().get_weights().values()))
env = parts.Probe({})
action = trainer.compute_action(env.reset())
print("CHECK", action.shape, bool(abs(action).max() <= 0.25))
