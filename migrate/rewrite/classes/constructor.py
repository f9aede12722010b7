"""Gives a class's own `__init__` today's signature, and keeps its statements in their order."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.models.classes import ProjectClass, own_attribute
from rnn_migrate.analysis.syntax import block_statements, parameters, sole_statement, walk
from rnn_migrate.rewrite.classes.methods import Role
from rnn_migrate.rewrite.classes.wiring import possible_options
from rnn_migrate.rewrite.engine.converter import Converter
from rnn_migrate.rewrite.text import editing
from rnn_migrate.rules import codes

_ROLES = ("input_dict", "obs_space", "action_space", "num_outputs", "options")
_STATE_PARAMETERS = ("state_in", "seq_lens")
_RESULTS = {"outputs", "last_layer", "state_in", "state_out", "state_init", "seq_lens"}


class OwnConstructor:
    """Plans the conversion before it runs, and finishes the converted method."""

    def __init__(self, converter: Converter, cls: ProjectClass) -> None:
        self.site, self.cls, self.module = converter, cls, cls.module
        self.method = cst.ensure_type(converter.unit.node, cst.FunctionDef)
        self.this = parameters(self.method)[0].name.value
        lines = list(block_statements(self.method.body))
        calls = [line for line in lines if self._base_call(line)]
        if len(calls) != 1 or not isinstance(self.method.body, cst.IndentedBlock):
            self._decline(
                self.method, "`__init__` must call its base constructor once, unconditionally"
            )
        self.line, at = calls[0], lines.index(calls[0])
        self.before, self.after = lines[:at], lines[at + 1 :]
        self._read_signature()
        self._check_arguments()
        self._check_afterwards()
        self.prepares = self._needs_own_step()
        if self.prepares:
            converter.words.prepared.add(cls)
        converter.replace(self.line, self._new_base_call)

    def _base_call(self, line: cst.CSTNode) -> cst.Call | None:
        statement = sole_statement(line)
        call = statement.value if isinstance(statement, cst.Expr) else None
        is_init = isinstance(call, cst.Call) and self.module.code(call.func).endswith(".__init__")
        return call if is_init and isinstance(call, cst.Call) else None

    def _decline(self, node: cst.CSTNode, message: str) -> None:
        self.site.decline(node, codes.UNSUPPORTED_CLASS, message)

    def _read_signature(self) -> None:
        params, own = self.method.params, parameters(self.method)[1:]
        required = [
            p.name.value for p in own if not p.default and p.name.value not in _STATE_PARAMETERS
        ]
        stars = [
            p.name.value for p in (params.star_arg, params.star_kwarg) if isinstance(p, cst.Param)
        ]
        roles = [role for role in _ROLES if len(required) != 4 or role != "action_space"]
        if len(required) not in (4, 5) and (required or not isinstance(params.star_arg, cst.Param)):
            self._decline(
                self.method, "`__init__` does not take RLlib's arguments one by one, or as `*args`"
            )
        given = dict(zip(roles, required, strict=False))
        self.passed_only = [*stars, *_STATE_PARAMETERS, given.pop("input_dict", "")]
        self.names = {role: given.get(role) or self.site.fresh(role) for role in _ROLES[1:]}
        self.names["name"] = self.site.fresh("name")
        self.legacy = {*required, *self.passed_only}
        self.extras = [p for p in (*own, *params.kwonly_params) if p.name.value not in self.legacy]

    def _check_arguments(self) -> None:
        call = self._base_call(self.line)
        assert call
        self.forwarded = []
        for arg in call.args:
            code = self.module.code(arg.value)
            if arg.keyword and arg.keyword.value not in (*_ROLES, *_STATE_PARAMETERS):
                self.forwarded.append(arg)
            elif code not in (self.this, *self.legacy):
                self._decline(arg, "the base constructor is not given `__init__`'s own arguments")
        for name in self.passed_only:
            for binding in self.module.bindings[self.method].get(name, ()):
                if binding.kind != "param":
                    self._decline(binding.node, f"`__init__` changes `{name}`")
                for use in (
                    u for u in self.module.uses(binding) if not self.module.contains(call, u)
                ):
                    self._decline(
                        use, f"`__init__` uses `{name}`, which today's constructor is not given"
                    )
        options = possible_options(self.site.models)
        for extra in (p for p in self.extras if p.name.value in options):
            self._decline(
                extra, f"today the custom option {extra.name.value!r} would also set this parameter"
            )

    def _check_afterwards(self) -> None:
        for line in self.after:
            written = {
                own_attribute(self.module, n) for n in walk(line) if self.module.is_target(n)
            }
            if written & _RESULTS or self._makes_layers([line]):
                self._decline(line, "`__init__` extends the network after the base constructor")

    def _makes_layers(self, lines: list[cst.BaseStatement]) -> bool:
        found = (
            item for line in lines for item in self.site.flow.callees_within(self.module, line)
        )
        libraries = ("tf.", "slim.", "snt.", "rllib.linear")
        return any(name.startswith(libraries) and "ializer" not in name for _, _, name in found)

    def _needs_own_step(self) -> bool:
        """Whether the statements before the base call must run again for a second network."""
        nodes = [node for line in self.before for node in walk(line)]
        is_per_network = self._makes_layers(self.before) or (
            any(model.built_twice for model in self.site.models)
            and any(self._differs_per_network(node) for node in nodes)
        )
        if not is_per_network:
            return False
        variables = {n.value for n in nodes if isinstance(n, cst.Name) and self.module.is_target(n)}
        later = {
            n.value
            for line in (self.line, *self.after)
            for n in walk(line)
            if isinstance(n, cst.Name)
        }
        inits = {c for m in self.site.models for c in m.cls.lineage if "__init__" in c.members}
        if variables & later or self.extras or inits != {self.cls}:
            self._decline(
                self.method, "`__init__` sets up layers or sizes in a way that cannot be repeated"
            )
        return True

    def _differs_per_network(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.Name):
            return node.value == self.names["num_outputs"] and node in self.module.reads.get(
                node.value, ()
            )
        return isinstance(node, (cst.List, cst.Dict)) and not node.elements

    def _new_base_call(self) -> list[str]:
        arguments = list(self.names.values())
        if self.cls.bases and self.site.models[0].graph.is_model(self.cls.bases[0]):
            arguments += [
                f"{arg.keyword.value}={self.site.code(arg.value)}"
                for arg in self.forwarded
                if arg.keyword
            ]
            return [f"super().__init__({', '.join(arguments)})"]
        connect = self.site.words.members[Role.CONNECT]
        return [f"super().__init__({', '.join(arguments)})", f"{self.this}.{connect}()"]

    def finish(self, converted: cst.FunctionDef) -> list[cst.CSTNode]:
        extras = [f"{p.name.value}={self.site.code(p.default)}" for p in self.extras if p.default]
        signature = [
            self.this,
            *self.names.values(),
            *(["/"] if possible_options(self.site.models) & set(self.names.values()) else []),
            *(["*", *extras] if extras else []),
            "**kwargs",
        ]
        constructor = self._with_signature(converted, "__init__", signature)
        if not self.prepares:
            return [constructor]
        body = list(block_statements(converted.body))
        at = next(i for i, line in enumerate(body) if "super().__init__(" in self.module.code(line))
        step = converted.with_changes(
            body=converted.body.with_changes(body=body[:at]), leading_lines=editing.blank_lines(1)
        )
        name = self.site.words.members[Role.PREPARE]
        return [
            constructor.with_changes(body=converted.body.with_changes(body=body[at:])),
            self._with_signature(step, name, [self.this, *list(self.names.values())[:-1]]),
        ]

    def _with_signature(
        self, method: cst.FunctionDef, name: str, signature: list[str]
    ) -> cst.FunctionDef:
        lines = [f"def {name}({', '.join(signature)}):", "    pass"]
        shell = cst.ensure_type(editing.parse_lines(self.module, lines, 1)[0], cst.FunctionDef)
        return shell.with_changes(body=method.body, leading_lines=method.leading_lines)
