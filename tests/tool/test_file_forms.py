"""Files as people save them: new lines follow the file's style, and old bytes stay."""

import ast
import json
import re

import pytest

from .support import LEGACY

ACCENTED = LEGACY.replace("what that earned", "ce qu'il a gagné").replace("encoded", "encodé")


def reindented(text, unit):
    return re.sub(r"(?m)^(    )+", lambda match: unit * (len(match[0]) // 4), text)


@pytest.fixture
def migrate(cli, write):
    write("ruff.toml", b'exclude = ["*.py"]')  # Some of these forms pass ruff, and some do not.

    def migrate(content, name="model.py"):
        path = write(name, content)
        result = cli(path)
        assert result.exit_code == 0, result.output
        assert path.read_bytes() != content
        return path.read_bytes()

    return migrate


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(lambda text: text.encode("utf-8-sig"), id="bom"),
        pytest.param(lambda text: ("# coding: latin-1\n" + text).encode("latin-1"), id="latin-1"),
        pytest.param(lambda text: text.rstrip("\n").encode(), id="no final newline"),
    ],
)
def test_the_output_is_saved_the_same_way(migrate, saved):
    plain = migrate(ACCENTED.encode()).decode()
    assert "gagné" in plain
    assert migrate(saved(ACCENTED), "mes modèles/réseau 模型.py") == saved(plain)


@pytest.mark.parametrize("unit", ["\t", "  "], ids=["tabs", "two spaces"])
def test_new_lines_take_the_files_indentation(migrate, unit):
    plain, output = migrate(LEGACY.encode()), migrate(reindented(LEGACY, unit).encode()).decode()
    assert ast.dump(ast.parse(output)) == ast.dump(ast.parse(plain))
    assert f"\n{unit}def forward_rnn(" in output
    assert f"\n{unit}{unit}super().__init__(" in output
    assert unit != "\t" or not re.search(r"(?m)^\t* +\S", output)


def test_mixed_endings_stay_where_they_were(migrate):
    tail = b"a = 1 \r\n\x0c\nb = 2\t\nc = '''\r\n'''\r\n"
    head = b"#!/usr/bin/env python\n# windows\r\n"
    output = migrate(head + LEGACY.encode() + tail)
    assert output.startswith(head) and output.endswith(tail)


def notebook(*sources, **layout):
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# Entraînement"]}]
    for source in sources:
        output = {"output_type": "stream", "name": "stdout", "text": ['"source": [1.50]']}
        lines = source.splitlines(keepends=True)
        cells.append({"cell_type": "code", "metadata": {}, "outputs": [output], "source": lines})
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, **layout).encode()


@pytest.mark.parametrize(
    "layout", [{"indent": 1, "ensure_ascii": False}, {}], ids=["jupyter", "flat"]
)
def test_a_notebook_is_migrated_cell_by_cell(migrate, layout):
    def cells(text):
        imports, *definitions, registration = text.split("\n\n\n")
        return [
            "!pip install ray \\\n    tensorflow",
            f"%%time\n{imports}\n%matplotlib inline",
            "%%bash\necho not python",
            "\n\n\n".join(definitions),
            "",
            registration + "if True:\n    files = !ls\nrest = (7\n    % 2)\nMemoryPolicy?",
        ]

    plain = migrate(LEGACY.encode()).decode()
    output = migrate(notebook(*cells(LEGACY), **layout), "run.ipynb")
    assert output == notebook(*cells(plain), **layout)


def test_notebook_faults_are_placed_in_their_cell(cli, write):
    write("run.ipynb", notebook("x = 1\n", "%ls\ny = 2\ndef f(:"))
    write("empty.ipynb")
    result = cli(".")
    assert result.exit_code == 2
    assert "run.ipynb:cell 3:3:7: RNN002" in result.stdout
    assert "empty.ipynb:1:1: RNN001 not a Jupyter notebook" in result.stdout
