import json
import os
import shutil

import ray
import ray.rllib.agents.ppo as ppo
from ray.tune.logger import pretty_print
from ray.tune.registry import register_env

from inventory import InventoryEnv

CHECKPOINT_ROOT = 'tmp/ppo/inventory'
shutil.rmtree(CHECKPOINT_ROOT, ignore_errors=True)
ray.shutdown()
ray.init(ignore_reinit_error=True, log_to_driver=False)
register_env('inventory-v0', lambda config: InventoryEnv(config))

config = ppo.DEFAULT_CONFIG.copy()
config['log_level'] = 'WARN'
config['num_workers'] = 0
config['num_sgd_iter'] = 2
config['sample_batch_size'] = 32
config['train_batch_size'] = 2 * config['sample_batch_size']
config['sgd_minibatch_size'] = config['train_batch_size'] // 2
config['model']['fcnet_hiddens'] = [10, 10]
config['env_config']['days'] = 4
agent = ppo.PPOTrainer(config, env='inventory-v0')

rows = []
for n in range(2):
    result = agent.train()
    pretty_print(result)
    row = {k: result[k] for k in ('episode_reward_min', 'episode_reward_max', 'episodes_total', 'timesteps_this_iter')}
    rows.append(row)
    file_name = agent.save(CHECKPOINT_ROOT)
    print('CHECK {episode_reward_mean:.1f} {episode_len_mean:.1f} {training_iteration}'.format(**result))
print('CHECK', json.dumps({k: float(v) for k, v in rows[-1].items()}, sort_keys=True))
print('CHECK exists', os.path.exists(file_name))
stats = result['info']['learner']['default_policy']
print('CHECK stats', all(k in stats for k in ['kl', 'entropy', 'vf_loss', 'policy_loss', 'total_loss', 'cur_lr']))

agent.stop()
agent = ppo.PPOTrainer(config, env='inventory-v0')
agent.restore(os.path.join(CHECKPOINT_ROOT, 'checkpoint_2', 'checkpoint-2'))
print('CHECK resumed', agent.train()['training_iteration'])

env = InventoryEnv({'days': 3})
state = env.reset()
demands = []
while True:
    state, reward, done, info = env.step(agent.compute_action(state))
    demands.append(int(info['demand']))
    if done:
        env.render()
        break
print('CHECK demands', demands)
