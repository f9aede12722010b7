"""Runs the whole rewrite, fixers included, on a project that is given as text."""

import textwrap

from tests.rewrite.helpers import migrate_files, migrate_folder, write_files


def migrate_project(folder, files, ray="0.7.7", **options):
    """`ray` is pinned in requirements.txt. A second run must leave the result alone."""
    pin = {"requirements.txt": f"ray[rllib]=={ray}\n"} if ray else {}
    files = pin | {name: textwrap.dedent(text).lstrip("\n") for name, text in files.items()}
    result = migrate_files(folder / "old", files, models_only=False, **options)
    write_files(folder / "new", files | result.changed)
    assert migrate_folder(folder / "new", models_only=False, **options).changed == {}
    return result
