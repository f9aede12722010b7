"""Which keys a model reads of its batch, followed through the functions that the batch goes to."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.knowledge import modelv2_names as known
from rnn_migrate.knowledge.targets import NEWEST_TARGET
from rnn_migrate.rules.torch import codes
from rnn_migrate.rules.torch.family import Family, Unconvertible, is_self, parameters

PREVIOUS_STEP = {"prev_actions", "prev_rewards"}
_MEASURES = ("len", "list", "iter", "sorted", "getattr", "hasattr", "isinstance")
_RESTORING = ("original_space", "restore_original_dimensions")
_COPIES = ("copy", "dict", "SampleBatch")

Use = tuple[PythonFile, ast.expr]  # where the batch is named


@dataclass(frozen=True)
class Access:
    file: PythonFile
    node: ast.AST  # all of `batch[key]`, `batch.get(key)` or `key in batch`
    key: str

    @property
    def is_stored(self) -> bool:
        return isinstance(getattr(self.node, "ctx", None), ast.Store)


class BatchKeys:
    """Making one raises `Unconvertible` for a key that the new stack does not supply."""

    def __init__(self, family: Family, views: set[str]) -> None:
        self.family = family
        self.training_flags: list[Access] = []  # which were always false
        self.optional: list[Access] = []  # which only the project's own code ever supplied
        forward, loss = _accesses(family, "forward", 1), _accesses(family, "custom_loss", 2)
        self.keys = {access.key for access in (*forward, *loss)}
        whole = [
            use
            for cls, method in family.methods("forward")
            for batch in parameters(method)[1:2]
            for use in cls.file.uses(batch.arg, method.body[0])
            if not _key_node(cls.file, use)
        ]
        # The batch goes nowhere whole, so nothing else can read `obs_flat`.
        self.reads_parts_only = not whole and "obs_flat" not in self.keys and _indexes(forward)
        names = {last_name(node) for _, node in family.reached(ast.Attribute, ast.Name)}
        self.reads_parts = _indexes(forward) or not names.isdisjoint(_RESTORING)
        supplied = {"obs", *PREVIOUS_STEP, *views}
        self._check(forward, {*supplied, *["obs_flat"] * (not family.skips_call)})
        states = (access.key for access in loss if re.fullmatch(r"state_in_\d+", access.key))
        self._check(loss, {*supplied, *known.LOSS_COLUMNS, *states})
        for flag in (access for access in loss if access in self.training_flags):
            raise _unsupplied(flag)

    def _check(self, accesses: list[Access], supplied: set[str]) -> None:
        supplied |= {access.key for access in accesses if access.is_stored} - {""}
        probed = {access.key for access in accesses if not isinstance(access.node, ast.Subscript)}
        read = {access.key for access in accesses if not isinstance(access.node, ast.Compare)}
        for access in accesses:
            key = access.key
            # The old stack supplied these only to a model that read them.
            if key in supplied - (PREVIOUS_STEP - read):
                continue
            is_rllibs = key in (*known.BATCH_COLUMNS, *PREVIOUS_STEP) or key.startswith("state_")
            if key == "is_training" and self._was_false(access):
                self.training_flags.append(access)
            elif key and key in probed and not is_rllibs:
                self.optional.append(access)
            else:
                raise _unsupplied(access)

    def _was_false(self, flag: Access) -> bool:
        ray = self.family.classes.origin(self.family.root).version
        # A pin of today's release may be our own, from an earlier run.
        is_lost = ray is not None and known.LOSES_IS_TRAINING <= ray < NEWEST_TARGET
        return is_lost and not self.family.skips_call and not isinstance(flag.node, ast.Compare)


def _indexes(accesses: list[Access]) -> bool:
    """Whether the observations seem to be a dict or a tuple."""
    values = ((a.file, a.file.parent[a.node]) for a in accesses if a.key == "obs")
    for file, above in values:
        names = [name for name in getattr(above, "targets", ()) if isinstance(name, ast.Name)]
        uses = [above, *(file.parent[use] for name in names for use in file.uses(name.id, name))]
        if any(isinstance(getattr(use, "slice", None), ast.Constant) for use in uses):
            return True
    return False


def _unsupplied(access: Access) -> Unconvertible:
    message = f"the new stack does not supply `{access.file.code(access.node)}` as the old did"
    if access.key == "is_training":
        message += ". From Ray 1.9 on it was false in `forward`: if so here, give --from-ray"
    return Unconvertible(access.file, access.node, codes.UNSUPPLIED_INPUT, message)


def _accesses(family: Family, hook: str, place: int) -> list[Access]:
    """Of the batch that is the hook's parameter at that place."""
    pending = [
        use
        for cls, method in family.methods(hook)
        for batch in parameters(method)[place : place + 1]
        for use in _uses(cls.file, batch.arg, method.body[0])
    ]
    seen: set[ast.expr] = set()
    found = []
    while pending:
        file, use = pending.pop()
        if use not in seen:
            seen.add(use)
            above = file.parent[use]
            if getattr(above, "attr", "") == "is_training":
                found.append(Access(file, above, "is_training"))
            elif key := _key_node(file, use):
                whole = file.parent[above] if isinstance(above, ast.Attribute) else above
                found.append(Access(file, whole, family.column(file, key)))
            else:
                pending += _receivers(family, file, use, hook)
    return sorted(found, key=lambda access: (access.file.path, access.file.range(access.node)))


def _uses(file: PythonFile, name: str, scope: ast.AST) -> list[Use]:
    return [(file, use) for use in file.uses(name, scope)]


def _key_node(file: PythonFile, use: ast.expr) -> ast.expr | None:
    above = file.parent[use]
    if isinstance(above, ast.Subscript) and above.value is use:
        return above.slice
    if isinstance(above, ast.Compare) and isinstance(above.ops[0], (ast.In, ast.NotIn)):
        return above.left
    call = file.parent[above]
    is_lookup = isinstance(above, ast.Attribute) and above.attr in ("get", "pop")
    return call.args[0] if is_lookup and isinstance(call, ast.Call) and call.args else None


def _receivers(family: Family, file: PythonFile, value: ast.AST, hook: str) -> Iterator[Use]:
    """The uses of the variables that the whole dict, or a copy of it, goes on to."""
    above = file.parent[value]
    if isinstance(above, ast.Attribute) and above.attr == "copy":
        yield from _receivers(family, file, file.parent[above], hook)
    elif isinstance(above, ast.Dict) and above.keys[above.values.index(value)] is None:  # type: ignore[arg-type]
        yield from _receivers(family, file, above, hook)
    elif isinstance(above, ast.Assign) and all(_is_variable(file, t) for t in above.targets):
        for target in above.targets:
            yield from _uses(file, getattr(target, "id", ""), above)
            for home, use in family.reached(ast.Attribute):
                if use.attr == getattr(target, "attr", "") and isinstance(use.ctx, ast.Load):
                    yield home, use
    elif isinstance(above, (ast.Call, ast.keyword)):
        call = above if isinstance(above, ast.Call) else file.parent[above]
        assert isinstance(call, ast.Call)
        if last_name(call.func) in _COPIES:
            yield from _receivers(family, file, call, hook)
        elif last_name(call.func) in _MEASURES:
            message = f"`{file.code(call)}` meant something else for the old batch"
            raise Unconvertible(file, value, codes.UNSUPPLIED_INPUT, message)
        elif hook == "custom_loss" and is_self(file, call.func):
            return  # The keys of `forward` are followed from there.
        else:
            yield from _parameters_for(family, file, call, value)
    elif not isinstance(above, (ast.Compare, ast.FormattedValue)):
        message = f"`{file.code(above).splitlines()[0]}` may read any input of the old batch"
        raise Unconvertible(file, value, codes.UNSUPPLIED_INPUT, message)


def _is_variable(file: PythonFile, target: ast.expr) -> bool:
    is_own = isinstance(target, ast.Attribute) and is_self(file, target.value)
    return is_own or isinstance(target, ast.Name)


def _parameters_for(
    family: Family, file: PythonFile, call: ast.Call, value: ast.AST
) -> Iterator[Use]:
    """Of every function that the call may run. Calling a layer runs some `forward`."""
    functions = [*family.reached(ast.FunctionDef)]
    named = [each for each in functions if each[1].name == last_name(call.func)]
    keyword = getattr(file.parent[value], "arg", None)
    is_unbound = any(getattr(first, "id", "") == "self" for first in call.args[:1])
    for home, function in named or [each for each in functions if each[1].name == "forward"]:
        if _only_prints(function):
            continue
        names = [each.arg for each in parameters(function)]
        names = names[names[:1] == ["self"] and not is_unbound :]
        position = call.args.index(value) if value in call.args else len(names)
        if (name := keyword or next(iter(names[position:]), None)) in names:
            yield from _uses(home, str(name), function.body[0])


def _only_prints(function: ast.FunctionDef) -> bool:
    """Then it may look at the whole batch, since nothing comes of that."""
    statements = [node for node in ast.walk(function) if isinstance(node, ast.stmt)][1:]
    calls = {last_name(node) for node in ast.walk(function) if isinstance(node, ast.Call)}
    harmless = {"print", "isinstance", "items", "keys", "len", "type", function.name}
    return calls <= harmless and all(isinstance(s, (ast.Expr, ast.If, ast.For)) for s in statements)
