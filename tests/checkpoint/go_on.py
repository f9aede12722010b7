"""Does what a user would do with the converted memory policy, and writes what happened as JSON.

    on_local_cluster.py go_on.py FOLDER FRAMEWORK RUNNERS RESULT_JSON

With the framework "rlmodule" it needs neither TensorFlow nor rnn_migrate.
"""

import json
import pkgutil
import sys
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.ppo import PPOConfig

from tests.checkpoint.data.memory_task import CUES, Recall, play


class RecallEnv(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1000, 1000, (6,))
    action_space = gymnasium.spaces.Discrete(CUES)

    def __init__(self, config=None):
        self.task = Recall(2)

    def reset(self, *, seed=None, options=None):
        return self.task.reset(), {}

    def step(self, action):
        return (*self.task.step(action), False, {})


def play_policy(algorithm, steps):
    def act(obs, state, action, reward):
        return algorithm.compute_single_action(
            obs, state, prev_action=action, prev_reward=reward, explore=False
        )[:2]

    return play(act, algorithm.get_policy().get_initial_state(), steps)


def play_module(algorithm, steps):
    """Through the module's own connectors, as an env runner would, but on the recorded task."""
    from ray.rllib.env.single_agent_episode import SingleAgentEpisode

    module, env = algorithm.get_module(), RecallEnv()
    pipeline = algorithm.config.build_env_to_module_connector(env)
    pipeline.set_state(algorithm.env_runner._env_to_module.get_state())
    pipeline.connectors[0].update_stats = False  # the recording did not update its filter

    def act(obs, state, action, reward):
        if state is None:
            spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
            episode = SingleAgentEpisode(**spaces)
            episode.add_env_reset(obs)
        else:
            episode, memory = state
            episode.add_env_step(obs, action, reward, extra_model_outputs={"state_out": memory})
        batch = pipeline(rl_module=module, episodes=[episode], shared_data={}, explore=False)
        outputs = module.forward_inference(batch)
        memory = {key: part[0].numpy() for key, part in outputs["state_out"].items()}
        return int(outputs["action_dist_inputs"].argmax()), (episode, memory)

    return play(act, None, steps)


def weights_of(algorithm, framework):
    if framework == "rlmodule":
        return dict(algorithm.get_module().get_state())
    weights = algorithm.get_policy().get_weights()
    return dict(weights if isinstance(weights, dict) else enumerate(weights))


def main(folder, framework, runners, result):
    config = PPOConfig().environment(RecallEnv).debugging(seed=0)
    config.env_runners(num_env_runners=int(runners), create_local_env_runner=True)
    config.training(train_batch_size=202, minibatch_size=100, num_epochs=1, lr=1e-4)
    if framework == "rlmodule":
        sys.path.insert(0, folder)
        settings = json.loads(Path(folder, "config.json").read_text())
        algorithm = pkgutil.resolve_name(settings["configure"])(config).build_algo()
    else:
        from rnn_migrate import Converted

        algorithm = Converted(folder).build(config.framework(framework))
    run = play_module if framework == "rlmodule" else play_policy

    actions, mean_return = run(algorithm, 1000)
    before = {key: np.array(value) for key, value in weights_of(algorithm, framework).items()}
    sampled = algorithm.train()["env_runners"]["episode_return_mean"]
    after = weights_of(algorithm, framework)
    with tempfile.TemporaryDirectory() as saved:
        algorithm.save(saved)
        trained = run(algorithm, 100)
        algorithm.stop()
        algorithm = Algorithm.from_checkpoint(saved)
    restored = weights_of(algorithm, framework)
    found = {
        "actions": actions,
        "mean_return": mean_return,
        "sampled_return": float(sampled),
        "unchanged": [key for key in before if np.array_equal(before[key], after[key])],
        "restored_weights": all(map(np.array_equal, after.values(), restored.values())),
        "trained": trained,
        "restored": run(algorithm, 100),
    }
    Path(result).write_text(json.dumps(found))
    algorithm.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
