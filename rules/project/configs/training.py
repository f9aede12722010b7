"""What an old trainer did with its settings that a renaming of their keys does not carry."""

from __future__ import annotations

from typing import Any

from rnn_migrate.diagnostics import Code
from rnn_migrate.knowledge.config_keys import fate, todays_spelling
from rnn_migrate.knowledge.old_defaults import flat_defaults, nested
from rnn_migrate.knowledge.todays_settings import VARIES, adjusted, lost_defaults, translated
from rnn_migrate.rules.project.configs.at_run_time import SOME_VALUE
from rnn_migrate.rules.project.configs.codes import OTHER_TRAINING
from rnn_migrate.rules.project.configs.editor import DictEditor
from rnn_migrate.rules.project.configs.launches import Launch, launches_in
from rnn_migrate.rules.project.configs.reads import lookups_of
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.training.recipe import ALGORITHMS, Recipe

_FRAGMENT = "rollout_fragment_length"


def tell(draft: Draft, launch: Launch, code: Code, message: str) -> None:
    draft.report(launch.algorithm.file, launch.algorithm.node, code, message)


def frameworks(config: Settings) -> list[str]:
    """Those that a run can choose, the usual one first."""
    named = config.options("framework")
    found = [{"tfe": "tf2"}.get(name, name) for name in named if isinstance(name, str)]
    for flag, framework in (("use_pytorch", "torch"), ("eager", "tf2")):
        if any(options := config.options(flag)):
            found += [framework] + ["tf"] * (options != [True])
    found += ["tf", "torch"] * (VARIES in named)
    return sorted(set(found or ["tf"]))


def may_set(draft: Draft, launch: Launch, *paths: str) -> bool:
    """A config that is read at run time may hold any key that the project's files mention."""
    words = [path.rpartition(".")[2] + end for path in paths for end in ("'", '"', ":")]
    texts = map(draft.original.text, filter(draft.existed, draft.scope))
    return any(value for path in paths for value in launch.config.options(path)) or (
        bool(launch.config.unfollowed) and any(word in text for text in texts for word in words)
    )


def keep_training(editor: DictEditor, launch: Launch, algorithm: str, is_certain: bool) -> None:
    """Unless the algorithm `is_certain`, another may get the config, so values stay as they are."""
    draft, config = editor.draft, launch.config
    ray, stated = draft.origin.release, config.stated
    notes = [f"`{key}`: {why}" for key, why in lost_defaults(algorithm, stated, ray)]
    changes = adjusted(algorithm, stated, ray)
    if algorithm in ALGORITHMS:
        known = {k: SOME_VALUE.get(k, v) if v is VARIES else v for k, v in stated.items()}
        known = {key: value for key, value in known.items() if value is not VARIES}
        old = nested(flat_defaults(algorithm, ray) | known)
        recipe = Recipe(algorithm, ray, "tf", frameworks(config)[0])
        changes |= recipe.corrections(old)
        notes += recipe.notes(old)
    else:
        needs = "; on TensorFlow it needs tensorflow-probability" * (algorithm == "SAC")
        notes.append(f"{algorithm} keeps its settings, and trains with today's loss{needs}")
        if any(config.options("clip_rewards")):
            notes.append("`episode_reward_mean` now adds up the clipped rewards")
    for key, value in changes.items():
        is_left_to_upgraded = value is None or (algorithm, key) == ("A3C", "train_batch_size")
        is_built_on = key == _FRAGMENT and draft.shared(_reads_fragment_length)
        if (is_certain and not is_built_on) or stated.get(key) == value:
            _correct(editor, config, key, value)
        elif not is_left_to_upgraded:
            notes.append(f"to train as the old {algorithm} did, set `{key}` to {value!r}")
    for note in notes:
        tell(draft, launch, OTHER_TRAINING, note)
    for path, (entry, *_) in config.by_path.items():
        if fate(path, draft.request.to_ray) is None:
            message = f"`{path}` is no key of an old trainer's, and today's Ray may ignore it"
            draft.report(entry.file, entry.key_node, OTHER_TRAINING, message)


def _reads_fragment_length(draft: Draft) -> bool:
    """As a script does that works the batch size out from it."""
    return any(lookups_of(launches_in(draft), (_FRAGMENT, "sample_batch_size")))


def _correct(editor: DictEditor, config: Settings, key: str, value: Any) -> None:
    target = editor.draft.request.to_ray
    key = todays_spelling(key, target)
    spellings = [path for path in config.by_path if key in translated(path, None, target)]
    for entry in config.entries(*spellings):
        editor.set_value(entry, value)
    editor.set_default(config, key, value, replaces=True)
