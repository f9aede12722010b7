from ray.tune import registry

from envs.walker import Walker

registry.register_env("walker", lambda config: Walker(**config))
