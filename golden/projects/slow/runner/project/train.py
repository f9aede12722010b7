import ray

from agent import Runner
from maze import Maze

ray.init(num_gpus=0, webui_host="127.0.0.1", memory=2 * 10**8)
a = Runner("ppo", Maze, {"size": 4}, train_batch_size=48, rollout_fragment_length=24, sgd_minibatch_size=16, num_sgd_iter=2, horizon=6)
a.build()
print("CHECK", a.train(2), a.test())
b = Runner("pg", Maze, {}, train_batch_size=32, rollout_fragment_length=16)
b.build()
print("CHECK", b.train(2), b.test())
ray.shutdown()
