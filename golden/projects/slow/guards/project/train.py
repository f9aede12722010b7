import ray
from ray import tune
from ray.rllib.agents.ppo import PPOAgent

import common
from patrol import Patrol


class Assign:
    def __init__(self):
        self.calls = 0

    def policy(self, agent_id):
        self.calls += 1
        return "shared"


ray.init(num_cpus=2, redis_max_memory=10**8, include_webui=False)
spec = (None, Patrol.observation_space, Patrol.action_space, {})
config = common.base(horizon=4, sample_batch_size=20, train_batch_size=20, sgd_minibatch_size=10,
                     num_sgd_iter=2, env_config={"guards": 3}, entropy_coeff=0.0, grad_clip=0.5)
config["multiagent"] = {"policy_graphs": {"shared": spec}, "policy_mapping_fn": tune.function(Assign().policy)}
agent = PPOAgent(config, Patrol)
print("CHECK", common.report(agent.train(), "episode_reward_mean", "episode_len_mean", "timesteps_total"))
env = agent.workers.local_worker().env
print("CHECK", env.hardest, env.num_agents, env.possible_agents)
blob = agent.save_to_object()
agent.restore_from_object(blob)
print("CHECK", list(agent.get_weights()))
