from dataclasses import dataclass


@dataclass
class Options:
    algo: str = "PPO"
    batch: int = 24
    cell: int = 4


def rllib_config(o: Options):
    model = {"fcnet_hiddens": [4], "max_seq_len": 4}
    if o.cell:
        model.update(use_lstm=True, lstm_cell_size=o.cell)
    extra = {"PPO": {"sgd_minibatch_size": 8, "num_sgd_iter": 2, "vf_share_layers": True}, "PG": {}}[o.algo]
    return {"env": "recall", "num_workers": 0, "train_batch_size": o.batch, "rollout_fragment_length": o.batch // 2,
            "num_envs_per_worker": 2, "model": model, "clip_rewards": True, **extra}
