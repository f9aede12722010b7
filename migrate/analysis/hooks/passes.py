"""What code may not do once it runs on every pass, where a graph ran it once."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.changes import changes_in
from rnn_migrate.analysis.hooks.flow import Flow, Located
from rnn_migrate.analysis.hooks.kinds import UsedUp, is_tensor, kinds_in
from rnn_migrate.analysis.hooks.order import can_follow, function_of
from rnn_migrate.analysis.hooks.shown import is_only_shown
from rnn_migrate.analysis.models.classes import own_attribute, receiver
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import index_of, is_name, string_value, walk
from rnn_migrate.knowledge.allowed_python import IDEMPOTENT, Kind, is_repeatable
from rnn_migrate.knowledge.python_names import CHANGING_METHODS


def may_vary(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` is a call in plain Python that is not known to give the same each time."""
    if not isinstance(node, cst.Call):
        return False
    if not changes_in(flow).draws(module, node):
        if isinstance(module.parent[node], cst.Expr) or not _is_unlisted(flow, module, node):
            return False
    return not is_only_shown(flow, module, node)


def _is_unlisted(flow: Flow, module: Module, call: cst.Call) -> bool:
    """What other libraries make of a tensor is an operation, and runs on each pass as before."""
    if flow.names.callee(module, call):
        return _gives_unlisted(flow, module, call) and not flow.is_symbolic(module, call)
    if not isinstance(call.func, cst.Attribute):
        return False
    if is_name(call.func.attr, "sample"):
        if Kind.SPACE in kinds_in(flow).of(module, call.func.value):
            return True
    is_handle = flow.may_be(_opens_a_source, module, call.func.value)
    return is_handle and not flow.is_symbolic(module, call)


def _gives_unlisted(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    name = flow.names.callee(module, node) or ""
    is_class = name.rpartition(".")[2][:1].isupper()
    return bool(name) and not is_class and not is_repeatable(name)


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
    code = module.code(state)
    mentions = [
        (at, other)
        for at, function in functions
        for other in walk(function)
        if type(other) is type(state) and at.code(other) == code
        if isinstance(other, cst.Attribute) or at.is_read(other) or at.is_target(other)
    ]
    resets = [at for at in mentions if _is_reset(*at)]
    if any(function_of(*at) is not function_of(module, node) for at in resets):
        return None
    is_taken = isinstance(node, cst.Call) and not isinstance(module.parent[node], cst.Expr)
    key = string_value(index_of(module.parent[state]))
    for at, read in mentions:
        if _only_stores(at, read) and not (is_taken and module.contains(node, read)):
            continue
        is_fresh = any(can_follow(at, reset, read) for _, reset in resets)
        is_apart = key and string_value(index_of(at.parent[read])) not in (None, key)
        if not is_fresh and not is_apart and not is_only_shown(flow, at, read):
            return state
    return None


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
        method = node.func.attr.value if isinstance(node.func, cst.Attribute) else ""
        if method in IDEMPOTENT or any(flow.holds_layers(module, arg.value) for arg in node.args):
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
        return False
    scopes = [binding.scope for binding in module.lookup(state.value, state)]
    is_global = state.value in changes_in(flow).rebound_from_afar or scopes[:1] == [module.tree]
    return is_global or bool(receiver(module, state))


def _is_alias(
    flow: Flow, module: Module, node: cst.CSTNode, state: cst.CSTNode, functions: Sequence[Located]
) -> bool:
    """Whether a local that is changed in place stands for a list or array from before the pass."""
    if not isinstance(node, cst.AugAssign | cst.Call) or is_tensor(flow, module, state):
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
    if isinstance(above, cst.Attribute):
        return above.attr.value == "clear"
    target = above if isinstance(above, cst.Subscript) else mention
    statement = _statement_of(module, mention)
    if not module.is_target(target) or not isinstance(statement, cst.Assign | cst.AnnAssign):
        return False
    code = module.code(mention)
    read = (n for n in walk(statement.value or statement) if type(n) is type(mention))
    return all(module.code(other) != code for other in read)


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
