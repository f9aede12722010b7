"""Fixtures that keep TensorFlow processes alive across tests: each takes seconds to start."""

import contextlib
import functools

import pytest

from rnn_migrate.proof.prover import Prover
from tests.proof.cases import ENVIRONMENTS


@pytest.fixture(scope="session")
def prover():
    """With the embedded legacy runtime."""
    with Prover() as shared:
        yield shared


@pytest.fixture(scope="session")
def extra_python():
    """The executable of an environment that `make envs` builds."""

    def find(name):
        if not (python := ENVIRONMENTS / name / "python").exists():
            pytest.skip(f"needs the {name} environment: run `make envs`")
        return python

    return find


@pytest.fixture(scope="session")
def legacy_python(extra_python):
    """From a Ray version to the Python of a real environment that has it."""
    return lambda version: str(extra_python(f"ray-{version}"))


@pytest.fixture(scope="session")
def real_prover(prover, legacy_python):
    """From a Ray version to a prover that runs the originals on it."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def for_version(version):
            real = Prover(legacy_python(version))
            stack.callback(real.pool.close)
            # The ports run in the workers that are there already.
            real.pool.ports = prover.pool.ports
            return real

        yield for_version


@pytest.fixture(scope="session")
def shimmy():
    """A folder with Shimmy and the last gym that has the old interface."""
    folder = ENVIRONMENTS / "shimmy"
    if not folder.exists():
        pytest.skip(f"no Shimmy at {folder}")
    return folder
