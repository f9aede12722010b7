"""Whether today's RLlib would give a launch's observations another network than the old one."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from enum import Enum, auto

from rnn_migrate.analysis.environment_classes import returns, stored_value
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.flow import ValueFlow
from rnn_migrate.analysis.values.syntax import argument, text_of
from rnn_migrate.knowledge import gym_names, stock_networks
from rnn_migrate.rules.codes import BEHAVIOUR, OLD_CONFIG
from rnn_migrate.rules.project.configs.codes import OTHER_TRAINING
from rnn_migrate.rules.project.configs.launches import Launch
from rnn_migrate.rules.project.configs.lstm import named_models, surely_names_a_model
from rnn_migrate.rules.project.configs.settings import Settings, constants, literal, policy_part
from rnn_migrate.rules.project.configs.training import tell
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.gym_calls import registered_ids
from rnn_migrate.rules.project.supplying import is_supplied

NETWORK, INDICES = "with_stock_network", "with_index_inputs"
OTHER_NETWORK = (
    "RLlib now one-hots a MultiDiscrete, and its own model gives each array of two or more "
    "dimensions a network: if the observation has one, flatten it to a Box"
)
_FILTERED = "the filter now sees a MultiDiscrete as one-hots: make that observation a Box"
_LATER = (
    "RLlib's own network now gives each array of two or more dimensions a network of its own, "
    "and has no default `conv_filters` for 240x320 and 480x640: check the observation"
)
_IMAGES = "this release gave an image a dense network, and today's a convolutional one"
_SPACES = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple")
_FROM_A_SHAPE = ("zeros", "ones", "full", "empty")


class Held(Enum):
    """What an observation can hold, other than numbers and vectors."""

    CHOICES = auto()  # a MultiDiscrete
    ARRAY = auto()  # which was flattened
    IMAGE = auto()  # as the whole observation
    SOME_BOX = auto()  # whose shape only a run knows
    UNKNOWN = auto()


def network_helpers(draft: Draft, launch: Launch, ids: Collection[str | None]) -> list[str]:
    """Each is right for any space, so it is left out only where none can differ.

    Where they cannot serve, the launch is listed. `ids` are the gym ids that it names.
    """
    config, ray = launch.config, draft.origin.release
    if stock_networks.splits_other_ranks(ray) or any(config.options("model.custom_preprocessor")):
        return []
    is_stock, parts = may_use_stock_network(launch), set(_parts_of(draft, launch))
    known = {*gym_names.KEPT_IDS, *gym_names.RENAMED_IDS, *draft.shared(registered_ids)}
    if any(name and name not in known and not gym_names.simulator_of(name) for name in ids):
        parts.add(Held.UNKNOWN)
    if stock_networks.one_hots_multi_discrete(ray):
        if is_stock and parts & {Held.ARRAY, Held.UNKNOWN}:
            tell(draft, launch, OTHER_TRAINING, _LATER)
        return []
    if Held.CHOICES in parts and set(map(str, config.options("observation_filter"))) - {"NoFilter"}:
        tell(draft, launch, OLD_CONFIG, _FILTERED)
    if is_stock and Held.IMAGE in parts and stock_networks.takes_images_for_vectors(ray):
        tell(draft, launch, OTHER_TRAINING, _IMAGES)
    models = [o for one in (config, *config.overrides) for _, o in named_models(draft, one)]
    # A class that was a ModelV1 undoes the one-hots itself.
    reads_one_hots = is_stock or not all(o and o.model.kind == "modelv1" for o in models)
    helpers = [NETWORK] * (is_stock and not parts <= {Held.IMAGE})
    may_hold = Held.UNKNOWN in parts and not (NETWORK in helpers and _only_borrows(draft, ids))
    helpers += [INDICES] * (reads_one_hots and (may_hold or Held.CHOICES in parts))
    is_searched = any("grid_search" in e.file.code(e.value) for e in config.entries("framework"))
    is_sure = bool(parts & {Held.CHOICES, Held.ARRAY})
    # SAC takes no plain custom model, and a run may choose it.
    may_be_sac = "SAC" in launch.choice.algorithms or (launch.choice.is_open and not is_sure)
    if helpers and (may_be_sac or is_searched or draft.request.to_rlmodule):
        tell(draft, launch, OLD_CONFIG if is_sure else OTHER_TRAINING, OTHER_NETWORK)
        return []
    named = draft.outcomes if config.unfollowed else models
    served = {o.model.path for o in named if o and INDICES in helpers}
    served -= {o.model.path for o in draft.outcomes if o not in named}
    draft.diagnostics[:] = [  # The model rewrite's note asked for what is now done.
        found
        for found in draft.diagnostics
        if found.path not in served
        or found.code is not BEHAVIOUR
        or "MultiDiscrete" not in found.message
    ]
    return helpers


def _only_borrows(draft: Draft, ids: Collection[str | None]) -> bool:
    """Whether the project puts its own observations together, and names no MultiDiscrete.

    One among the parts that it takes from elsewhere is then refused by the network, not undone.
    """
    mentioning = draft.workspace.mentioning
    texts = map(draft.workspace.text, mentioning("observation_space"))
    is_own = any(re.search(r"observation_space *= *[\w.]*\bDict\(", text) for text in texts)
    return is_own and not ids and not mentioning("MultiDiscrete", "ModelV2", "RecurrentNetwork")


def may_use_stock_network(launch: Launch) -> bool:
    def names_one(configs: list[Settings]) -> bool:
        return bool(configs) and all(map(surely_names_a_model, configs))

    config = launch.config
    pairs = zip(config.policies, config.overrides, strict=False)
    with_models = [own for spec, own in pairs if not _is_hand_coded(config.flow, spec)]
    return not names_one([config]) and not names_one(with_models)


def _is_hand_coded(flow: ValueFlow, spec: Definition) -> bool:
    """A policy that stands right on RLlib's base and never reads its config builds no model."""
    classes = flow.values(spec.file, policy_part(spec, 0, "policy_class"))
    return bool(classes) and all(
        isinstance(cls, Definition)
        and _is_policy(cls.node)
        and not re.search(r"config|\*args", re.sub(r".*__init__\(.*", "", cls.file.code(cls.node)))
        for cls in classes
    )


def _is_policy(node: ast.AST | None) -> bool:
    return [*map(last_name, getattr(node, "bases", ()))] in (["Policy"], ["PolicyGraph"])


def has_other_actions(draft: Draft, launch: Launch) -> bool:
    """Whether an action space may hold a Box of another type than float32."""
    flow = launch.config.flow
    spaces = list(_spaces(_files_of(draft, launch), flow, launch, "action_space"))
    for space in spaces:
        if isinstance(space.node, ast.Call) and last_name(space.node) == "Box":
            dtype = argument(space.node, 3, "dtype")
            if dtype and "float32" not in space.file.code(dtype):
                return True
        elif last_name(space.node) in ("Tuple", "Dict"):
            parts = (part for part in ast.walk(space.node) if isinstance(part, ast.expr))
            inner = (value for part in parts for value in flow.definitions(space.file, part))
            spaces += [value for value in dict.fromkeys(inner) if value not in spaces]
    return False


def has_only_discrete_actions(draft: Draft, launch: Launch) -> bool:
    """Whether the source shows that, of each environment that the launch may have."""
    flow, files = launch.config.flow, _files_of(draft, launch)
    kinds = set(_kinds_of_actions(draft, launch, files))
    named = [(file, argument(call, 0, "name")) for file, call in flow.calls("register_env")]
    registered = {n for place in named for n in constants(flow, *place) if isinstance(n, str)}
    places = [(e.file, e.value) for e in (*launch.given("env"), *launch.config.entries("env"))]
    for file in files:
        for call in file.nodes(ast.Call):
            if last_name(call) in ("make", "make_any", "from_gym"):
                places.append((file, argument(call, 0, "id") or call))
            elif "Env" in last_name(call) and isinstance(draft.resolve(file, call.func), str):
                return False
    made = (getattr(value, "node", None) for place in places for value in flow.values(*place))
    ids = {text_of(node) for node in made if not isinstance(node, ast.ClassDef)} - registered
    is_shown = bool(kinds or ids) and not launch.config.unfollowed
    return is_shown and kinds <= {"Discrete", "MultiDiscrete"} and ids <= gym_names.DISCRETE_IDS


def _kinds_of_actions(draft: Draft, launch: Launch, files: list[PythonFile]) -> Iterator[str]:
    flow = launch.config.flow
    spaces = list(_spaces(files, flow, launch, "action_space"))
    for space in spaces:
        name = last_name(space.node)
        # A method of an object that is not followed may be any of that name.
        holders = [*draft.python_files(f"def {name}(")] if "action_space" in name else []
        found = [
            (file, value)
            for file in holders
            for function in file.nodes(ast.FunctionDef)
            if function.name == name
            for value in returns(file, function)
        ]
        more = [value for place in found for value in flow.definitions(*place)]
        more += _spaces(holders, flow, launch, "action_space")
        spaces += [value for value in dict.fromkeys(more) if value not in spaces]
        # Another environment's is looked at in its turn.
        if not found and name != "action_space" and literal(space.node) is not None:
            yield name


def _parts_of(draft: Draft, launch: Launch) -> Iterator[Held]:
    specs, flow = launch.config.policies, launch.config.flow
    given = [flow.definitions(s.file, policy_part(s, 1, "observation_space")) for s in specs]
    is_told = all(own and all(last_name(space.node) in _SPACES for space in own) for own in given)
    # Where each policy is given its space, the environment's is not asked.
    is_asked = not (given and is_told) or launch.config.unfollowed
    files = _files_of(draft, launch) if is_asked else []
    if any("from_gym(" in file.text or "make_any(" in file.text for file in files):
        yield Held.UNKNOWN
    for space in _spaces(files, launch.config.flow, launch, "observation_space"):
        yield from _parts(launch.config.flow, space, ())


def _files_of(draft: Draft, launch: Launch) -> list[PythonFile]:
    """Those that may define its environment: its own files, and all that they import."""
    flow, paths = launch.config.flow, [(launch.handover or launch).file.path]
    paths += [made.file.path for made in launch.config.dicts]
    for path in paths:
        if draft.is_python(path):
            paths += [other for other in flow.circles.imported_by(path) if other not in paths]
    texts = [draft.text(path) for path in paths if draft.is_python(path)]
    if not any("observation_space" in text or "make(" in text for text in texts):
        paths += flow.circles.around(paths[0])  # a file that imports this one may register it
    if not launch.handover or any("entry_point" in text for text in texts):
        paths += draft.python_paths("observation_space")
    files = (draft.python(path) for path in dict.fromkeys(paths) if draft.is_python(path))
    return [file for file in files if not is_supplied(file)]


def _spaces(
    files: list[PythonFile], flow: ValueFlow, launch: Launch, name: str
) -> Iterator[Definition]:
    """Those of its policies, and all that the files give that name."""
    index = 1 if name == "observation_space" else 2
    for spec in launch.config.policies:
        yield from flow.definitions(spec.file, policy_part(spec, index, name))
    for file in (file for file in files if name in file.text):
        holders: list[ast.expr] = [node for node in file.nodes(ast.Attribute) if node.attr == name]
        holders += [node for node in file.nodes(ast.Name) if node.id == name]
        given = [
            stored_value(file, holder)
            for holder in holders
            # A policy is told its spaces.
            if not _is_policy(file.enclosing(holder, ast.ClassDef))
        ]
        for function in file.nodes(ast.FunctionDef):
            given += returns(file, function) if function.name == name else ()
        yield from (space for value in given for space in flow.definitions(file, value))


def _parts(flow: ValueFlow, space: Definition, around: tuple[ast.AST, ...]) -> Iterator[Held]:
    file, node, kind = space.file, space.node, last_name(space.node)
    is_borrowed = kind == "observation_space" or isinstance(node, (ast.Constant, ast.FunctionDef))
    if kind == "Discrete" or (is_borrowed and not around) or node in around:
        return
    if not isinstance(node, ast.Call):
        yield Held.UNKNOWN
    elif kind == "MultiDiscrete":
        yield Held.CHOICES
    elif kind == "MultiBinary":
        yield from [] if around else [Held.ARRAY]
    elif kind == "Box":
        for rank in _ranks(flow, file, node):
            if rank != 1 and not (rank == 0 and around):
                is_image = rank == 3 and not around
                yield Held.SOME_BOX if rank is None else Held.IMAGE if is_image else Held.ARRAY
    elif kind in ("Dict", "Tuple"):
        named = [word.value for word in node.keywords if word.arg not in (None, "spaces")]
        wholes = [*node.args, *(word.value for word in node.keywords if word.value not in named)]
        inner = [value for part in named for value in flow.values(file, part)]
        for value in (*inner, *(v for whole in wholes for v in flow.elements(file, whole))):
            is_followed = isinstance(value, Definition)
            yield from _parts(flow, value, (*around, node)) if is_followed else [Held.UNKNOWN]  # type: ignore[arg-type]
    else:
        yield Held.UNKNOWN


def _ranks(flow: ValueFlow, file: PythonFile, box: ast.Call) -> Iterator[int | None]:
    """From its shape, or from its upper bound."""
    if not (shape := argument(box, 2, "shape")):
        for bound in flow.values(file, argument(box, 1, "high")) or [""]:
            made = getattr(bound, "node", None)
            given = argument(made, 0) if isinstance(made, ast.Call) else None
            items = getattr(given, "elts", None)
            if last_name(made) in _FROM_A_SHAPE and (items or isinstance(literal(given), int)):
                yield len(items or [given])
            elif last_name(made) in ("array", "asarray") and items:
                nested = (ast.List, ast.Tuple, ast.ListComp)
                inner = (v.node for v in flow.definitions(bound.file, items[0]))  # type: ignore[union-attr]
                yield None if any(isinstance(node, nested) for node in inner) else 1
            else:
                yield None
    for value in flow.values(file, shape):
        items = getattr(getattr(value, "node", None), "elts", None)
        is_whole = items is not None and not any(isinstance(item, ast.Starred) for item in items)
        yield len(items or ()) if is_whole else None
