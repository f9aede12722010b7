import numpy as np


def run_episode(agent, env, max_steps=100):
    trajectory = [env.reset()]
    total = 0
    for t in range(max_steps):
        s, r, d, i = env.step(agent.compute_action(trajectory[-1]))
        trajectory.append(s)
        total += r
        if d:
            return total, i["success"], len(trajectory)
    return total, False, len(trajectory)


def evaluate(agent, make, n):
    envs = [make() for _ in range(n)]
    first = [e.reset() for e in envs]
    outs = [e.step(0) for e in envs]
    obs, rews, dones, infos = zip(*outs)
    return np.mean([run_episode(agent, e)[0] for e in envs]), first[0]["pos"].tolist(), sum(rews)
