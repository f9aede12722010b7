"""Reading real checkpoints, and refusing everything else without running any of it."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from rnn_migrate.checkpoint.readers.read import read_checkpoint
from rnn_migrate.errors import MigrateError
from tests.checkpoint.cases import DATA, REAL


def write(path, state, filters=None, protocol=3, **outer):
    worker = pickle.dumps({"state": state, "filters": filters or {}}, protocol)
    path.write_bytes(pickle.dumps({"worker": worker, **outer}, protocol))
    return path


@pytest.mark.parametrize("case", REAL)
def test_the_weights_are_those_that_the_live_policy_held(case):
    held = {name: x for name, x in np.load(DATA / case / "expected.npz").items() if "/" in name}
    saved = read_checkpoint(DATA / case)
    if case < "0.7.7":
        flat = np.concatenate([array.ravel() for array in held.values()])
        np.testing.assert_array_equal(saved.policies["default_policy"].weights, flat)
    else:
        read = {name: x for policy in saved.policies.values() for name, x in policy.weights.items()}
        np.testing.assert_equal(read, held)
    assert saved.params["model"]["custom_model"]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_pickle_protocol_and_array_layout(protocol, tmp_path):
    weights = {
        "fortran": np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)),
        "big_endian": np.arange(3, dtype=">f8"),
        "scalar": np.float32(0.25),
    }
    saved = read_checkpoint(write(tmp_path / "checkpoint-1", {"default": weights}, None, protocol))
    np.testing.assert_equal(saved.policies["default_policy"].weights, weights)


def test_a_trial_folder_a_checkpoint_folder_and_the_metadata_all_lead_to_the_file(tmp_path):
    folder = tmp_path / "checkpoint_1"
    folder.mkdir()
    shutil.copy(DATA / "0.7.7-ppo/checkpoint-1", folder)
    (folder / "checkpoint-1.tune_metadata").write_bytes(b"")
    (tmp_path / "params.json").write_text('{"gamma": 0.5}', "utf-8-sig")
    for path in (tmp_path, folder, folder / "checkpoint-1", folder / "checkpoint-1.tune_metadata"):
        saved = read_checkpoint(path)
        assert (saved.path, saved.params) == (folder / "checkpoint-1", {"gamma": 0.5})
    shutil.copytree(folder, tmp_path / "checkpoint_2")
    with pytest.raises(MigrateError, match=r"2 checkpoints .* Name one"):
        read_checkpoint(tmp_path)


def test_a_function_that_a_pickle_calls_is_not_run(tmp_path):
    marker = tmp_path / "ran"

    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(marker),)

    (tmp_path / "params.pkl").write_bytes(pickle.dumps({"callbacks": MakesAFolder()}))
    path = write(tmp_path / "checkpoint-1", {"p": np.ones(2)}, extra=MakesAFolder())
    assert "mkdir" in read_checkpoint(path).params["callbacks"]
    with pytest.raises(MigrateError, match="a state of its own making"):
        read_checkpoint(write(path, {"p": MakesAFolder()}))
    assert not marker.exists()


def test_a_cut_or_damaged_file_gives_an_error_and_never_a_traceback(tmp_path):
    whole, path = (DATA / "0.7.7-memory/checkpoint-1").read_bytes(), tmp_path / "checkpoint-1"
    for length in range(1, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(MigrateError, match="cut short"):
            read_checkpoint(path)
    rng, refused = np.random.default_rng(0), 0
    for place in range(900):  # the start is all structure, where a changed byte matters
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        try:
            read_checkpoint(path)
        except MigrateError:
            refused += 1
    assert refused > 450


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"", "empty"),
        (b"PK\x03\x04rest", "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"some notes", "not a pickle"),
        (pickle.dumps([1, 2]), "not an RLlib checkpoint"),
        (pickle.dumps({"weights": [], "episodes_so_far": 1}), "ES or ARS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_refused_by_name(content, named, tmp_path):
    (tmp_path / "checkpoint-1").write_bytes(content)
    with pytest.raises(MigrateError, match=named):
        read_checkpoint(tmp_path)


@pytest.mark.parametrize(
    ("state", "named"),
    [
        ({"p": {"w": np.array([None])}}, "not an array of numbers"),
        ({"../p": np.ones(2)}, "file name"),
        ({"scripted": None}, "no policy in it has weights"),
    ],
)
def test_another_kind_of_policy_is_refused_by_name(state, named, tmp_path):
    with pytest.raises(MigrateError, match=named):
        read_checkpoint(write(tmp_path / "checkpoint-1", state))


def test_a_checkpoint_of_the_new_api_stack_is_refused_by_name(tmp_path):
    (tmp_path / "class_and_ctor_args.pkl").write_bytes(b"")
    with pytest.raises(MigrateError, match="new API stack"):
        read_checkpoint(tmp_path)


def test_a_saver_checkpoint_holds_the_same_weights_and_a_cut_one_is_refused(tmp_path):
    folder = Path(shutil.copytree(DATA / "0.7.7-ppo/saver", tmp_path / "saver"))
    for path in (folder, folder / "model", folder / "model.index", folder / "checkpoint"):
        weights = read_checkpoint(path).policies["default_policy"].weights
        for name, array in np.load(DATA / "0.7.7-ppo/expected.npz").items():
            np.testing.assert_array_equal(weights[name], array)
    (data,) = folder.glob("model.data-*")
    data.write_bytes(data.read_bytes()[:100])
    with pytest.raises(MigrateError, match="cut short"):
        read_checkpoint(folder)
