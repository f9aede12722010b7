"""Migrates a training script, and tells what config it then builds."""

import ast
import textwrap

from rnn_migrate.knowledge.targets import NEWEST_TARGET
from rnn_migrate.knowledge.todays_settings import carried
from tests.project.helpers import migrate_project

HEAD = "from ray import tune\nfrom ray.rllib.agents import ppo\n\n"
WRITTEN_OUT = carried("PPO", {}, (0, 7, 7), NEWEST_TARGET).settings


def migrate_script(folder, script, ray="0.7.7", files=None, **options):
    files = {"train.py": HEAD + textwrap.dedent(script).lstrip("\n"), **(files or {})}
    return migrate_project(folder, files, ray, **options)


def final_config(text, **names):
    """The value of `config` once the script's own statements have run, less those that use Ray."""
    uses_ray = ("tune", "ray", "Classic", "classic", "os.environ", "_compat", "stock_models", "DQN")
    body = [
        line for line in ast.parse(text).body if not any(w in ast.unparse(line) for w in uses_ray)
    ]
    exec(compile(ast.Module(body, []), "train.py", "exec"), names)
    return names["config"]
