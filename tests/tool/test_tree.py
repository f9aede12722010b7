import pytest

from rnn_migrate.errors import MigrateError
from rnn_migrate.project.tree import open_tree


def names(paths, folder):
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def test_a_lone_folder_is_its_own_root(write, tmp_path):
    write("elsewhere.py")
    tree = open_tree([write("models/net.py").parent])
    assert tree.root == tmp_path / "models"
    assert names(tree.python_files(), tmp_path) == ["models/net.py"]


def test_a_package_is_seen_whole_from_its_import_root(write, tmp_path):
    for name in ("unrelated.py", "pkg/__init__.py", "pkg/base.py", "pkg/nets/__init__.py"):
        write(name)
    tree = open_tree([tmp_path / "pkg/nets"])
    assert tree.root == tmp_path
    assert names(tree.requested, tmp_path) == ["pkg/nets/__init__.py"]
    assert names(tree.python_files(), tmp_path / "pkg") == [
        "__init__.py",
        "base.py",
        "nets/__init__.py",
    ]


@pytest.mark.parametrize("marker", ["pyproject.toml", "setup.py", ".git/HEAD"])
def test_a_file_sees_its_project(write, tmp_path, marker):
    write(marker)
    train, requirements = write("train.py"), write("requirements-gpu.txt")
    tree = open_tree([write("models/net.py")])
    assert (tree.root, tree.base) == (tmp_path, tmp_path / "models")
    assert train in tree.python_files()
    assert requirements in tree.other_files()


def test_gitignore_excludes_and_environments_are_left_out(write, tmp_path):
    write("pyproject.toml", '[tool.rnn-migrate]\nexclude = ["/vendor/"]')
    write(".gitignore", "results/\n*_old.py\nbroken\\")
    write("src/.gitignore", "!kept_old.py\n")
    write("py37/pyvenv.cfg")
    left_out = [
        "vendor/a.py",
        "src/results/a.py",
        "src/net_old.py",
        "py37/lib/a.py",
        "src/tmp_a.py",
    ]
    kept = ["env/maze.py", "src/kept_old.py", "src/vendor/a.py"]
    for name in left_out + kept:
        write(name)
    assert names(open_tree([tmp_path], exclude=["tmp_*"]).requested, tmp_path) == kept
    assert names(open_tree([tmp_path / "src"], exclude=["tmp_*"]).requested, tmp_path) == kept[1:]


def test_what_is_named_outright_is_taken_unless_excludes_are_forced(write, tmp_path):
    write("pyproject.toml", '[tool.rnn-migrate]\nexclude = ["vendor"]')
    path = write("vendor/lib/a.py")
    assert open_tree([path]).requested == [path]
    assert open_tree([path], force_exclude=True).requested == []
    tree = open_tree([path.parent])
    assert (tree.root, tree.requested) == (path.parent, [path])


def test_gitignore_can_be_turned_off(write, tmp_path):
    write("pyproject.toml", "[tool.rnn-migrate]\nrespect-gitignore = false")
    write(".gitignore", "*.py")
    path = write("a.py")
    assert open_tree([tmp_path]).requested == [path]


def test_links_are_listed_once_and_loops_end(write, tmp_path):
    path = write("a.py")
    (tmp_path / "alias.py").symlink_to("a.py")
    (tmp_path / "dangling.py").symlink_to("gone.py")
    (tmp_path / "loop").symlink_to(".")
    assert open_tree([tmp_path, path, tmp_path / "loop/a.py"]).requested == [path]


@pytest.mark.parametrize(
    "line, message",
    [
        ('exclud = ["a"]', "Did you mean 'exclude'"),
        ('from_ray = "0.7.3"', "Did you mean 'from-ray'"),
        ('exclude = "a"', "exclude must be a list of strings"),
        ('from-ray = "latest"', "not a Ray version"),
    ],
)
def test_a_mistyped_setting_names_itself(write, tmp_path, line, message):
    write("pyproject.toml", f"[tool.rnn-migrate]\n{line}")
    with pytest.raises(MigrateError, match=message):
        open_tree([tmp_path])


def test_a_file_in_the_home_folder_does_not_make_all_of_it_a_project(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (".git/HEAD", "model.py", "train.py", "other/model.py"):
        write(name)
    tree = open_tree([tmp_path / "model.py"])
    assert names(tree.python_files(), tmp_path) == ["model.py", "train.py"]
    assert open_tree([tmp_path / "other"]).root == tmp_path / "other"
