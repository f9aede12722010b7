"""The recordings of RLlib's own networks in data/stock, which data/make_stock.py made."""

import zipfile

from rnn_migrate.checkpoint.convert import Destination, convert
from rnn_migrate.checkpoint.readers.read import read_checkpoint
from rnn_migrate.scenario.load import load_scenarios
from tests.checkpoint.cases import DATA

CASES = sorted(
    f"{archive.stem}/{name.partition('/')[0]}"
    for archive in (DATA / "stock").glob("*.zip")
    for name in zipfile.ZipFile(archive).namelist()
    if name.endswith("/expected.npz")
)


def unpack(case, folder):
    """The trial's folder."""
    release, name = case.split("/")
    with zipfile.ZipFile(DATA / "stock" / f"{release}.zip") as archive:
        own = [member for member in archive.namelist() if member.startswith(f"{name}/")]
        archive.extractall(folder / release, own)
    return folder / case


def convert_stock(trial, target, workers, native=False):
    """Into the trial's `out`. It gets a scenario only where no file holds the spaces."""
    saved = read_checkpoint(trial)
    has_spaces = saved.policies["default_policy"].spaces.observation
    scenarios = [] if has_spaces else load_scenarios(trial / "scenario.toml")
    out = Destination(trial / "out", target, native)
    (result,) = convert(saved, [], None, out, scenarios=scenarios, workers=workers)
    return result
