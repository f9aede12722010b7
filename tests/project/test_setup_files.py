"""Set-up files of each kind get pins that work, and keep everything else."""

import re
import tomllib

import pytest

from rnn_migrate.knowledge.requirements import PINS
from rnn_migrate.knowledge.targets import NEWEST_TARGET, OLDEST_TARGET
from tests.project.helpers import migrate_project
from tests.rewrite.helpers import HEADER, model_source
from tests.tool.support import CHECKOUT

CODE = {"env.py": "import gym\nimport ray.rllib\nimport tensorflow as tf\n"}
FORMS = {
    "requirements.txt": (
        "# Tested\r\nRay[debug] == 0.7.7  # ours\r\nKeras-Applications==1.0.8\r\ngym[box2d]\r\n"
        "tqdm==4.40.0\r\nray[tune]\r\ntensorflow_gpu>=1.13,<2",
        "# Tested\r\nray[rllib]==2.61.0  # ours\r\ngymnasium[box2d]==1.2.2\r\n"
        "tqdm==4.40.0\r\ntensorflow==2.22.0\r\ntf-keras==2.22.0\r\n",
    ),
    "setup.py": (
        "setup(keywords=['gym', 'ray'], install_requires=['ray==0.7.7', 'funcsigs', 'numpy<1.17'])",
        "setup(keywords=['gym', 'ray'], install_requires=['ray[rllib]==2.61.0', "
        "'tensorflow==2.22.0', 'tf-keras==2.22.0', 'gymnasium==1.2.2', 'numpy'])",
    ),
    "setup.cfg": (
        "[options]\ninstall_requires =\n    ray==0.7.7\n    gym\n    tensorflow\npackages = gym\n",
        "[options]\ninstall_requires =\n    ray[rllib]==2.61.0\n    gymnasium==1.2.2\n"
        "    tensorflow==2.22.0\n    tf-keras==2.22.0\npackages = gym\n",
    ),
    "pyproject.toml": (
        '[project]\ndependencies = [\n    "ray[rllib]==0.7.7",\n    "gym",\n'
        '    "tensorflow<2",\n]\n[tool.other]\nray = "0.7.7"\n',
        '[project]\ndependencies = [\n    "ray[rllib]==2.61.0",\n    "gymnasium==1.2.2",\n'
        '    "tensorflow==2.22.0",\n    "tf-keras==2.22.0",\n]\n[tool.other]\nray = "0.7.7"\n',
    ),
    "Pipfile": (
        '[packages]\nray = {extras = ["rllib"], version = "==0.7.7"}\ngym = "*"\n'
        'tensorflow = "*"\n',
        '[packages]\nray = { version = "==2.61.0", extras = ["rllib"] }\ngymnasium = "==1.2.2"\n'
        'tensorflow = "==2.22.0"\ntf-keras = "==2.22.0"\n',
    ),
    "environment.yml": (
        "dependencies:\n  - python=3.6\n  - numpy=1.16.4=py36_0\n  - tensorflow=1.14\n  - pip:\n"
        "    - ray==0.7.7\n    - gym==0.15.3\n",
        "dependencies:\n  - python=3.11\n  - numpy\n  - pip:\n    - ray[rllib]==2.61.0\n"
        "    - tensorflow==2.22.0\n    - tf-keras==2.22.0\n    - gymnasium==1.2.2\n",
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form(name, tmp_path):
    before, after = FORMS[name]
    result = migrate_project(tmp_path, CODE | {name: before}, ray=None, from_ray=(0, 7, 7))
    assert result.changed[name] == after
    if name.endswith(("toml", "Pipfile")):
        assert tomllib.loads(after)


@pytest.mark.parametrize(
    ("target", "tested"), [(NEWEST_TARGET, "current.txt"), (OLDEST_TARGET, "older-target.txt")]
)
def test_exact_pins_are_the_tested_versions(target, tested):
    text = (CHECKOUT / "constraints" / tested).read_text().replace("_", "-")
    for name in ("ray", "tensorflow"):
        assert re.search(rf"(?m)^{name}\S*{PINS[target][name]}$", text)


def test_the_pin_stays_while_a_class_is_declined(tmp_path):
    result = migrate_project(tmp_path, {"net.py": HEADER + model_source("x = tf.unheard_of(x)")})
    assert result.changed == {}
    assert "RNN342" in result.codes


def test_keras_2_is_asked_for_before_any_import_that_may_need_it(tmp_path):
    script = '"""Trains."""\nimport sys\n\n# Our own.\nimport env\nimport os\nimport ray\n'
    script += "\nray.init(os)\n"
    text = migrate_project(tmp_path, CODE | {"train.py": script}).changed["train.py"]
    head, _, rest = text.partition('os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")')
    assert head == '"""Trains."""\nimport os\nimport sys\n\n'
    assert "# Our own.\nimport env\nimport ray\n" in rest


def test_a_conda_export_loses_its_builds_for_the_old_python(tmp_path):
    export = "dependencies:\n  - python=3.6.8=h02_0\n  - astroid=2.2.5=py36_0\n  - tqdm=4.1\n"
    files = {"environment.yml": f"{export}  - pip:\n    - ray==0.7.3\n", "a.py": "import ray.rllib"}
    text = migrate_project(tmp_path, files, ray=None).changed["environment.yml"]
    assert "  - python=3.11\n  - astroid\n  - tqdm=4.1\n" in text
