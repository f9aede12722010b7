"""Turns `__init__` into `setup`. Where subclasses pass arguments up, it keeps its signature."""

from __future__ import annotations

import ast
import json
import re

from rnn_migrate.analysis.models.modelv2 import ModelV2Class
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.knowledge import modelv2_names as known
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import supplied
from rnn_migrate.rules.torch import codes, layout
from rnn_migrate.rules.torch.contract import clashing_methods
from rnn_migrate.rules.torch.family import (
    Family,
    Unconvertible,
    is_self,
    is_super,
    parameters,
)
from rnn_migrate.rules.torch.stand_ins import networks_in
from rnn_migrate.rules.torch.up_calls import (
    ARGUMENTS,
    SHARED,
    UpCall,
    builds_mixin,
    check_order,
    is_as_given,
    up_call,
)


class Constructors:
    def __init__(self, family: Family, views: dict[str, str]) -> None:
        """`views` has the arguments of each view requirement that a model is to start with."""
        self.family, self.views = family, views
        self.methods = family.methods("__init__")
        uses = (each for each in family.uses("__init__") if not builds_mixin(family, *each))
        self.calls = [up_call(family, file, use) for file, use in uses]
        self.renamed = self._clashes()
        for cls, method in self.methods:
            check_order([call for call in self.calls if call.method is method])
            self._check_options(cls, method)
        needs_arguments = family.under_lstm or family.is_held or family.on_network
        self.is_inlined = len(self.methods) == 1 and not needs_arguments and self._fits_setup()
        self.is_inlined &= not family.has_lazy_layers

    def _check_options(self, cls: ModelV2Class, method: ast.FunctionDef) -> None:
        """One option that the constructor refused made the catalog withhold them all."""
        named = {each.arg for each in _options(method)}
        passes_on = any(
            c.method is method and c.target == "ModelV2" and any(not k.arg for k in c.node.keywords)
            for c in self.calls
        )
        if method.args.kwarg and not passes_on:
            return
        for config in self.family.configs(cls):
            given = {*config.get("custom_model_config", ())}
            if given & named and given - named and cls not in self.family.under_lstm:
                message = (
                    f"RLlib ignored the option `{min(given & named)}`, because the constructor "
                    f"does not take `{min(given - named)}`. Remove one of them from the config"
                )
                raise Unconvertible(cls.file, method, codes.UNCLEAR_CONSTRUCTION, message)

    def _clashes(self) -> dict[str, str]:
        """New names for the members that mean something else in an RLModule."""
        clashes = clashing_methods(self.family)
        for file, use in self.family.uses(*known.RLMODULE_ATTRIBUTES, *SHARED):
            above, method = file.parent[use], file.enclosing(use, ast.FunctionDef)
            value = file.code(above.value) if isinstance(above, ast.Assign) else ""
            is_given = any(method is own for _, own in self.methods)
            is_given = is_given and is_as_given(file, method, use.attr, value)
            if isinstance(use.ctx, ast.Store) and not is_given:
                clashes.add(use.attr)
        for call in self.calls:
            for name in SHARED if call.target != "nn.Module" else ():
                if not is_as_given(call.file, call.method, name, call.arguments.get(name, "")):
                    clashes.add(name)
        own = [use for _, use in self.family.uses(*clashes)]
        for file, use in self.family.reached(ast.Attribute):
            if use.attr in clashes and use not in own and self._is_handed_out():
                message = f"`{use.attr}` means something else in an RLModule: rename it first"
                raise Unconvertible(file, use, codes.UNCLEAR_CONSTRUCTION, message)
        return {name: re.sub("^_?", r"\g<0>own_", name) for name in sorted(clashes)}

    def _is_handed_out(self) -> bool:
        bases = [call.node for call in self.calls]
        return any(
            is_self(cls.file, argument)
            for cls, method in self.family.methods()
            for call in ast.walk(method)
            if isinstance(call, ast.Call) and call not in bases and not is_super(call)
            for argument in (*call.args, *(keyword.value for keyword in call.keywords))
        )

    def _fits_setup(self) -> bool:
        cls, method = self.methods[0]
        file, spec = cls.file, method.args
        names = [each.arg for each in parameters(method)]
        defaults = [each for each in (*spec.defaults, *spec.kw_defaults) if each]
        class_level = {name for scope, name in file.bindings if scope in (cls.node, method)}
        return (
            names[0] == "self"
            and (len(names) > len(ARGUMENTS) or not self._reads(file, method, spec.vararg))
            and not (spec.vararg and len(names) > len(ARGUMENTS))
            and layout.has_block(file, method)
            and (method, "options") not in file.bindings
            and "options" not in {n.id for n in ast.walk(method) if isinstance(n, ast.Name)}
            and not any(
                getattr(n, "id", "") in class_level for each in defaults for n in ast.walk(each)
            )
        )

    def _reads(self, file: PythonFile, method: ast.FunctionDef, arg: ast.arg | None) -> bool:
        """Other than to pass it to ModelV2."""
        inside = {node for call in self.calls for node in ast.walk(call.node)}
        return bool(arg and {*file.uses(arg.arg, method.body[0])} - inside)

    def rewrite(self, draft: Draft) -> list[str]:
        """Returns the methods that the root class is to gain."""
        for file, use in self.family.uses(*self.renamed):
            layout.rename(draft, file, use, self.renamed[use.attr])
        for cls, method in self.family.methods():
            if method.name in self.renamed:
                layout.rename(draft, cls.file, method, self.renamed[method.name])
        for cls in filter(self.family.mixin_constructor_first, self.family.members):
            module = draft.imported(cls.file, layout.TORCH_RL_MODULE)
            layout.add_first(draft, cls, f"__init__ = {module}.__init__  # and not the mixin's")
        if self.is_inlined:
            self._inline(draft)
            return []
        for cls, method in self.methods:
            layout.drop_override(draft, cls.file, method)
            layout.rename(draft, cls.file, method, "setup_layers")
        for call in self.calls:
            if call.target == "project":
                assert isinstance(call.node.func, ast.Attribute)
                layout.rename(draft, call.file, call.node.func, "setup_layers")
            else:
                self._replace(draft, call, self._kept(draft, call, call.arguments))
        build = layout.helper(draft, self.family.root.file, "build_layers")
        body = layout.call(build, ["self", *self._defaults(draft)]).replace("\n", "\n    ")
        if self.family.has_lazy_layers:
            body += (
                f"\n    {layout.helper(draft, self.family.root.file, 'build_lazy_layers')}(self)"
            )
        return [f"def setup(self):\n    {body}"]

    def _inline(self, draft: Draft) -> None:
        cls, method = self.methods[0]
        file, given = cls.file, [each.arg for each in parameters(method)[1:]]
        local = dict(zip(ARGUMENTS, [*given, *ARGUMENTS[len(given) :]], strict=False))
        taken = (each for each in ast.walk(method.args) if isinstance(each, ast.arg))
        used = {each.arg for each in taken if self._reads(file, method, each)}
        kept = {}
        for call in self.calls:
            arguments = {
                name: local[name] if "[" in code and method.args.vararg else code
                for name, code in call.arguments.items()
            }
            kept[call.node] = self._kept(draft, call, arguments)
            trees = (ast.parse(f"({code})") for _, code in kept[call.node])
            used |= {getattr(node, "id", "") for tree in trees for node in ast.walk(tree)}
        results = [local[n] if local[n] in used else "_" for n in ("obs_space", "num_outputs")]
        head = f"{', '.join(results)} = " * (results != ["_", "_"])
        lines = [
            layout.call(
                head + layout.helper(draft, file, "prepare_module"),
                ["self", *self._defaults(draft)],
            )
        ]
        sources = {n: f"self.{n}" for n in SHARED} | {"name": '"default_model"'}
        pairs = [(local[n], code) for n, code in sources.items() if local[n] in used]
        options = _option_reads(file, method, used)
        if len(options) > 1:
            pairs.append(("options", 'self.model_config["custom_model_config"]'))
        else:
            whole = 'self.model_config["custom_model_config"]'
            options = [(name, code.replace("options", whole, 1)) for name, code in options]
        draft.replace(file, layout.header(file, method), "def setup(self)")
        layout.drop_override(draft, file, method)
        lines += [*layout.assignments(pairs), *layout.assignments(options)]
        layout.prepend(draft, file, method, lines)
        for call in self.calls:
            self._replace(draft, call, kept[call.node])

    def _kept(self, draft: Draft, call: UpCall, arguments: dict[str, str]) -> list[tuple[str, str]]:
        """The attributes that ModelV2's constructor set, and that something reads."""
        if call.target != "ModelV2":
            return []
        family, me = self.family, parameters(call.method)[0].arg
        loads = (use for _, use in family.reached(ast.Attribute) if isinstance(use.ctx, ast.Load))
        read = {use.attr for use in loads if use.attr != "name" and self._is_handed_out()}
        read |= {
            use.attr
            for _, use in family.uses(*ARGUMENTS, "time_major")
            if isinstance(use.ctx, ast.Load)
        }
        if family.under_lstm or family.is_called:
            read |= {"num_outputs", "obs_space"}
        if (family.methods("forward") or family.uses("forward")) and family.methods("forward_rnn"):
            read.add("num_outputs")
        read |= {"time_major"} if family.uses("is_time_major") else set()
        read |= {"tower_stats"} if family.uses("tower_stats") else set()
        read |= {"_last_output"} if family.uses("last_output", "_last_output") else set()
        read |= {*SHARED} if family.is_held else set()
        own = (*self.renamed, *(SHARED if family.is_held else ()))
        values = {n: code for n, code in arguments.items() if n not in SHARED or n in own}
        values |= {"tower_stats": "{}", "_last_output": "None"}
        config = arguments["model_config"] if family.is_held else f"{me}.model_config"
        values["time_major"] = f'{config}.get("_time_major", False)'
        statements = {call.file.code(statement) for statement in call.method.body}
        pairs = [(f"{me}.{self.renamed.get(n, n)}", values[n]) for n in values if n in read]
        if self.views:
            view = draft.imported(call.file, "ray.rllib.policy.view_requirement.ViewRequirement")
            views = (f"{key}={view}({given})" for key, given in self.views.items())
            code = layout.call("dict", [v.format(arguments["obs_space"]) for v in views], 33)
            pairs.append((f"{me}.view_requirements", code))
        return [pair for pair in pairs if " = ".join(pair) not in statements]

    def _replace(self, draft: Draft, call: UpCall, kept: list[tuple[str, str]]) -> None:
        statement = call.file.statement(call.node)
        if kept:
            draft.insert_before(call.file, statement, "\n".join(layout.assignments(kept)))
        if call.target != "ModelV2" or not self.family.on_network:
            return draft.remove(call.file, statement)
        assert isinstance(call.node.func, ast.Attribute)
        layout.rename_inherited(draft, call.file, call.node.func, "setup_layers")

    def _defaults(self, draft: Draft) -> list[str]:
        """Those of the old catalog, for the keys that the code names or its networks read."""
        named = {node.value for _, node in self.family.reached(ast.Constant)}
        for file, call in self.family.reached(ast.Call):
            spread = (file.code(word.value) for word in call.keywords if not word.arg)
            if last_name(call) != "dict" and any(code.endswith("model_config") for code in spread):
                named |= {*known.MODEL_DEFAULTS}
        named -= {"max_seq_len", "custom_model_config"}
        shared = []
        if networks_in(self.family) or self.family.on_network:
            named -= {*known.NETWORK_KEYS}
            shared = [
                "**" + supplied(draft, self.family.root.file, layout.NETWORKS, "NETWORK_DEFAULTS")
            ]
        return [
            f"{key}={json.dumps(value) if isinstance(value, str) else value}"
            for key, value in known.MODEL_DEFAULTS.items()
            if key in named
        ] + shared


def _options(method: ast.FunctionDef) -> list[ast.arg]:
    return [*parameters(method)[1 + len(ARGUMENTS) :], *method.args.kwonlyargs]


def _option_reads(
    file: PythonFile, method: ast.FunctionDef, used: set[str]
) -> list[tuple[str, str]]:
    spec, named = method.args, [each.arg for each in _options(method)]
    defaults = dict(zip(reversed(parameters(method)), reversed(spec.defaults), strict=False))
    defaults |= {arg: d for arg, d in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if d}
    pairs = [
        (arg.arg, f'options.get("{arg.arg}", {file.code(defaults[arg])})')
        if arg in defaults
        else (arg.arg, f'options["{arg.arg}"]')
        for arg in _options(method)
        if arg.arg in used
    ]
    if spec.kwarg and spec.kwarg.arg in used:
        others = f"{{k: v for k, v in options.items() if k not in {json.dumps(named)}}}"
        pairs.append((spec.kwarg.arg, others if named else "dict(options)"))
    return pairs
