from gym.envs.registration import register

register(id="Maze-v0", entry_point="gym_maze.maze:Maze", max_episode_steps=6, kwargs={"size": 9})
