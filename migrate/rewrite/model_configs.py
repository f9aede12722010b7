"""Updates the model configs that a project spells out in Python."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import libcst as cst

from rnn_migrate.analysis.flow import key_of
from rnn_migrate.analysis.hints import OLD_CONFIG_KEYS
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import assignment, is_name, string_value, walk
from rnn_migrate.diagnostics import Code
from rnn_migrate.rewrite.text import editing
from rnn_migrate.rules import codes

OLD_KEYS = (*OLD_CONFIG_KEYS, "vf_share_layers")
_MODEL_KEYS = {"custom_model", "custom_options", "lstm_use_prev_action_reward"}
_PREVIOUS = ("lstm_use_prev_action", "lstm_use_prev_reward")
_SHARE = "vf_share_layers"

_MOVE_IT = "today only the model config's `vf_share_layers` is read: make sure that it is set there"

Item = cst.DictElement | cst.Arg
# A legacy model: its file, the names that a config can call it, and whether it was migrated.
KnownModel = tuple[Path, Collection[str], bool]


def may_update(path: Path, name: str | None, models: Sequence[KnownModel]) -> bool:
    """Whether the models that a config in `path` can mean, the nearest first, were all migrated."""
    meant = [model for model in models if name in model[1]] or models
    nearness = [len(Path(os.path.commonpath([path, model[0]])).parts) for model in meant]
    return all(
        model[2] for model, near in zip(meant, nearness, strict=True) if near == max(nearness)
    )


class ConfigEditor:
    def __init__(
        self,
        module: Module,
        skipped: Collection[cst.CSTNode],
        models: Sequence[KnownModel],
        keeps_state_shape: bool,
    ) -> None:
        self.module, self.models, self.keeps_state_shape = module, models, keeps_state_shape
        self.edits: dict[cst.CSTNode, editing.Edit] = {}
        self.notes: list[tuple[cst.CSTNode, Code, str]] = []
        self._moved_in: dict[cst.CSTNode, Item] = {}
        nodes = [n for n in walk(module.tree) if isinstance(n, (cst.Dict, cst.Call, cst.Subscript))]
        nodes = [n for n in nodes if not any(above in skipped for above in module.ancestors(n))]
        self._nodes = nodes
        configs = [node for node in nodes if self._is_model_config(node)]
        for node in configs:
            self._take_trainer_key(node)
        for node in reversed(nodes):  # Inner ones first, so that an outer edit can include them.
            if node in configs or any(
                self.module.parent[item] is node for item in self._moved_in.values()
            ):
                self._edit_display(node, node in configs)
            elif _key(node) in OLD_KEYS and may_update(module.path, None, models):
                self._edit_lookup(node)
            elif self._is_legacy:
                self._check_leftover(node)
        if self._is_legacy and may_update(module.path, None, models):
            self._rename_other_mentions(skipped)

    def _is_model_config(self, node: cst.CSTNode) -> bool:
        items = _items(node)
        holder = self.module.parent[node]
        if not items or not (_MODEL_KEYS & items.keys() or _item_key(holder) == "model"):
            return False
        named = items.get("custom_model")
        name = string_value(self.module.only_value(named.value) or named.value) if named else None
        return may_update(self.module.path, name, self.models)

    def _take_trainer_key(self, config: cst.CSTNode) -> None:
        """PPO's own `vf_share_layers` overwrote the model's. Today only the model's is read."""
        holder = self.module.parent[config]
        trainer = _items(self.module.parent[holder]) if _item_key(holder) == "model" else {}
        if _SHARE in trainer:
            self._moved_in[config] = trainer[_SHARE]
        elif _SHARE in (items := _items(config)) and self._is_legacy:
            message = (
                "old PPO overwrote the model's `vf_share_layers` with its own; today's obeys it"
            )
            self.notes.append((items[_SHARE], codes.OLD_CONFIG, message))

    def _edit_display(self, node: cst.CSTNode, is_config: bool) -> None:
        assert isinstance(node, (cst.Dict, cst.Call))
        field = "elements" if isinstance(node, cst.Dict) else "args"
        old = list(getattr(node, field))
        inner = {n: self.edits.pop(n) for n in list(self.edits) if self.module.contains(node, n)}
        new = []
        for item in old:
            if item not in self._moved_in.values():
                edited = editing.replace_nodes(self.module, item, inner)
                new += self._new_items(node, item, edited) if is_config else [edited]
        if moved := self._moved_in.get(node):
            item = old[0].with_changes(value=moved.value, comma=_separator(old))
            new.insert(0, _renamed(item, _SHARE))
        if len(new) != len(old) or any(a is not b for a, b in zip(new, old, strict=True)):
            self.edits[node] = node.with_changes(**{field: _with_commas(new, old)})

    def _new_items(self, config: cst.CSTNode, item: Item, edited: cst.CSTNode) -> list[cst.CSTNode]:
        key = _item_key(item)
        if key == "state_shape" and self.keeps_state_shape:
            self.notes.append(
                (item, codes.OLD_CONFIG, "move `state_shape` into `custom_model_config`")
            )
        elif key == "state_shape" or (key == _SHARE and config in self._moved_in):
            return []
        names = {
            "custom_options": ["custom_model_config"],
            "lstm_use_prev_action_reward": _PREVIOUS,
        }
        return [_renamed(edited, name) for name in names[key]] if key in names else [edited]

    def _edit_lookup(self, node: cst.CSTNode) -> None:
        key, module = _key(node), self.module
        mapping, index = key_of(node) or (node, node)
        line = module.parent[module.parent[module.parent[node]]] if module.is_target(node) else None
        target, value = assignment(line) or (None, None)
        owner, quote = module.code(mapping), module.code(index)[-1]
        if key == "custom_options" and (self._is_legacy or "model" in owner.lower()):
            self.edits[index] = cst.SimpleString(f"{quote}custom_model_config{quote}")
        elif line is None or target is not node or value is None:
            return
        elif key == "lstm_use_prev_action_reward":
            targets = "".join(f"{owner}[{quote}{name}{quote}] = " for name in _PREVIOUS)
            self._replace_line(line, editing.parse_statements(module, targets + module.code(value)))
        elif key == "state_shape" and "model" in owner and not self.keeps_state_shape:
            self._replace_line(line, [])
        elif key == _SHARE and self._is_legacy and _key(mapping) != "model":
            model = f"{owner}[{quote}model{quote}]"
            places = [
                at
                for at, other in enumerate(self._nodes)
                if _key(other) == "model" and module.code(other) == model
            ]
            here = next(at for at, other in enumerate(self._nodes) if other is node)
            is_replaced_later = any(
                at > here and module.is_target(self._nodes[at]) for at in places
            )
            if places and not is_replaced_later:
                self.edits[mapping] = editing.parse_expression(module, model)
            else:
                self.notes.append((node, codes.OLD_CONFIG, _MOVE_IT))

    def _check_leftover(self, node: cst.CSTNode) -> None:
        if item := _items(node).get(_SHARE):
            self.notes.append((item, codes.OLD_CONFIG, _MOVE_IT))

    def _rename_other_mentions(self, skipped: Collection[cst.CSTNode]) -> None:
        """As in `setdefault("custom_options", ...)` and `"custom_options" in config`."""
        module = self.module
        for node in walk(module.tree):
            if isinstance(node, cst.SimpleString) and node.raw_value == "custom_options":
                is_free = not any(
                    n in skipped or n in self.edits for n in (node, *module.ancestors(node))
                )
                if is_free and isinstance(module.parent[node], (cst.Arg, cst.Comparison)):
                    self.edits[node] = cst.SimpleString(
                        node.value.replace("options", "model_config")
                    )

    @property
    def _is_legacy(self) -> bool:
        return any(migrated for _, _, migrated in self.models)

    def _replace_line(self, line: cst.CSTNode, new: list[cst.CSTNode]) -> None:
        self.edits[line] = editing.keep_comments(self.module, line, new)


def _key(node: cst.CSTNode) -> str | None:
    found = key_of(node)
    return string_value(found[1]) if found else None


def _item_key(item: cst.CSTNode) -> str | None:
    if isinstance(item, cst.Arg):
        return item.keyword.value if item.keyword else None
    return string_value(item.key) if isinstance(item, cst.DictElement) else None


def _items(node: cst.CSTNode) -> Mapping[str, Item]:
    listed: Iterator[cst.CSTNode] = iter(())
    if isinstance(node, cst.Dict):
        listed = iter(node.elements)
    elif isinstance(node, cst.Call) and is_name(node.func, "dict"):
        listed = iter(node.args)
    return {
        key: item
        for item in listed
        if isinstance(item, (cst.DictElement, cst.Arg)) and (key := _item_key(item))
    }


def _renamed(item: cst.CSTNode, name: str) -> cst.CSTNode:
    if isinstance(item, cst.DictElement):
        quote = item.key.quote if isinstance(item.key, cst.SimpleString) else '"'
        return item.with_changes(key=cst.SimpleString(f"{quote}{name}{quote}"))
    return item.with_changes(keyword=cst.Name(name))


def _separator(items: Sequence[Item]) -> cst.Comma | cst.MaybeSentinel:
    """What stands between two of the items, less any comment."""
    comma = items[0].comma if len(items) > 1 else cst.MaybeSentinel.DEFAULT
    if isinstance(comma, cst.Comma) and isinstance(
        gap := comma.whitespace_after, cst.ParenthesizedWhitespace
    ):
        bare = gap.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
        return comma.with_changes(whitespace_after=bare)
    return comma


def _with_commas(new: Sequence[cst.CSTNode], old: Sequence[Item]) -> list[cst.CSTNode]:
    """The last item ends as the old last one did, and one that was last no longer does."""
    end = old[-1].comma
    inner = [
        i.with_changes(comma=_separator(old)) if getattr(i, "comma", None) is end else i
        for i in new[:-1]
    ]
    return [*inner, *(item.with_changes(comma=end) for item in new[-1:])]
