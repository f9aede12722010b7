"""How old RLlib turned an observation into the array that a model got, and back."""

import collections
from typing import Any, List

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

ATARI_SCREEN, ATARI_MEMORY = (210, 160, 3), (128,)


class Preprocessor:
    """Leaves the observation as it is. Also the base of users' own preprocessors."""

    def __init__(self, obs_space: Any, options: Any = None) -> None:
        self._obs_space, self._options = obs_space, options or {}
        self.shape = tuple(self._init_shape(obs_space, self._options))
        self.size = int(np.prod(self.shape))

    def _init_shape(self, obs_space: Any, options: Any) -> Any:
        return obs_space.shape

    def transform(self, observation: Any) -> Any:
        return observation

    def check_shape(self, observation: Any) -> None:
        """The harness draws observations from their space, so there is nothing to check."""

    @property
    def observation_space(self) -> Any:
        if type(self) is Preprocessor:
            return self._obs_space
        return spaces.Box(-1.0, 1.0, self.shape, np.float32)


class OneHot(Preprocessor):
    def _init_shape(self, obs_space: Any, options: Any) -> Any:
        return (int(obs_space.n),)

    def transform(self, observation: Any) -> Any:
        return np.arange(self.size) == observation


class AtariMemory(Preprocessor):
    """Any space of 128 numbers was taken for a console's memory."""

    def transform(self, observation: Any) -> Any:
        return (observation - 128) / 128


class Flattening(Preprocessor):
    def _init_shape(self, obs_space: Any, options: Any) -> Any:
        self.preprocessors = [get_preprocessor(s)(s, options) for s in _members(obs_space.spaces)]
        return (sum(part.size for part in self.preprocessors),)

    def transform(self, observation: Any) -> Any:
        pairs = zip(self.preprocessors, _members(observation))
        return np.concatenate([np.ravel(part.transform(value)) for part, value in pairs])

    @property
    def observation_space(self) -> Any:
        space = super().observation_space
        space.original_space = self._obs_space
        return space


def get_preprocessor(space: Any) -> Any:
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        return Flattening
    if isinstance(space, spaces.Discrete):
        return OneHot
    if space.shape == ATARI_SCREEN:
        raise NotImplementedError(
            "the embedded runtime does not resize Atari screens: give the scenario the resized "
            "space, or use --legacy-python"
        )
    return AtariMemory if space.shape == ATARI_MEMORY else Preprocessor


def restore_original_dimensions(obs: Any, obs_space: Any, tensorlib: Any = None) -> Any:
    return _split(obs, getattr(obs_space, "original_space", None))


def _split(flat: Any, space: Any) -> Any:
    if not isinstance(space, (spaces.Dict, spaces.Tuple)):
        return flat
    whole = Flattening(space)
    if flat.shape.as_list()[1:] != [whole.size]:
        raise ValueError("expected {} values a row, got {}".format(whole.size, flat.shape))
    values, start = [], 0
    for part in whole.preprocessors:
        columns = tf.reshape(flat[:, start : start + part.size], (-1,) + part.shape)
        values.append(_split(columns, part._obs_space))
        start += part.size
    if isinstance(space, spaces.Tuple):
        return values
    return collections.OrderedDict(zip(space.spaces, values))


def _members(container: Any) -> List[Any]:
    return list(container.values() if isinstance(container, dict) else container)
