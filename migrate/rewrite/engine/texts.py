"""Turns the edits of a run into text, with what several files share written once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.emitting.trimming import Given
from rnn_migrate.rewrite.classes.drafts import ClassDraft
from rnn_migrate.rewrite.classes.shared_bases import SharedBases
from rnn_migrate.rewrite.text.files import FileEdit
from rnn_migrate.rewrite.text.helper_library import Supply, members_in
from rnn_migrate.rewrite.text.support import sharing_root, support_module


def new_texts(
    workspace: Workspace,
    files: Mapping[Path, FileEdit],
    classes: Iterable[ClassDraft],
    reached: Iterable[Path],
) -> Iterator[dict[Path, str]]:
    """In sets that must be written together. `reached` are the files that the models run."""
    drafts, by_root = defaultdict(list), defaultdict(list)
    for draft in classes:
        drafts[draft.cls.module.path].append(draft)
    for path, edit in files.items():
        by_root[sharing_root(workspace, path) if edit.imports else path].append(path)
    members = set().union(*(members_in(workspace.text(p)) for p in set(reached) - files.keys()))
    models = [draft.own.wiring.model for own in drafts.values() for draft in own if draft.own]
    known = dict(_known(workspace, models))
    for root, paths in by_root.items():
        bases = SharedBases(part for p in paths for draft in drafts[p] for part in draft.shareable)
        edits = {path: _with_classes(files[path], drafts[path], bases) for path in paths}
        named = members.union(*map(_members, edits.values()))
        supply = Supply(bases.definitions, named, _given(edits.values()), known)
        needs = {path: edit.helpers for path, edit in edits.items() if edit.helpers}
        if shared := support_module(workspace, root, supply, needs):
            names = {path: shared.import_names(workspace, path) for path in needs}
            texts = {path: edits.pop(path).text(supply, names[path]) for path in needs}
            yield {shared.path: shared.text(workspace), **texts}
        yield from ({path: edit.text(supply)} for path, edit in edits.items())


def _known(workspace: Workspace, models: Sequence[Model]) -> Iterator[tuple[str, str]]:
    """What the project settles about the helpers."""
    word = "no_final_linear"
    is_open = any(m.options.is_general or any(c.get(word) for c in m.configs) for m in models)
    data = map(workspace.text, workspace.sources.other_files())
    if (
        models
        and not is_open
        and not workspace.mentioning(word)
        and all(word not in t for t in data)
    ):
        yield f"options.get('{word}')", "False"
    scopes = map(workspace.text, workspace.mentioning("VariableScope"))
    is_alone = sum(text.count("VariableScope") for text in scopes) == 1
    if is_alone and not workspace.mentioning("shared_layers_for"):  # One line makes each layer.
        yield (
            "getattr(first, 'activation', None) is not getattr(layer, 'activation', None)",
            "False",
        )


def _with_classes(edit: FileEdit, drafts: Sequence[ClassDraft], bases: SharedBases) -> FileEdit:
    classes = {draft.cls.node: draft.render(bases.of_class) for draft in drafts}
    return replace(edit, edits=edit.edits | classes)


def _members(edit: FileEdit) -> set[str]:
    return members_in(edit.edited)


def _given(edits: Iterable[FileEdit]) -> Given:
    given: dict[str, set[str | int]] = defaultdict(set)
    for name, arguments in (item for edit in edits for item in edit.given_to_helpers.items()):
        given[name].update(arguments)
    return given
