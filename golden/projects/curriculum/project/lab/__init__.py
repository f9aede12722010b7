from gym.envs.registration import register

register(id="Ladder-v0", entry_point="lab.ladder:Ladder", max_episode_steps=7, kwargs={"rungs": 50})
