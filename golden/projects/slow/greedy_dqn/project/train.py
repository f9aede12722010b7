import gym
import ray
from ray.rllib.agents import dqn

ray.init()
config = dqn.DEFAULT_CONFIG.copy()
config["timesteps_per_iteration"] = 40
config["learning_starts"] = 8
config["min_iter_time_s"] = 0
config["hiddens"] = [4]
config["model"] = {"fcnet_hiddens": [4]}
config["horizon"] = 5
trainer = dqn.DQNTrainer(config=config, env="MountainCar-v0")
result = trainer.train()
print("CHECK", result["timesteps_total"], float(result["episode_reward_mean"]))
checkpoint = trainer.save("./dqn")

player = dqn.DQNTrainer(config=dict(config, explore=False), env="MountainCar-v0")
player.restore(checkpoint)
env = gym.make("MountainCar-v0")
env.seed(3)
obs = env.reset()
print("CHECK", round(float(obs[0]), 5), len({int(player.compute_action(obs)) for _ in range(30)}))
env.close()
