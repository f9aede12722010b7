"""The arguments of `ray.init` and of Tune, and the functions and classes that Tune runs."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.data_files import DataFile
from rnn_migrate.analysis.values.dicts import Entry, written
from rnn_migrate.analysis.values.inputs import declares_option
from rnn_migrate.analysis.values.syntax import argument, in_order, parameters, text_of
from rnn_migrate.knowledge import ray_names
from rnn_migrate.rules import codes
from rnn_migrate.rules.project.configs.codes import OTHER_TRAINING
from rnn_migrate.rules.project.configs.editor import DictEditor
from rnn_migrate.rules.project.configs.keys import Keys
from rnn_migrate.rules.project.configs.launches import Launch, Launches, launches_in
from rnn_migrate.rules.project.configs.layout import Source
from rnn_migrate.rules.project.configs.settings import Settings, literal
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import supplied
from rnn_migrate.rules.project.trainers.references import references
from rnn_migrate.rules.registry import Stage, fixer

_MARKS_A_FUNCTION = ("ray.tune.function", "ray.tune.sample.function", "ray.tune.suggest.function")


@fixer(
    "tune-arguments",
    "`ray.init`, `tune.run` and experiments get today's arguments.",
    Stage.CALLS,
    before='import ray\n\nray.init(redis_address="auto", redis_max_memory=10**8)',
    after='ray.init(address="auto")',
)
def mend_arguments(draft: Draft) -> None:
    launches = launches_in(draft)
    editor, target = DictEditor(draft, launches.flow), draft.request.to_ray
    for file in draft.python_files("init(", "tune"):
        for call in file.nodes(ast.Call) if "ray" in file.text else ():
            if last_name(call) == "init" and draft.name(file, call.func) == "ray.init":
                for entry in launches.arguments(file, call, ()):
                    _rename(editor, entry, ray_names.todays_init_argument(str(entry.key), target))
            elif function := launches.tune_function(file, call):
                _mend_run(draft, editor, launches, Definition(file, call), function)
            elif mutations := argument(call, None, "hyperparam_mutations"):
                settings = Settings(launches.flow, launches.flow.values(file, mutations))
                if any(launch.is_upgraded for launch in launches.all):
                    Keys(editor, settings, None, (draft.origin.release, target), ()).rename()
    for launch in launches.all:
        if launch.kind == "experiment" and launch.is_upgraded and not _is_run_as_table(launch):
            _mend_experiment(draft, editor, launch.arguments)
    editor.finish()


def _is_run_as_table(launch: Launch) -> bool:
    return bool(launch.handover and last_name(launch.handover.node) != "from_json")


def _rename(editor: DictEditor, entry: Entry, key: str) -> None:
    if key:
        editor.rename(entry, key)
    else:
        editor.remove(entry)


def _mend_run(
    draft: Draft, editor: DictEditor, launches: Launches, call: Definition, function: str
) -> None:
    file, node, flow = call.file, call.node, launches.flow
    assert isinstance(node, ast.Call)
    arguments = launches.arguments(file, node, ())
    if function == "Experiment":
        return _mend_experiment(draft, editor, arguments)
    _mend_names(draft, editor, arguments)
    if function == "run_experiments":
        left = {one.node for one in launches.all if not one.is_upgraded}
        given, in_files = argument(node, 0, "experiments"), []
        for table in flow.definitions(file, given):
            for entry in flow.entries(table):
                for spec in flow.definitions(entry.file, entry.value):
                    if spec.node not in left:
                        _mend_experiment(draft, editor, flow.entries(spec))
                        in_files += [e for e in flow.entries(spec) if isinstance(e.file, DataFile)]
        if given and any(map(_may_be_relative, in_files)):
            helper = supplied(draft, file, "trainer_compat", "with_absolute_paths")
            draft.wrap(file, given, f"{helper}(", ")")
        return
    asked = argument(node, None, "return_trials")
    by_default = ray_names.tune_run_returns_trials(draft.origin.ray)
    if (literal(asked) if asked else by_default) is True:
        if not isinstance(file.parent[node], (ast.Expr, ast.Attribute)):
            draft.wrap(file, node, "", ".trials")


def _mend_names(draft: Draft, editor: DictEditor, arguments: Iterable[Entry]) -> None:
    for entry in arguments:
        key, value = str(entry.key), literal(entry.value)
        if key in ray_names.LOST_TUNE_ARGUMENTS and (not value or _is_off(editor, entry)):
            editor.remove(entry)
            if value:
                message = f"`{key}` is gone, so the option that set it now does nothing"
                draft.report(entry.file, entry.holder, OTHER_TRAINING, message)
        elif key in ray_names.TUNE_ARGUMENTS:
            _rename(editor, entry, ray_names.TUNE_ARGUMENTS[key])
        if _may_be_relative(entry) and not isinstance(entry.file, DataFile):
            _make_absolute(draft, entry, _may_be_none(editor, entry))
        if key in ("resources_per_trial", "trial_resources") and draft.is_python(entry.file.path):
            inner = Settings(editor.flow, editor.flow.values(entry.file, entry.value))
            if inner.entries("extra_cpu", "extra_gpu"):
                helper = supplied(draft, entry.file, "trainer_compat", "with_extras")
                draft.wrap_once(entry.file, entry.value, f"{helper}(", ")")


def _may_be_none(editor: DictEditor, entry: Entry) -> bool:
    nodes = [value.node for value in editor.flow.definitions(entry.file, entry.value)]
    options = (n for n in nodes if isinstance(n, ast.Call) and last_name(n) == "add_argument")
    return None in map(literal, nodes) or any(not argument(o, None, "default") for o in options)


def _is_off(editor: DictEditor, entry: Entry) -> bool:
    """Unless an option on the command line turns it on."""
    nodes = [value.node for value in editor.flow.definitions(entry.file, entry.value)]
    return bool(nodes) and all(declares_option(node) or not literal(node) for node in nodes)


def _may_be_relative(entry: Entry) -> bool:
    value = literal(entry.value)
    return entry.key == "local_dir" and value is not None and not str(value).startswith(("/", "~"))


def _make_absolute(draft: Draft, entry: Entry, may_be_none: bool) -> None:
    file = entry.file
    path = f"{draft.imported(file, 'os')}.path"
    if text_of(entry.value):
        draft.wrap_once(file, entry.value, f"{path}.abspath(", ")")
    elif last_name(entry.value) != "abspath":
        guard = f"{file.code(entry.value)} and " * (may_be_none and bool(last_name(entry.value)))
        draft.wrap_once(file, entry.value, f"{guard}{path}.abspath({path}.expanduser(", "))")


def _mend_experiment(draft: Draft, editor: DictEditor, arguments: list[Entry]) -> None:
    _mend_names(draft, editor, arguments)
    moving = [entry for entry in arguments if entry.key in ray_names.CHECKPOINT_ARGUMENTS]
    for entry in moving:
        key = ray_names.CHECKPOINT_ARGUMENTS[str(entry.key)]
        if isinstance(entry.holder, ast.Assign):
            editor.rename(entry, f"checkpoint_config.{key}")
            spec = editor.flow.values(entry.file, entry.owner)
            editor.set_default(Settings(editor.flow, spec), "checkpoint_config", {})
        else:
            editor.remove(entry)
            value = Source(entry.file.code(entry.value))
            editor.add(Definition(entry.file, entry.holder), "checkpoint_config", {key: value})


@fixer(
    "tune-functions",
    "`tune.function` goes, and what Tune runs reports and is set up in today's way.",
    Stage.CALLS,
    before="from ray import tune\n\n\ndef train(config, reporter):\n"
    "    reporter(score=1)\n\n\ntune.run(train)",
    after="def train(config):\n    tune.report(dict(score=1))",
)
def mend_functions(draft: Draft) -> None:
    if any(draft.python_paths("tune.function(")):
        _list_reads_of_func(draft)
    for file in draft.python_files("function", "track.log", "report", "Trainable"):
        for node, name in references(file, "ray.tune") if "tune" in file.text else ():
            above = file.parent[node]
            if isinstance(above, ast.ClassDef) and name.endswith(".Trainable"):
                _rename_methods(draft, file, above)
                if any(getattr(line, "name", "") in ("_save", "_restore") for line in above.body):
                    if not any("OldCheckpoints" in file.code(base) for base in above.bases):
                        mixin = supplied(draft, file, "trainer_compat", "OldCheckpoints")
                        draft.wrap(file, node, f"{mixin}, ", "")
            if not isinstance(above, ast.Call) or above.func is not node:
                continue
            if name in _MARKS_A_FUNCTION and len(in_order(above)) == 1:
                _unwrap(draft, file, above)
            elif name == "ray.tune.track.log" or (name == "ray.tune.report" and above.keywords):
                _report(draft, file, above)
        for function in file.nodes(ast.FunctionDef) if "reporter" in file.text else ():
            if [p.arg for p in parameters(function)][1:] == ["reporter"]:
                _drop_reporter(draft, file, function)


def _list_reads_of_func(draft: Draft) -> None:
    message = "if this was a `tune.function`, it is now the function itself: drop `.func`"
    for file in draft.python_files(".func"):
        for read in (node for node in file.nodes(ast.Attribute) if node.attr == "func"):
            owners = [value.node for value in launches_in(draft).flow.definitions(file, read.value)]
            if any(isinstance(owner, ast.Subscript) for owner in owners):
                draft.report(file, read, codes.OLD_API, message)


def _unwrap(draft: Draft, file: PythonFile, call: ast.Call) -> None:
    (start, end), (first, last) = file.range(call), file.range(in_order(call)[0])
    if "#" in file.text[start:first] + file.text[last:end] or "\n" in file.text[first:last]:
        for word in call.keywords:
            name = file.range(word)[0]
            draft.replace(file, (name, file.text.index("=", name) + 1), "")
        return draft.replace(file, call.func, "")
    draft.replace(file, (start, first), "")
    draft.replace(file, (last, end), "")


def _rename_methods(draft: Draft, file: PythonFile, cls: ast.ClassDef) -> None:
    methods = {line.name: line for line in cls.body if isinstance(line, ast.FunctionDef)}
    for old, new in ray_names.TRAINABLE_METHODS.items():
        if old in methods and new not in methods and f".{old}(" not in file.text:
            start = file.text.index(old, file.range(methods[old])[0])
            draft.replace(file, (start, start + len(old)), new)
            if new == "setup" and len(given := parameters(methods[old])) == 1:
                draft.wrap(file, given[0], "", ", config")


def _drop_reporter(draft: Draft, file: PythonFile, function: ast.FunctionDef) -> None:
    uses = file.uses("reporter", function.body[0])
    calls = [file.parent[use] for use in uses]
    is_only_called = all(getattr(call, "func", None) in uses for call in calls)
    is_called = launches_in(draft).flow.callers(Definition(file, function))
    if is_called or not is_only_called:
        reads = file.reads.get(function.name, ())
        if any(getattr(file.parent[read], "func", None) is not read for read in reads):
            message = "Tune no longer passes a `reporter`: call `tune.report` with a dict"
            draft.report(file, function, codes.OLD_API, message)
    else:
        first, reporter = parameters(function)
        draft.replace(file, (file.range(first)[1], file.range(reporter)[1]), "")
        for call in calls:
            _report(draft, file, call)  # type: ignore[arg-type]


def _report(draft: Draft, file: PythonFile, call: ast.Call) -> None:
    module = "ray.train" if ray_names.reports_through_train(draft.request.to_ray) else "ray.tune"
    draft.replace(file, call.func, f"{draft.imported(file, module)}.report")
    if len(call.keywords) == 1 and not written(file, call):
        draft.replace(file, call.keywords[0], file.code(call.keywords[0].value))
    else:
        draft.wrap(file, (file.range(call.func)[1], file.range(call)[1]), "(dict", ")")
