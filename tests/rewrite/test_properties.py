"""Generated legacy models. benchmarks/campaign.py proves many more of them."""

import re

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from rnn_migrate.scenario.load import load_scenarios
from tests.rewrite.generator import ModelWriter
from tests.rewrite.helpers import migrate_files, migrate_folder, write_files


def migrated(seed, folder):
    writer = ModelWriter(seed)
    source = writer.source()
    write_files(folder, {"scenario.toml": writer.scenario()})
    scenarios = load_scenarios(folder / "scenario.toml")
    result = migrate_files(folder / "old", {"net.py": source}, scenarios=scenarios)
    assert result.statuses == {"Net": "migrated"}, result.report + source
    write_files(folder / "new", result.files)
    return source, result.files["net.py"], scenarios


@pytest.mark.parametrize("seed", [*range(40), 189])
def test_output_compiles_keeps_the_style_and_is_a_fixed_point(seed, tmp_path):
    old, new, _ = migrated(seed, tmp_path)
    compile(new, "net.py", "exec")
    assert all(comment in new for comment in re.findall(r"# [\w .]+", old))
    assert new.count("\r\n") == (new.count("\n") if "\r\n" in old else 0)
    assert "\t" not in old or not re.search(r"^ +\S", new, re.M)
    again = migrate_folder(tmp_path / "new")
    assert (again.changed, again.statuses) == ({}, {})


@pytest.mark.parametrize("seed", range(31, 39))
def test_output_is_equivalent(seed, tmp_path, real_prover):
    _, new, scenarios = migrated(seed, tmp_path)
    subjects = find_subjects(tmp_path / "old", tmp_path / "new", scenarios)
    report = verify_subjects(
        real_prover("0.7.7"), subjects, Thoroughness(seeds=[seed], variations=False, long=False)
    )
    assert report.equivalent, format_verdicts(report) + new
