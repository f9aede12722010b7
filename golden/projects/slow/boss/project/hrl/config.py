from ray import tune

from .corridor import WORKER_SPACE, Flat


class Config:
    batch = 32

    def multiagent(self):
        return {
            "policies": {
                "boss": (None, Flat.observation_space, Flat.action_space, {"gamma": 0.9}),
                "worker": (None, WORKER_SPACE, Flat.action_space, {"gamma": 0.0}),
            },
            "policy_mapping_fn": tune.function(self.policy_for),
        }

    def policy_for(self, agent_id):
        return agent_id.split("_")[0]

    def to_dict(self):
        return {"num_workers": 0, "entropy_coeff": 0.01, "sample_batch_size": self.batch // 2, "train_batch_size": self.batch,
                "sgd_minibatch_size": 20, "num_sgd_iter": 1, "model": {"fcnet_hiddens": [4]}, "multiagent": self.multiagent()}
