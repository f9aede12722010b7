"""Puts the class that trains as the old one did in the place of each trainer, and of its name."""

from __future__ import annotations

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.syntax import text_of
from rnn_migrate.emitting.library import import_text
from rnn_migrate.emitting.pruning import is_cut_from
from rnn_migrate.knowledge.algorithms import (
    CLASS_LOOKUPS,
    RUNS_ON,
    algorithm_of_class,
    algorithm_of_policy,
    todays_class,
)
from rnn_migrate.knowledge.ray_names import policies_explore_on_their_own
from rnn_migrate.knowledge.targets import NEWEST_TARGET
from rnn_migrate.knowledge.todays_settings import VARIES
from rnn_migrate.rules.project.configs import at_run_time
from rnn_migrate.rules.project.configs.launches import (
    OUR_MARK,
    Choice,
    Launch,
    launches_in,
)
from rnn_migrate.rules.project.configs.layout import Source, rendered
from rnn_migrate.rules.project.configs.settings import policy_part
from rnn_migrate.rules.project.configs.training import frameworks, may_set
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.stock_network import has_only_discrete_actions
from rnn_migrate.rules.project.supplying import import_name, supplied, supplied_path, supply
from rnn_migrate.rules.project.trainers.references import references
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.training.recipe import ALGORITHMS, Recipe
from rnn_migrate.training.source import MODULE, module_source

_ENTROPY_KEYS = ("entropy_coeff", "entropy_coeff_schedule")
_CHOSEN_BY_CONFIG = ("no_done_at_end", "soft_horizon", "vtrace_drop_last_ts", "simple_optimizer")


@fixer(
    "algorithms",
    "A trainer becomes the class in `classic_algorithms.py` that has its loss, or today's own. "
    'A name such as "PPO" is registered to mean that class.',
    Stage.IMPORTS,
    before='from ray.rllib.agents import ppo\n\ntrainer = ppo.PPOTrainer(env="maze")',
    after="from classic_algorithms import ClassicPPO",
)
def replace_trainers(draft: Draft) -> None:
    found = launches_in(draft)
    classes = AlgorithmClasses(draft, [launch for launch in found.all if launch.is_upgraded])
    places: dict[Definition, list[Choice]] = defaultdict(list)
    for file in draft.python_files("agents"):
        passed_on = list(_pass_on(draft, classes, file))
        for node, name in references(file, "ray.rllib.agents"):
            algorithm = algorithm_of_class(name)
            if isinstance(node, ast.Name) and node.id in passed_on:
                continue
            if algorithm in RUNS_ON and not _is_built_on(file, node):
                draft.replace(file, node, classes.spelled(file, str(algorithm)))
            elif name.rpartition(".")[2] in CLASS_LOOKUPS:
                if isinstance(call := file.parent[node], ast.Call):
                    places[Definition(file, file.statement(call))].append(found.choice(file, call))
                draft.replace(
                    file, node, draft.imported(file, "ray.tune.registry.get_trainable_cls")
                )
        for attempt in filter(_only_imports_a_lookup, file.nodes(ast.Try)):
            draft.remove(file, attempt)
    for spec in dict.fromkeys(
        spec for launch in classes.launches for spec in launch.config.policies
    ):
        _replace_policy(draft, classes, spec)
    for launch in classes.launches:
        for place in _lookups(launch):
            statement = Definition(place.file, place.file.statement(place.node))
            places[statement].append(launch.choice)
    for place, choices in places.items():
        if place.file.path in draft.scope:
            classes.register(place, choices)


def _replace_policy(draft: Draft, classes: AlgorithmClasses, spec: Definition) -> None:
    """None stands for the algorithm's own policy. Another's has to bring its defaults."""
    file, cls = spec.file, policy_part(spec, 0, "policy_class")
    choices = [launch.choice for launch in classes.launches if spec in launch.config.policies]
    for node in ast.walk(cls) if cls and file.path in draft.scope else ():
        is_whole = not isinstance(file.parent.get(node), (ast.Attribute, ast.Call, ast.keyword))
        is_whole |= node is cls
        name = draft.name(file, node) if is_whole else ""
        if (algorithm := algorithm_of_policy(name)) not in RUNS_ON:
            continue
        own = [[algorithm], ["A2C"] * (algorithm == "A3C")]
        if all(
            choice.algorithms and choice.algorithms in own and not choice.is_open
            for choice in choices
        ):
            draft.replace(file, node, "None")
        else:
            function = supplied(draft, file, at_run_time.MODULE, "policy_of")
            framework = rendered(file, "torch" if "Torch" in name else "tf")
            framework += ", own_exploration=True" * policies_explore_on_their_own(
                draft.origin.release
            )
            draft.replace(
                file, node, f"{function}({classes.spelled(file, str(algorithm))}, {framework})"
            )


def _pass_on(draft: Draft, classes: AlgorithmClasses, file: PythonFile) -> Iterator[str]:
    """The names that stay: those that other files import, or that branches import otherwise."""
    for alias in file.nodes(ast.alias):
        old, local = file.imported_by(alias), alias.asname or alias.name
        algorithm = algorithm_of_class(old) if old.startswith("ray.rllib.agents") else None
        is_built_on = any(_is_built_on(file, read) for read in file.reads.get(local, ()))
        is_one_of_several = len({b.imported for b in file.lookup(local, alias)}) > 1
        if algorithm and is_one_of_several and not file.enclosing(alias, ast.Try):
            if algorithm in RUNS_ON and not is_built_on:
                source, _, name = classes.dotted(file, algorithm).rpartition(".")
                draft.drop_import(file, alias)
                line = import_text(source, [ast.alias(name, local)])
                draft.insert_before(file, file.statement(alias), line)
            yield local
        elif algorithm in RUNS_ON and not is_built_on and draft.is_taken(file.path, local):
            draft.redirect_import(file, alias, classes.dotted(file, str(algorithm)))
            yield local


def _only_imports_a_lookup(attempt: ast.Try) -> bool:
    """Scripts tried both of the modules that `get_agent_class` has been in."""
    lines = [*attempt.body, *attempt.orelse, *(line for h in attempt.handlers for line in h.body)]
    imports = [getattr(line, "names", [ast.alias("")]) for line in lines]
    return all(getattr(alias, "name", "") in CLASS_LOOKUPS for names in imports for alias in names)


def _is_built_on(file: PythonFile, node: ast.AST) -> bool:
    above = file.parent[node]
    return isinstance(above, ast.ClassDef) or getattr(above, "attr", "") in (
        *("with_updates", "_default_config", "_policy", "_policy_graph"),
        *("__init__", "_init", "_train", "_setup"),
    )


def _lookups(launch: Launch) -> Iterator[Definition]:
    """The calls that will look an algorithm up by its name."""
    flow = launch.config.flow
    values = flow.definitions(launch.algorithm.file, launch.algorithm.node)
    calls = [
        v for v in values if isinstance(v.node, ast.Call) and last_name(v.node) in CLASS_LOOKUPS
    ]
    yield from calls
    is_named = any(text_of(value.node) for value in values) or (launch.choice.is_open and not calls)
    if launch.kind != "trainer" and launch.handover and is_named:
        yield launch.handover


class AlgorithmClasses:
    def __init__(self, draft: Draft, launches: list[Launch]) -> None:
        self.draft, self.launches = draft, launches
        self._registered: dict[tuple[int, str], int] = {}  # the line, by block and name
        self._recipes = functools.cache(lambda algorithm: list(self._find_recipes(algorithm)))

    def spelled(self, file: PythonFile, algorithm: str) -> str:
        return self.draft.imported(file, self.dotted(file, algorithm))

    def dotted(self, file: PythonFile, algorithm: str) -> str:
        draft = self.draft
        name = next(filter(None, (recipe.class_name for recipe in self._recipes(algorithm))), None)
        if algorithm not in ALGORITHMS and self._is_on_newest_old_stack:
            return supply(draft, file, at_run_time.MODULE, f"Classic{algorithm}")
        if not name:
            return todays_class(algorithm, draft.request.to_ray)
        path = supplied_path(draft, file, MODULE, OUR_MARK)
        text = draft.text(path) if draft.exists(path) else ""
        is_missing = f"class {name}(" not in text
        if is_missing or path not in draft.changes:
            needed = [a for a in ALGORITHMS if a == algorithm or f"class Classic{a}(" in text]
            recipes = [recipe for a in needed for recipe in self._recipes(a)]
            source = module_source(recipes, draft.request.to_ray, self._mixins())
            if is_missing or is_cut_from(text, source):  # for the files of an earlier run
                draft.write(path, source.replace("\n", file.newline))
        return f"{import_name(draft, file, path)}.{name}"

    @property
    def _is_on_newest_old_stack(self) -> bool:
        return self.draft.request.to_ray >= NEWEST_TARGET and not self.draft.request.to_rlmodule

    def _mixins(self) -> list[str]:
        found = ["OldResultKeys", "KeepsItsSettings", "ActsAsBefore"]
        if self._is_on_newest_old_stack:
            evaluates = any(one.config.entries("custom_eval_function") for one in self.launches)
            found += ["WritesLogs", *["CallsEvalFunction"] * evaluates]
        return [] if self.draft.request.to_rlmodule else found

    def _find_recipes(self, algorithm: str) -> Iterator[Recipe]:
        """One for TensorFlow and one for PyTorch, as far as the project's configs choose them."""
        if algorithm not in ALGORITHMS:
            return
        choices = [(launch.config, launch.choice) for launch in self.launches]
        own = [config for config, c in choices if algorithm in c.algorithms or c.is_open]
        chosen = {key: value for config in own for key, value in config.stated.items()}
        chosen = {k: chosen[k] for k in _CHOSEN_BY_CONFIG if chosen.get(k, VARIES) is not VARIES}
        if own and self._has_no_gaussian_entropy:
            chosen["entropy_coeff"] = 0
        used = sorted({name for config in own for name in frameworks(config)} or {"tf"})
        clips = any(may_set(self.draft, launch, "clip_rewards") for launch in self.launches)
        for framework in {name[:2]: name for name in reversed(used)}.values():
            has_modules = any(outcome.module for outcome in self.draft.outcomes)
            target = "rlmodule" if has_modules else framework.rstrip("2")
            ray = self.draft.origin.release
            recipe = Recipe(algorithm, ray, target, framework, reports_unclipped_rewards=clips)
            yield recipe.for_config(chosen)

    @functools.cached_property
    def _has_no_gaussian_entropy(self) -> bool:
        def is_off(launch: Launch) -> bool:
            is_ppo = launch.choice.algorithms == ["PPO"] and not launch.choice.is_open
            configs = (launch.config, *launch.config.overrides)
            given = (config.options(key) for config in configs for key in _ENTROPY_KEYS)
            return is_ppo and not any(map(any, given)) and not launch.config.unfollowed

        is_tuned = any(self.draft.python_paths("PopulationBased", "PB2"))
        return all(
            (is_off(one) and not is_tuned) or has_only_discrete_actions(self.draft, one)
            for one in self.launches
        )

    def register(self, place: Definition, choices: list[Choice]) -> None:
        draft, file = self.draft, place.file
        assert isinstance(place.node, ast.stmt)
        if any(choice.is_open for choice in choices):
            if "register_algorithms()" not in file.text:
                draft.insert_before(file, place.node, f"{self._registry(file)}()")
            return
        for name in dict.fromkeys(
            n for choice in choices for n in choice.algorithms if n in RUNS_ON
        ):
            key = (id(file.block(place.node)), name)
            is_first = self._registered.setdefault(key, place.node.lineno) >= place.node.lineno
            if is_first and not re.search(rf"""register_trainable\(\s*["']{name}["']""", file.text):
                has_tune = any(b.imported == "ray.tune" for b in file.lookup("tune", place.node))
                call = "tune.register_trainable" if has_tune else None
                call = call or draft.imported(file, "ray.tune.register_trainable")
                code = f"{call}({rendered(file, name)}, {self.spelled(file, name)})"
                draft.insert_before(file, place.node, code)

    def _registry(self, user: PythonFile) -> str:
        draft = self.draft
        names = {name: self.dotted(user, name) for name in RUNS_ON}
        function = supplied(draft, user, at_run_time.MODULE, "register_algorithms")
        module = draft.python(supplied_path(draft, user, at_run_time.MODULE))
        if "ALGORITHMS = {}" in module.text:
            outside = (name for name in names.values() if at_run_time.MODULE not in name)
            at_run_time.add_imports(draft, module.path, outside)
            table = {name: Source(dotted.rpartition(".")[2]) for name, dotted in names.items()}
            at_run_time.fill_in(draft, user, {"ALGORITHMS": table})
        return function
