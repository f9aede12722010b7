"""Runs a script on old Ray with no cluster, whose processes would aim at a public address."""

import runpy
import sys

import ray

ray.services.get_node_ip_address = lambda *_: "127.0.0.1"
ray.init(local_mode=True)
runpy.run_path(sys.argv[1], run_name="__main__")
