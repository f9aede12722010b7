"""A job for the harness's worker, copied beside the port so that the worker can import it."""

import numpy as np


def errors(port, converted, recorded):
    """Loads the written file into a fresh model, and compares that with the recording."""
    with np.load(converted) as saved:
        for variable, array in zip(port.model.variables(), saved.values(), strict=True):
            variable.assign(array)
    expected = dict(np.load(recorded))
    return {key: float(abs(x - expected[key]).max()) for key, x in port.forward(expected).items()}
