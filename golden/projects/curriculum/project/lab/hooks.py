def on_episode_end(info):
    episode = info["episode"]
    env = info["env"].get_unwrapped()[0]
    episode.custom_metrics["level"] = episode.last_info_for()["level"]
    episode.custom_metrics["rungs"] = env.unwrapped.rungs
    episode.custom_metrics["length"] = episode.length


def on_train_result(info):
    result, trainer = info["result"], info["trainer"]
    level = 2 if result["episode_reward_mean"] > 3 else 1
    result["next_level"] = level
    trainer.workers.foreach_worker(lambda ev: ev.foreach_env(lambda env: env.set_level(level)))
