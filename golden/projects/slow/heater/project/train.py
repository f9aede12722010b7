import ray
from ray.rllib.agents import impala, ppo, sac

from heater import Heater

ray.init(ignore_reinit_error=True, log_to_driver=False)
config = ppo.DEFAULT_CONFIG.copy()
config["num_workers"] = 0
config["normalize_actions"] = True
config["train_batch_size"] = config["rollout_fragment_length"] = 40
config["sgd_minibatch_size"] = config["train_batch_size"] // 2
config["num_sgd_iter"] = 1
config["evaluation_interval"] = 2
config["evaluation_num_episodes"] = 2
config["model"]["fcnet_hiddens"] = [8]
trainer = ppo.PPOTrainer(config=config, env=Heater)
results = [trainer.train() for _ in range(2)]
print("CHECK", [("evaluation" in r, r["timesteps_total"], float(r["episode_reward_mean"])) for r in results])
print("CHECK", trainer.workers.local_worker().env.lowest >= 10)
action = trainer.compute_action(Heater({}).reset(), explore=False)
print("CHECK", bool(abs(action[0]) < 1))
