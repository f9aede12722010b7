from copy import deepcopy

import ray
from ray.rllib.agents.ppo.ppo_policy import PPOTFPolicy
from ray.rllib.agents.registry import get_agent_class
from ray.tune.registry import register_env

from traffic import callbacks
from traffic.env import Junction

HORIZON = 20
N_ROLLOUTS = 3


def setup_exps():
    alg_run = "PPO"
    agent_cls = get_agent_class(alg_run)
    config = deepcopy(agent_cls._default_config)
    config["num_workers"] = 0
    config["train_batch_size"] = HORIZON * N_ROLLOUTS
    config["sample_batch_size"] = HORIZON
    config["sgd_minibatch_size"] = min(16, config["train_batch_size"])
    config["simple_optimizer"] = True
    config["gamma"] = 0.999
    config["model"].update({"fcnet_hiddens": [8]})
    config["num_sgd_iter"] = 1
    config["horizon"] = HORIZON
    config["batch_mode"] = "complete_episodes"
    config["callbacks"].update(callbacks.CALLBACKS)
    config["env_config"]["run"] = alg_run

    register_env("junction", lambda _: Junction())
    test_env = Junction()

    def gen_policy():
        return PPOTFPolicy, test_env.observation_space, test_env.action_space, {}

    config["multiagent"].update({
        "policies": {name: gen_policy() for name in ("even", "odd")},
        "policy_mapping_fn": lambda car: ["even", "odd"][int(car[-1]) % 2],
    })
    return agent_cls, config


if __name__ == "__main__":
    cls, config = setup_exps()
    ray.init(num_cpus=2, redirect_output=False)
    agent = cls(env="junction", config=config)
    result = agent.train()
    print("CHECK", result["timesteps_total"], result["episodes_this_iter"], float(result["per_step"]))
    print("CHECK", sorted((k, float(v)) for k, v in result["custom_metrics"].items() if k.endswith("mean")))
    print("CHECK", sorted((k, float(v)) for k, v in result["policy_reward_mean"].items()))

    mapping = agent.config["multiagent"]["policy_mapping_fn"]
    env = Junction(2)
    state, steps = env.reset(), 0
    for _ in range(agent.config["horizon"]):
        action = {car: agent.compute_action(state[car], policy_id=mapping(car)) for car in env.agents}
        state, reward, done, _ = env.step(action)
        steps += 1
        if done["__all__"]:
            break
    print("CHECK steps", steps, sorted(agent.get_weights()))
