def on_episode_start(info):
    info["episode"].user_data["cars"] = []


def on_episode_step(info):
    env = info["env"].envs[0]
    info["episode"].user_data["cars"].append(len(env.agents))


def on_episode_end(info):
    episode = info["episode"]
    episode.custom_metrics["peak"] = max(episode.user_data["cars"])
    episode.custom_metrics["speed"] = episode.last_info_for("car_2")["speed"]
    episode.custom_metrics["paid"] = sum(r for (_, policy), r in episode.agent_rewards.items() if policy == "even")


def on_train_result(info):
    result = info["result"]
    result["per_step"] = result["episode_reward_mean"] / result["episode_len_mean"]


CALLBACKS = dict(on_episode_start=on_episode_start, on_episode_step=on_episode_step,
                 on_episode_end=on_episode_end, on_train_result=on_train_result)
