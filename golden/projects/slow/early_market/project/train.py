import ray
from ray import tune
from ray.rllib.agents.ppo import PPOAgent, DEFAULT_CONFIG
from ray.rllib.agents.ppo.ppo_policy_graph import PPOPolicyGraph
from ray.tune.logger import pretty_print
from ray.tune.registry import register_env

from market import Market


def setup(num_agents):
    def env_creator(_):
        return Market(num_agents=num_agents)

    single_env = env_creator(None)
    register_env("market_env", env_creator)

    def gen_policy():
        return (PPOPolicyGraph, single_env.observation_space, single_env.action_space, {})

    policy_graphs = {}
    for i in range(num_agents):
        policy_graphs["seller-" + str(i)] = gen_policy()

    def policy_mapping_fn(agent_id):
        return agent_id

    config = DEFAULT_CONFIG.copy()
    config.update({
        "num_workers": 0,
        "train_batch_size": 40,
        "sample_batch_size": 40,
        "sgd_minibatch_size": 10,
        "num_sgd_iter": 1,
        "lr_schedule": [[0, 0.001], [2000, 0.0001]],
        "observation_filter": "MeanStdFilter",
        "multiagent": {
            "policy_graphs": policy_graphs,
            "policy_mapping_fn": tune.function(policy_mapping_fn),
        },
        "model": {"fcnet_hiddens": [4]},
    })
    return config


ray.init(num_cpus=2, redirect_output=False)
agent = PPOAgent(env="market_env", config=setup(2))
result = agent.train()
pretty_print(result)
print("CHECK", float(result["episode_reward_mean"]), float(result["episode_len_mean"]))
print("CHECK", sorted((k, float(v)) for k, v in result["policy_reward_mean"].items()))
print("CHECK", sorted(agent.local_evaluator.policy_map.keys()))
print("CHECK", agent.local_evaluator.env.num_agents)
env = Market(2)
obs, dones, days = env.reset(), {"__all__": False}, 0
while not dones["__all__"]:
    actions = {a: agent.compute_action(o, policy_id=a) for a, o in obs.items() if not dones.get(a)}
    obs, rewards, dones, _ = env.step(actions)
    days += 1
print("CHECK", days, rewards)
