"""A worker's main loop: one JSON request per line in, one JSON reply per line out.

Usage: python serve.py STACK_FILE
"""

import faulthandler
import gc
import importlib
import json
import os
import signal
import sys
import threading
import time
import traceback
import types
from typing import IO, Any, Dict, Tuple


def mount_package() -> None:
    """Make `rnn_migrate` importable from this file's location, without running its __init__."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    if not os.environ.get("RNN_MIGRATE_FOREIGN_PYTHON"):
        return
    package = types.ModuleType("rnn_migrate")
    package.__path__ = [os.path.dirname(os.path.dirname(here))]
    sys.modules["rnn_migrate"] = package


def take_pipes() -> Tuple[IO[str], IO[str]]:
    """Keep the protocol to ourselves: a model that prints or reads input must not touch it."""
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def end_process_group() -> None:
    if hasattr(os, "killpg") and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def exit_with_parent() -> None:
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(0.5)
    end_process_group()


def answer(request: Dict[str, Any]) -> Dict[str, Any]:
    from rnn_migrate.proof.worker.failures import describe_failure
    from rnn_migrate.proof.worker.records import to_json

    module, _, function = request["call"].partition(":")
    try:
        job = getattr(importlib.import_module(module), function)
        return {"result": to_json(job(**request["arguments"]))}
    except BaseException as error:  # Users' scripts call sys.exit().
        return {"failure": to_json(describe_failure(error)), "traceback": traceback.format_exc()}


def answer_first(request: Dict[str, Any]) -> Dict[str, Any]:
    """It imports the libraries, whose objects stay: collecting them takes a fifth of its time."""
    gc.disable()
    reply = answer(request)
    if hasattr(gc, "freeze"):  # from Python 3.7
        gc.freeze()
    gc.enable()
    return reply


def main(stack_file: str) -> None:
    mount_package()
    requests, replies = take_pipes()
    del sys.argv[1:]
    threading.Thread(target=exit_with_parent, daemon=True).start()
    with open(stack_file, "w") as stack:
        faulthandler.enable(stack)
        if hasattr(signal, "SIGUSR1"):
            faulthandler.register(signal.SIGUSR1, stack)
        for number, line in enumerate(requests):
            reply = (answer if number else answer_first)(json.loads(line))
            replies.write(json.dumps(reply) + "\n")
            replies.flush()
    end_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
