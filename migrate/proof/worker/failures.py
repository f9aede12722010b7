"""Turns an exception into a cause and the user's line."""

import contextlib
import re
import traceback
from typing import Any, Dict, Iterator, Optional

from rnn_migrate.proof.worker import project
from rnn_migrate.proof.worker.records import Failure

LONGEST_MESSAGE = 400
_NODE_AND_STACK = re.compile(
    r"Graph execution error:|Detected at node .*\n(([ \t<].*|Node: .*)?\n)*"
)


@contextlib.contextmanager
def noting_failure(failures: Dict[str, Any], key: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:  # Users' scripts call sys.exit().
        failures[key] = describe_failure(error)


def describe_failure(error: BaseException) -> Failure:
    # Old RLlib answered this error in one hook by trying the other, which hides the first.
    if isinstance(error, NotImplementedError) and not error.args and error.__context__:
        return describe_failure(error.__context__)
    site = _site(error)
    unbound = re.search(r"name '(\w+)' is not defined", str(error))
    cause = project.unavailable.get(unbound.group(1)) if unbound else None
    if isinstance(error, NameError) and cause is not None:
        del project.unavailable[unbound.group(1)]  # type: ignore[union-attr]
        inner = describe_failure(cause)
        return inner._replace(site=inner.site or site)
    return Failure(type(error).__name__, _message(error), site)


def _message(error: BaseException) -> str:
    # TensorFlow and Keras bury the cause between stack traces and argument dumps.
    text = str(getattr(error, "message", error))
    text = re.split("Call arguments received|originally defined at|You can attempt", text)[0]
    text = _NODE_AND_STACK.sub("", text)
    text = " ".join(text.split("\t [[")[0].split())
    if not text and error.__traceback__:
        return "in {}()".format(traceback.extract_tb(error.__traceback__)[-1][2])
    return text if len(text) <= LONGEST_MESSAGE else text[:LONGEST_MESSAGE] + "..."


def _site(error: BaseException) -> Optional[Dict[str, Any]]:
    if isinstance(error, SyntaxError) and error.filename in project.files:
        return {"path": error.filename, "line": error.lineno}
    # A failed op remembers where it was created.
    frames = list(getattr(getattr(error, "op", None), "traceback", None) or [])
    frames += traceback.extract_tb(error.__traceback__)
    for frame in reversed(frames):
        if frame[0] in project.files:
            return {"path": frame[0], "line": frame[1]}
    return None
