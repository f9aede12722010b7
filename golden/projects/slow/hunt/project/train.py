import ray
from ray.rllib.agents.a3c import A2CTrainer
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.agents.ppo.ppo_tf_policy import PPOTFPolicy
from ray.tune import register_env

from callbacks import HuntCallbacks
from env import Hunt


def select_policy(agent_id):
    if agent_id.startswith("sheep"):
        return "sheep"
    else:
        return "wolf"


if __name__ == "__main__":
    ray.init(num_cpus=2, include_webui=False)
    register_env("hunt", lambda c: Hunt(c))
    single_env = Hunt({"n_prey": 3})
    obs_space, act_space = single_env.observation_space, single_env.action_space

    def gen_policy(gamma):
        return (PPOTFPolicy, obs_space, act_space, {"gamma": gamma, "model": {"fcnet_hiddens": [8]}})

    policies = {"wolf": gen_policy(0.9), "sheep": gen_policy(0.99)}
    trainer = PPOTrainer(env="hunt", config={
        "env_config": {"n_prey": 3},
        "callbacks": HuntCallbacks,
        "num_workers": 0,
        "batch_mode": "complete_episodes",
        "rollout_fragment_length": 30,
        "train_batch_size": 60,
        "sgd_minibatch_size": 20,
        "num_sgd_iter": 1,
        "multiagent": {"policies": policies, "policy_mapping_fn": select_policy, "policies_to_train": list(policies)},
    })
    for i in range(2):
        r = trainer.train()
        print("CHECK", r["timesteps_total"], r["callback_ok"], float(r["episode_reward_mean"]),
              {k: float(v) for k, v in sorted(r["policy_reward_mean"].items())})
        print("CHECK", {k: round(float(v), 3) for k, v in sorted(r["custom_metrics"].items())})
    print("CHECK", len(r["hist_stats"]["episode_reward"]), len(r["hist_stats"]["alive"]))
    trainer.set_weights({"sheep": trainer.get_weights(["sheep"])["sheep"]})
    obs = single_env.reset()
    mapping = trainer.config["multiagent"]["policy_mapping_fn"]
    a = {k: trainer.compute_action(v, policy_id=mapping(k), explore=False) for k, v in obs.items()}
    print("CHECK", sorted(single_env.step(a)[2].items()))
    trainer.stop()
