"""Generated methods as lines of text, and those that any kind of migrated class may need."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Protocol

from rnn_migrate.rules import site
from rnn_migrate.rules.naming import POLICY_SHARING
from rnn_migrate.rules.rllib.helpers import TRAINING_FLAG

Method = tuple[str, ...]  # its lines, one statement to each, after a blank one


class Role(StrEnum):
    """The members that are generated. No value is a name that a user's member could have."""

    BASE_MODEL = site.BASE_MODEL
    RNN_MODEL = site.RNN_MODEL
    VALUE_OUT = "<_value_out>"
    EXTRA_INPUTS = "<_extra_inputs>"
    FOR_LOSS = "<_for_loss>"
    IS_TRAINING = TRAINING_FLAG
    SHARING = POLICY_SHARING
    CONNECT = "<_connect_network>"
    PREPARE = "<_prepare>"

    @property
    def usual_name(self) -> str:
        return self.strip("<>")


class Spelling(Protocol):
    """How the file that gets the code names a library's things, and those of rules/emitted."""

    def spell(self, name: str) -> str: ...

    def helper(self, name: str) -> str: ...


def indented(lines: Iterable[str]) -> list[str]:
    return textwrap.indent("\n".join(lines), "    ").splitlines()


def method(signature: str, body: Iterable[str]) -> Method:
    return ("", f"def {signature}:", *indented(body))


def name_of(each: Method) -> str:
    return each[1].removeprefix("def ").partition("(")[0]


def lines_of(methods: Iterable[Method]) -> list[str]:
    return [line for each in methods for line in each]


def by_switch(key: str, values: frozenset[bool], on: list[str], off: list[str]) -> list[str]:
    """The lines for each value that a switch of the model config may have."""
    if len(values) == 1:
        return on if True in values else off
    otherwise = ["else:", *indented(off)] if off else []
    return [f'if model_config["{key}"]:', *indented(on), *otherwise]


def refusal(needed: Mapping[str, bool], variable: str, subject: str = "This model") -> list[str]:
    """Raises for a model config with another value, whose branch was left out.

    A long list of switches goes in the `variable`.
    """
    if variable:
        items = ", ".join(f'"{key}": {value}' for key, value in needed.items())
        return [
            f"{variable} = {{{items}}}",
            f"if any(model_config[key] != value for key, value in {variable}.items()):",
            f'    raise ValueError(f"{subject} needs {{{variable}}}.")',
        ]
    tests = " or ".join(f'{"not " * value}model_config["{key}"]' for key, value in needed.items())
    values = " and ".join(f"{key}={value}" for key, value in needed.items())
    return [f"if {tests}:", f'    raise ValueError("{subject} needs {values}.")'] if needed else []


def training_flag_method(imports: Spelling, flag: str) -> Method:
    batch = imports.spell("ray.rllib.policy.sample_batch.SampleBatch")
    body = [
        "# `forward` is handed a copy of the batch, which has lost this flag.",
        f"if isinstance(input_dict, {batch}):",
        f"    {flag} = input_dict.is_training",
        "else:  # Tracing leaves a plain dict, which holds actions only in training.",
        f'    {flag} = input_dict.get("is_training", "actions" in input_dict)',
        "return super().__call__(input_dict, state, seq_lens)",
    ]
    return method("__call__(self, input_dict, state=None, seq_lens=None)", body)


def variables_method(imports: Spelling, keras_model: str | None = None) -> Method:
    """Those of `keras_model` if it has them all, and else those of every attribute."""
    if not keras_model:
        found = f"return {imports.helper('distinct_variables')}(self, as_dict)"
        return method("variables(self, as_dict=False)", [found])
    named = '{f"{i}.{v.name}": v for i, v in enumerate(found)}'
    body = [
        "# RLlib's own search goes by name, and so can repeat or miss a variable.",
        f"found = {keras_model}.variables",
        f"return {named} if as_dict else found",
    ]
    return method("variables(self, as_dict=False)", body)
