"""A worker process that serves many models, and is replaced when one of them breaks it."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.runners.orphan_guard import Lifeline
from rnn_migrate.proof.worker.records import Failure, to_json

SERVER = Path(__file__).parents[1] / "worker" / "serve.py"
MOST_OUTPUT = 20 * 2**20  # bytes that one job may print
START_SECONDS = 600
ENVIRONMENT = {
    "TF_USE_LEGACY_KERAS": "1",
    "TF2_BEHAVIOR": "0",  # Importing TensorFlow 2 sets it, and an old one would inherit that.
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONHASHSEED": "0",
    "PYTHONWARNINGS": "ignore",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # No model may start a cluster by accident.
}
_FRAME = re.compile(r'File "(.+)", line (\d+)')
_LIBRARY = re.compile(r"[/\\](site-packages|dist-packages|lib[/\\]python[\d.]+)[/\\]|^<")


class JobFailure(Exception):
    """The user's code raised, hung, crashed or flooded its output."""

    def message_of(self, kind: str) -> str:
        """The message of the exception that it raised, if that is of this kind."""
        cause = self.args[0]
        return cause.message if isinstance(cause, Failure) and cause.kind == kind else ""


class Worker:
    """Hold `lock` across calls that build on each other."""

    def __init__(self, runtime: str, stack_file: Path, python: str | None = None) -> None:
        """`python` is a foreign one, which need not have rnn-migrate installed."""
        self.lock = threading.RLock()
        self.versions: dict[str, str] = {}
        self.environment = ENVIRONMENT | ({"RNN_MIGRATE_FOREIGN_PYTHON": "1"} if python else {})
        self._python, self._runtime, self._stack_file = (
            python or sys.executable,
            runtime,
            stack_file,
        )
        self._process: subprocess.Popen[bytes] | None = None
        self._launching = threading.Lock()  # `close` may come from another thread.
        self._lifeline: Lifeline
        self._replies: queue.Queue[bytes]
        self._ready = self._closed = False
        self._printed, self._tail = 0, b""

    def launch(self) -> None:
        """Begin the slow imports without waiting for them."""
        with self._launching:
            if self._closed:
                raise MigrateError("the proof was stopped.")
            if not self._process:
                self._spawn()

    def wait_until_ready(self) -> None:
        with self.lock:
            self.launch()
            if self._ready:
                return
            try:
                self.versions, self._ready = self._receive(START_SECONDS), True
            except JobFailure as failure:
                self._kill()
                raise MigrateError(f"{self._python} cannot run the models: {failure}") from None

    def call(self, job: str, timeout: float, /, **arguments: Any) -> Any:
        with self.lock:
            self.wait_until_ready()
            self._send(job, arguments)
            return self._receive(timeout)

    def rest(self) -> None:
        """Gives its memory back. The next call starts it again."""
        with self.lock, self._launching:
            self._kill()

    def close(self) -> None:
        with self._launching:
            self._closed = True
            self._kill()

    def _spawn(self) -> None:
        self._lifeline = Lifeline()
        try:
            self._process = process = subprocess.Popen(
                [self._python, str(SERVER), str(self._stack_file)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | self.environment,
                start_new_session=True,
                pass_fds=self._lifeline.inherited,
            )
        except OSError as error:
            self._lifeline.close()
            raise MigrateError(f"cannot run {self._python}: {error.strerror}.") from None
        self._lifeline.attach(process.pid)
        self._replies, self._ready = queue.Queue(), False
        threading.Thread(target=_relay, args=(process.stdout, self._replies), daemon=True).start()
        threading.Thread(target=self._drain, args=(process.stderr,), daemon=True).start()
        self._send("runtimes:start", {"name": self._runtime})

    def _send(self, job: str, arguments: Mapping[str, Any]) -> None:
        if not (process := self._process) or not process.stdin:
            raise MigrateError("the proof was stopped.")
        self._printed, self._tail = 0, b""
        request = {"call": f"rnn_migrate.proof.worker.{job}", "arguments": to_json(arguments)}
        with contextlib.suppress(OSError):  # `_receive` tells how the process ended.
            process.stdin.write(json.dumps(request, default=str).encode() + b"\n")
            process.stdin.flush()

    def _receive(self, timeout: float) -> Any:
        deadline = time.monotonic() + timeout
        while True:
            try:
                line = self._replies.get(timeout=0.1)
            except queue.Empty:
                line = None
            if self._printed > MOST_OUTPUT:
                raise self._abort(f"it printed more than {MOST_OUTPUT >> 20} MB")
            if line:
                reply = json.loads(line)
                if "failure" in reply:
                    failure = JobFailure(Failure(**reply["failure"]))
                    failure.add_note(reply["traceback"])
                    raise failure
                return reply["result"]
            process = self._process
            if line is not None or process is None or process.poll() is not None:
                raise self._abort(self._ending())
            if time.monotonic() > deadline:
                raise self._abort(f"it was still running after {timeout:g} s")

    def _ending(self) -> str:
        code = None
        if process := self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                code = process.wait(5)
        if code is not None and code < 0:
            return f"its process crashed ({signal.strsignal(-code)})"
        last_words = self._tail.decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"its process exited with code {code}", *last_words])

    def _abort(self, cause: str) -> JobFailure:
        process = self._process
        if process and process.poll() is None and hasattr(signal, "SIGUSR1"):
            process.send_signal(signal.SIGUSR1)  # asks for its stack
            time.sleep(0.5)
        self._kill()
        return JobFailure(cause + self._users_frame())

    def _users_frame(self) -> str:
        stack = ""
        with contextlib.suppress(OSError):
            stack = self._stack_file.read_text(errors="replace")
        for path, line in _FRAME.findall(stack):
            if not _LIBRARY.search(path) and not Path(path).is_relative_to(SERVER.parent):
                return f" ({path}:{line})"
        return ""

    def _kill(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        with contextlib.suppress(OSError):
            if hasattr(os, "killpg"):
                os.killpg(process.pid, signal.SIGKILL)  # with whatever the model started
            else:
                process.kill()
        process.wait()
        self._lifeline.close()
        with contextlib.suppress(OSError):
            if process.stdin:
                process.stdin.close()

    def _drain(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 2**16):
                self._printed += len(chunk)
                self._tail = (self._tail + chunk)[-300:]


def _relay(stream: IO[bytes], replies: queue.Queue[bytes]) -> None:
    with stream:
        for line in stream:
            # A wrapper script may print before Python starts, and a crash may cut a reply short.
            if line.startswith((b'{"result"', b'{"failure"')) and line.endswith(b"\n"):
                replies.put(line)
    replies.put(b"")
