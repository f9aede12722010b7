"""What code may not do once it runs on every pass, where a graph ran it once."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.changes import changes_in
from rnn_migrate.analysis.hooks.flow import Flow, Located
from rnn_migrate.analysis.hooks.kinds import UsedUp, is_tensor, kinds_in
from rnn_migrate.analysis.hooks.shown import is_only_shown
from rnn_migrate.analysis.hooks.value_graph import returned
from rnn_migrate.analysis.models.classes import own_attribute, receiver
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import children, dotted, index_of, is_name, string_value, walk
from rnn_migrate.knowledge.allowed_python import IDEMPOTENT, Kind, is_repeatable
from rnn_migrate.knowledge.python_names import CHANGING_METHODS

# The function that the pass was entered by, the place in its run, and the node.
Mention = tuple[cst.CSTNode, int, Located]


def may_vary(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` is plain Python that is not known to give the same each time."""
    if isinstance(node, cst.Call):
        is_built_in = (flow.names.callee(module, node) or "").startswith("builtins.")
        is_used = is_built_in or not isinstance(module.parent[node], cst.Expr)
        varies = changes_in(flow).draws(module, node)
        varies = varies or (is_used and _is_unlisted(flow, module, node))
    else:
        table = flow.names.external(module, node.value) if type(node) is cst.Subscript else None
        varies = (table or "").startswith(("os.", "sys."))
    return varies and not is_only_shown(flow, module, node)


def _is_unlisted(flow: Flow, module: Module, call: cst.Call) -> bool:
    """What other libraries make of a tensor is an operation, and runs on each pass as before."""
    if name := flow.names.callee(module, call):
        is_known = is_repeatable(name) or name.rpartition(".")[2][:1].isupper()
        if name.endswith("cache") and (cached := module.enclosing(call, cst.FunctionDef)):
            return any(is_tensor(flow, module, value) for value in returned(module, cached))
        return not is_known and not flow.is_symbolic(module, call)
    if not isinstance(call.func, cst.Attribute):
        return False
    if is_name(call.func.attr, "sample"):
        if Kind.SPACE in kinds_in(flow).of(module, call.func.value):
            return True
    is_handle = flow.may_be(_opens_a_source, module, call.func.value)
    return is_handle and not flow.is_symbolic(module, call)


def _opens_a_source(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    name = flow.names.callee(module, node) or ""
    return name.startswith(("builtins.open", "io.", "queue.", "scipy.stats."))


def carried_over(
    flow: Flow, module: Module, node: cst.CSTNode, functions: Sequence[Located]
) -> cst.CSTNode | None:
    """The state that `node` changes, and that the next pass through `functions` goes by."""
    if _is_used_up(flow, module, node, functions):
        return node
    state = _changed_by(flow, module, node)
    if state is None or _only_sets_up(flow, module, node):
        return None
    if not _outlives_the_pass(flow, module, state):
        return state if _is_alias(flow, module, node, state, functions) else None
    mentions = _mentions(flow, tuple(functions))[module.code(state)]
    resets = [(run, place) for run, place, at in mentions if _is_reset(*at)]
    is_taken = isinstance(node, cst.Call) and not isinstance(module.parent[node], cst.Expr)
    key = string_value(index_of(module.parent[state]))
    for run, place, (at, read) in mentions:
        if _only_stores(at, read) and not (is_taken and module.contains(node, read)):
            continue
        is_fresh = any(other is not run or earlier < place for other, earlier in resets)
        is_apart = key and string_value(index_of(at.parent[read])) not in (None, key)
        if not is_fresh and not is_apart and not is_only_shown(flow, at, read):
            return state
    return None


@functools.lru_cache(maxsize=8)
def _mentions(flow: Flow, functions: Sequence[Located]) -> dict[str, list[Mention]]:
    """Of each variable and attribute, by its source text."""
    found: dict[str, list[Mention]] = defaultdict(list)
    seen: set[cst.CSTNode] = set()
    for start in functions:
        for place, (module, node) in enumerate(_in_order(flow, *start, seen)):
            text = dotted(node) if module.is_read(node) or module.is_target(node) else None
            if isinstance(node, cst.Attribute):
                text = dotted(node) or module.code(node)
            elif flow.names.callee(module, node) in ("builtins.hasattr", "builtins.getattr"):
                owner, name, *_ = (arg.value for arg in cst.ensure_type(node, cst.Call).args)
                text = f"{dotted(owner)}.{string_value(name)}"
            found[text or ""].append((start[1], place, (module, node)))
    return found


def _in_order(
    flow: Flow, module: Module, node: cst.CSTNode, seen: set[cst.CSTNode]
) -> Iterator[Located]:
    """The nodes as they run, with each of the project's functions at its first call."""
    if node not in seen:
        seen.add(node)
        parts = sorted(children(node), key=lambda part: isinstance(part, cst.FunctionDef))
        for part in reversed(parts) if isinstance(node, cst.Assign | cst.AnnAssign) else parts:
            yield from _in_order(flow, module, part, seen)
        yield module, node
        for function in flow.functions(module, node.func) if isinstance(node, cst.Call) else ():
            yield from _in_order(flow, *function, seen)


def _is_made_before(at: Located, functions: Sequence[Located]) -> bool:
    around = set(at[0].ancestors(at[1]))
    is_default = any(isinstance(node, cst.Param) for node in around)
    return is_default or around.isdisjoint(function for _, function in functions)


def _is_used_up(
    flow: Flow, module: Module, node: cst.CSTNode, functions: Sequence[Located]
) -> bool:
    """Whether it is an iterator from before the pass. A table is only changed by a new key."""
    if not (module.is_read(node) or own_attribute(module, node)) or module.is_target(node):
        return False
    made = (value for value in kinds_in(flow).of(module, node) if isinstance(value, UsedUp))
    if not any(_is_made_before((it.module, it.maker), functions) for it in made):
        return False
    above = module.parent[node]
    is_entry = isinstance(above, cst.Subscript) and string_value(index_of(above))
    return not is_entry and not is_only_shown(flow, module, node)


def _changed_by(flow: Flow, module: Module, node: cst.CSTNode) -> cst.CSTNode | None:
    """The variable or attribute that it sets, or whose object it changes anew each time."""
    state = changes_in(flow).changed_by(module, node)
    if isinstance(node, cst.Name | cst.Attribute) and module.is_target(node):
        state = node
    elif isinstance(node, cst.Call) and state:
        if any(flow.holds_layers(module, arg.value) for arg in node.args):
            return None
    elif isinstance(node, cst.Subscript) and flow.holds_layers(module, node):
        return None
    while isinstance(state, cst.Subscript):
        state = state.value
    return state


def _outlives_the_pass(flow: Flow, module: Module, state: cst.CSTNode) -> bool:
    """A global does, and so does what is reached through one or through `self`."""
    while isinstance(state, cst.Attribute):
        state = state.value
    if not isinstance(state, cst.Name):
        return flow.names.callee(module, state) == "builtins.type"
    scopes = [binding.scope for binding in module.lookup(state.value, state)]
    is_global = state.value in changes_in(flow).rebound_from_afar or scopes[:1] == [module.tree]
    return is_global or bool(receiver(module, state))


def _is_alias(
    flow: Flow, module: Module, node: cst.CSTNode, state: cst.CSTNode, functions: Sequence[Located]
) -> bool:
    """Whether a local that is changed in place stands for a list or array from before the pass."""
    if is_tensor(flow, module, state) or _is_reset(module, state):
        return False
    if isinstance(state, cst.Attribute) or isinstance(module.parent[state], cst.Subscript):
        owner = state.value if isinstance(state, cst.Attribute) else state
        if _outlives_the_pass(flow, module, module.only_value(owner) or owner):
            return True
    if not isinstance(node, cst.AugAssign | cst.Call):
        return False
    objects = changes_in(flow).objects
    made = [at for at in objects.behind(module, state) if _is_made_before(at, functions)]
    if isinstance(node, cst.AugAssign):  # On a number, it only rebinds the variable.
        return any(isinstance(at[1], cst.List) or objects.is_array(*at) for at in made)
    is_own = any(not _is_made_before(at, functions) for at in objects.behind(module, state))
    return bool(made) and not is_own


def _statement_of(module: Module, node: cst.CSTNode) -> cst.CSTNode | None:
    return next((n for n in module.ancestors(node) if isinstance(n, cst.BaseSmallStatement)), None)


def _is_reset(module: Module, mention: cst.CSTNode) -> bool:
    """Whether it, or an item of it, gets a value that does not come from its last one."""
    above = module.parent[mention]
    statement = _statement_of(module, mention)
    if isinstance(above, cst.Attribute):
        is_set = above.attr.value in IDEMPOTENT and isinstance(statement, cst.Expr)
    else:
        is_set = module.is_target(above if isinstance(above, cst.Subscript) else mention)
    if not is_set or not isinstance(statement, cst.Assign | cst.AnnAssign | cst.Expr):
        return False
    read = (n for n in walk(statement.value or statement) if type(n) is type(mention))
    return all(n is mention or module.code(n) != module.code(mention) for n in read)


def _only_stores(module: Module, mention: cst.CSTNode) -> bool:
    """Or is read only to work out its own next value."""
    statement = _statement_of(module, mention)
    above, code = module.parent[mention], module.code(mention)
    if isinstance(statement, cst.Expr):
        return isinstance(above, cst.Attribute) and above.attr.value in CHANGING_METHODS
    if isinstance(statement, cst.AugAssign):
        return module.code(statement.target).partition("[")[0] == code
    is_own = isinstance(statement, cst.Assign) and all(
        module.code(part.target).partition("[")[0] == code for part in statement.targets
    )
    return is_own or module.is_target(mention)


def _only_sets_up(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """As `if self.mask is None: self.mask = ...` does: the first pass then ends like any other."""
    branch = module.enclosing(node, cst.If)
    if not branch or branch.orelse or not module.contains(branch.body, node):
        return False
    inside = list(walk(branch.body))
    targets = [n for n in inside if isinstance(n, cst.Attribute) and module.is_target(n)]
    asked = {module.code(n).strip("'\"").rpartition(".")[2] for n in walk(branch.test)}
    if asked.isdisjoint(target.attr.value for target in targets):
        return False
    if any(isinstance(n, cst.Return | cst.AugAssign) for n in inside):
        return False
    if any(is_tensor(flow, module, n) and _is_of_a_batch(flow, module, n) for n in targets):
        return False
    names = (n for n in inside if isinstance(n, cst.Name) and module.is_target(n))
    uses = (use for n in names for use in module.uses(module.lookup(n.value, n)[0]))
    return all(module.contains(branch, use) for use in uses)


def _is_of_a_batch(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    is_variable = Kind.VARIABLE in kinds_in(flow).of(module, node)
    return not is_variable and flow.is_symbolic(module, node)
