"""Gives an RLModule's network its spaces and inputs in the form that it was written for."""

import math
from collections import OrderedDict

import numpy as np
import torch
import tree
from gymnasium import spaces
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.models.catalog import Catalog
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.spaces import space_utils
from ray.rllib.utils.torch_utils import convert_to_torch_tensor


def prepare_module(module, **defaults):
    """Completes its config and picks its action distribution. Returns `obs_space, num_outputs`."""
    defaults = {"max_seq_len": 20, "custom_model_config": {}, **defaults}
    module.model_config = {**defaults, **(module.model_config or {})}
    actions, space = module.action_space, module.observation_space
    if module.model_config.get("custom_action_dist"):
        module.action_dist_cls = module.custom_distribution()
    else:
        module.action_dist_cls = Catalog._get_dist_cls_from_action_space(actions, framework="torch")
    shape = _preprocessed_shape(space)
    if _preprocesses(module) and (shape != space.shape or _is_scaled(space)):
        space = spaces.Box(-1.0, 1.0, shape)
        space.original_space = module.observation_space
    elif _preprocesses(module) and shape == (210, 160, 3):
        raise ValueError("RLlib no longer resizes Atari screens: wrap the environment.")
    return space, int(module.action_dist_cls.required_input_dim(actions))


def _is_scaled(space):
    """RLlib took any array of 128 numbers for an Atari's memory."""
    return space.shape == (128,)


def _preprocessed_shape(space):
    is_array = isinstance(space, (spaces.Box, spaces.MultiBinary))
    return space.shape if is_array else (int(spaces.flatdim(space)),)


def _preprocesses(module):
    return not module.model_config.get("_disable_preprocessor_api")


def _in_time(module, rows, seq_lens):
    steps = rows.float().reshape(len(seq_lens), -1, *rows.shape[1:])
    return steps.transpose(0, 1) if module.model_config.get("_time_major") else steps


def forward_in_time(module, input_dict, state, seq_lens):
    """Runs its `forward_rnn` on rows."""
    inputs = _in_time(module, input_dict["obs_flat"], seq_lens)
    logits, state = module.forward_rnn(inputs, state, seq_lens)
    return logits.reshape(-1, module.num_outputs), state


def row_inputs(module, batch):
    """`input_dict, state, seq_lens`, with a row for each step of each sequence."""
    state, seq_lens = _state_and_lengths(batch)
    inputs = _rows(module, batch, ("prev_actions", "prev_rewards"))
    return _restored(module, inputs, module.observation_space), state, seq_lens


def _steps_as_rows(column):
    if torch.is_tensor(column):
        return column.flatten(0, 1)
    return tree.map_structure(_steps_as_rows, column)


def _rows(module, batch, keys):
    """Those columns, the module's views and the observations, which are preprocessed."""
    views = vars(module).get("view_requirements", {})
    rows = {key: batch[key] for key in (Columns.OBS, *keys, *views) if key in batch}
    if batch.get(Columns.STATE_IN):
        rows = {key: _steps_as_rows(column) for key, column in rows.items()}
    if not _preprocesses(module) or module.model_config.get("preprocessed_by_connector"):
        return rows
    space = module.observation_space
    for key in (key for key in rows if key in views and views[key].data_col == Columns.OBS):
        if isinstance(views[key].shift, int):
            rows[key] = _preprocess(rows[key], space)
        else:
            steps = _preprocess(_steps_as_rows(rows[key]), space)
            rows[key] = steps.unflatten(0, (-1, len(views[key].shift_arr)))
    return {**rows, Columns.OBS: _preprocess(rows[Columns.OBS], space)}


def _restored(module, inputs, space):
    obs = inputs[Columns.OBS]
    if not _preprocesses(module) or not torch.is_tensor(obs):
        return {**inputs, "obs_flat": obs}
    return {**inputs, "obs": restore_original_dimensions(obs, space), "obs_flat": _flat(obs)}


def _flat(obs):
    return obs.flatten(1) if obs.dim() > 2 else obs


def restore_original_dimensions(obs, obs_space, tensorlib=None):
    """Splits a flattened Dict or Tuple observation into its parts."""
    space = getattr(obs_space, "original_space", obs_space)
    layout = None if isinstance(obs, (dict, list, tuple)) else _layout(space)
    if not layout:
        return obs
    parts = OrderedDict()
    for key, child, columns, shape in layout:
        part = obs[..., columns]
        part = part if len(shape) == 1 else part.reshape((*obs.shape[:-1], *shape))
        parts[key] = restore_original_dimensions(part, child) if child is not None else part
    return parts if isinstance(space, spaces.Dict) else list(parts.values())


def _layout(space):
    """Each part's key, space if it has parts itself, columns and shape. The space keeps it."""
    if "flat_layout" not in vars(space):
        layout, start, nested = [], 0, (spaces.Dict, spaces.Tuple)
        for key, child in _children(space) if isinstance(space, nested) else ():
            shape = _preprocessed_shape(child)
            columns = slice(start, start := start + math.prod(shape))
            layout.append((key, child if isinstance(child, nested) else None, columns, shape))
        space.flat_layout = layout
    return space.flat_layout


def _preprocess(obs, space):
    """Rows of one-hot or flattened observations. Those that are so already pass through."""
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        if isinstance(obs, torch.Tensor):
            return obs
        parts = [_preprocess(obs[key], child) for key, child in _children(space)]
        return torch.cat([part.reshape(len(part), -1).float() for part in parts], 1)
    shape = _preprocessed_shape(space)
    if isinstance(space, (spaces.Discrete, spaces.MultiDiscrete)) and obs.shape[1:] != shape:
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
        columns = obs.reshape(len(obs), -1).long().unbind(1)
        return torch.cat(list(map(torch.nn.functional.one_hot, columns, sizes)), 1).float()
    if _is_scaled(space):
        return (obs.float() - 128) / 128
    return obs if obs.shape[1:] == shape else obs.reshape(-1, *shape)


def _children(space):
    if isinstance(space, spaces.Dict) and list(space) != sorted(space):
        raise ValueError(f"RLlib laid observations out by sorted keys. Sort those of {space}")
    return space.items() if isinstance(space, spaces.Dict) else enumerate(space)


def _state_and_lengths(batch):
    state = batch.get(Columns.STATE_IN)
    if not state:
        return [], None
    parts = [state[str(index)] for index in range(len(state))]
    if Columns.SEQ_LENS in batch:
        return parts, torch.as_tensor(batch[Columns.SEQ_LENS], device=parts[0].device)
    sequences, steps = _batch_shape(batch)
    return parts, torch.full([sequences], steps, device=parts[0].device)


def _batch_shape(batch):
    obs = batch[Columns.OBS]
    return (obs if torch.is_tensor(obs) else tree.flatten(obs)[0]).shape[:2]


def _keep_output(module, logits):
    if "_last_output" in vars(module):
        module._last_output = logits.flatten(0, -2)


def row_outputs(module, batch, logits, state):
    """What RLlib wants of `_forward`. The values travel as the embeddings."""
    _keep_output(module, logits)
    values = module.value_function()
    if not batch.get(Columns.STATE_IN):
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: values.flatten()}
    sequences, steps = _batch_shape(batch)
    values = values.reshape(sequences, -1)
    if logits.shape[:-1] != values.shape:
        logits = logits.reshape(*values.shape, -1)
    if missing := steps - values.shape[1]:
        values = torch.nn.functional.pad(values, (0, missing))
        logits = torch.nn.functional.pad(logits, (0, 0, 0, missing))
    state = state_dict_of(state) or batch[Columns.STATE_IN]
    return {
        Columns.ACTION_DIST_INPUTS: logits,
        Columns.EMBEDDINGS: values,
        Columns.STATE_OUT: state,
    }


def state_dict_of(parts):
    return {str(index): part for index, part in enumerate(parts)}


def acting_values(module, batch):
    """The values as the agent sees them: no dropout, and no update of batch norm."""
    was_training = module.training
    try:
        return module.eval()._forward(batch)[Columns.EMBEDDINGS]
    finally:
        module.train(was_training)


def initial_state(algorithm, policy_id=DEFAULT_MODULE_ID):
    state = convert_to_numpy(algorithm.get_module(policy_id).get_initial_state())
    return [state[str(index)] for index in range(len(state))]


def compute_action(
    algorithm,
    observation,
    state=None,
    prev_action=None,
    prev_reward=None,
    policy_id=DEFAULT_MODULE_ID,
    explore=None,
    clip_action=None,
):
    """The action for the environment. With a state, `action, state, {}`, as it used to be."""
    module, config = algorithm.get_module(policy_id), algorithm.config
    outputs = _act_once(module, observation, state, prev_action, prev_reward)
    logits = outputs[Columns.ACTION_DIST_INPUTS].reshape(1, -1)
    choices = module.get_inference_action_dist_cls().from_logits(logits)
    explores = config.explore if explore is None else explore
    actions = (choices if explores else choices.to_deterministic()).sample()
    action = tree.map_structure(lambda part: part[0], convert_to_numpy(actions))
    space = space_utils.get_base_struct_from_space(module.action_space)
    if config.normalize_actions:
        action = space_utils.unsquash_action(action, space)
    elif config.clip_actions if clip_action is None else clip_action:
        action = space_utils.clip_action(action, space)
    if not state:
        return action
    after = convert_to_numpy(outputs[Columns.STATE_OUT])
    return action, [after[str(index)][0] for index in range(len(after))], {}


def _act_once(module, observation, state, prev_action, prev_reward):
    step = {"prev_actions": prev_action, "prev_rewards": prev_reward}
    batch = {key: _one_row(value) for key, value in step.items() if value is not None}
    batch[Columns.OBS] = _one_row(observation, module.observation_space)
    if module.model_config.get("preprocessed_by_connector"):
        batch[Columns.OBS] = _preprocess(batch[Columns.OBS], module.observation_space)
    if state:
        batch = tree.map_structure(lambda row: row[:, None], batch)
        batch[Columns.STATE_IN] = state_dict_of(map(_one_row, state))
    device = next(module.parameters()).device
    return module.forward_inference(tree.map_structure(lambda part: part.to(device), batch))


def _one_row(value, space=None):
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        return {key: _one_row(value[key], child) for key, child in _children(space)}
    is_nested = space is None and isinstance(value, (dict, list, tuple))
    array = space_utils.flatten_to_single_ndarray(value) if is_nested else np.asarray(value)
    return convert_to_torch_tensor(array[None])
