"""Gives an RLModule's network its spaces and inputs in the form that it was written for."""

import functools
import inspect
import math
from collections import OrderedDict

import numpy as np
import torch
import tree
from gymnasium import spaces
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.models.catalog import Catalog
from ray.rllib.core.rl_module.apis import SelfSupervisedLossAPI
from ray.rllib.models import ModelCatalog
from ray.rllib.policy.view_requirement import ViewRequirement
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


def build_layers(module, **defaults):
    """Calls its `setup_layers`, with `custom_model_config` as keywords if it takes them all."""
    obs_space, num_outputs = prepare_module(module, **defaults)
    arguments = obs_space, module.action_space, num_outputs, module.model_config, "default_model"
    options = module.model_config["custom_model_config"]
    parameters = inspect.signature(module.setup_layers).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    module.setup_layers(*arguments, **(options if takes_any or {*options} <= {*parameters} else {}))


def row_inputs(module, batch):
    """`input_dict, state, seq_lens`, with a row for each step of each sequence."""
    state, seq_lens = _state_and_lengths(batch)
    inputs = _rows(module, batch, ("prev_actions", "prev_rewards"))
    return _restored(module, inputs, module.observation_space), state, seq_lens


def nested_inputs(module, batch):
    """As `row_inputs`, but it spares joining the parts of an observation into `obs_flat`."""
    obs = batch[Columns.OBS]
    if torch.is_tensor(obs) or not _preprocesses(module):
        return row_inputs(module, batch)
    state, seq_lens = _state_and_lengths(batch)
    inputs = {
        key: batch[key] for key in (Columns.OBS, "prev_actions", "prev_rewards") if key in batch
    }
    if state:
        inputs = {key: _steps_as_rows(column) for key, column in inputs.items()}
    return {**inputs, "obs": _parts(inputs["obs"], module.observation_space)}, state, seq_lens


def _parts(obs, space):
    if not isinstance(space, (spaces.Dict, spaces.Tuple)):
        return _preprocess(obs, space).float()
    parts = OrderedDict((key, _parts(obs[key], child)) for key, child in _children(space))
    return parts if isinstance(space, spaces.Dict) else list(parts.values())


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


def unrestored_inputs(module, batch):
    """As `row_inputs`, but observations stay flat: `nn.Module` as first base left them so."""
    state, seq_lens = _state_and_lengths(batch)
    return _rows(module, batch, ("prev_actions", "prev_rewards")), state, seq_lens


def call_model(module, input_dict, state=None, seq_lens=None):
    """Runs its `forward_rows` on preprocessed observations, as calling the model used to."""
    keys = [key for key in input_dict if key.startswith("state_in_")]
    state = state or [input_dict[f"state_in_{index}"] for index in range(len(keys))]
    seq_lens = input_dict.get("seq_lens") if seq_lens is None else seq_lens
    inputs = _restored(module, input_dict, module.obs_space)
    outputs, new_state = module.forward_rows(inputs, state, seq_lens)
    _keep_output(module, outputs)
    return outputs, new_state or state


def _keep_output(module, logits):
    if "_last_output" in vars(module):
        module._last_output = logits.flatten(0, -2)


@functools.cache
def as_layer(module_class):
    """The class as another model's layer, which is built and called as it used to be."""

    class Layer(module_class):
        def __init__(self, *args, **kwargs):
            torch.nn.Module.__init__(self)
            self.model_config = {}
            self.setup_layers(*args, **kwargs)

        def get_initial_state(self):
            return state_list(super().get_initial_state())

        __call__, forward = call_model, module_class.forward_rows

    return Layer


class WithCustomDistribution:
    """Lets a module keep the `custom_action_dist` of its config, which stays registered."""

    def custom_distribution(self):
        old, size = ModelCatalog.get_action_dist(
            self.action_space, self.model_config, None, "torch"
        )
        members = {"build": staticmethod(lambda rows: old(rows, self)), "size": size}
        return type("CustomDistribution", (DistributionOfRows,), members)


class DistributionOfRows:
    """Gives one of the old stack's distributions the new stack's methods, and a time axis."""

    def __init__(self, logits, explores=True):
        self.logits, self.explores, self.shape = logits, explores, logits.shape[:-1]
        self.rows = self.build(logits.flatten(0, -2))

    @classmethod
    def from_logits(cls, logits):
        return cls(logits)

    @classmethod
    def required_input_dim(cls, space):
        return np.prod(cls.size)

    def to_deterministic(self):
        return type(self)(self.logits, explores=False)

    def sample(self):
        actions = self.rows.sample() if self.explores else self.rows.deterministic_sample()
        return tree.map_structure(lambda part: part.unflatten(0, self.shape), actions)

    def logp(self, actions):
        parts = [part.flatten(0, len(self.shape) - 1) for part in tree.flatten(actions)]
        if not torch.is_tensor(actions):
            parts = [torch.cat([part.reshape(len(part), -1).float() for part in parts], 1)]
        return self.rows.logp(*parts).reshape(self.shape)

    def entropy(self):
        return self.rows.entropy().reshape(self.shape)

    def kl(self, other):
        return self.rows.kl(other.rows).reshape(self.shape)


class CustomLossLearner:
    """Goes before a Learner class, whose loss then passes through each module's `custom_loss`."""

    adds_custom_loss = True

    def compute_loss_for_module(self, *, module_id, batch, **kwargs):
        loss = super().compute_loss_for_module(module_id=module_id, batch=batch, **kwargs)
        return _add_custom_loss(self, self.module[module_id].unwrapped(), module_id, batch, loss)


def _add_custom_loss(learner, module, module_id, batch, loss):
    if not hasattr(module, "custom_loss"):
        return loss
    keys = ["prev_actions", "prev_rewards", "actions", "rewards", "terminateds"]
    keys += ["action_logp", "action_dist_inputs", "advantages", "value_targets"]
    inputs = _rows(module, module.loss_steps(batch), keys)
    inputs["dones"] = inputs["terminateds"]
    state, _ = _state_and_lengths(batch)
    if state:
        inputs["seq_lens"] = batch[Columns.LOSS_MASK].sum(1)
        inputs.update({f"state_in_{index}": part for index, part in enumerate(state)})
    (loss,) = tree.flatten(module.custom_loss([loss], inputs))
    metrics = module.metrics() if hasattr(module, "metrics") else {}
    learner.metrics.log_dict(metrics, key=(module_id, "model"), window=1)
    return loss


class WithCustomLoss(SelfSupervisedLossAPI):
    """Keeps `custom_loss` from being left out in silence by a learner of another class."""

    def compute_self_supervised_loss(self, *, learner, module_id, batch, **kwargs):
        loss = learner.compute_loss_for_module(module_id=module_id, batch=batch, **kwargs)
        is_added = getattr(learner, "adds_custom_loss", False)
        return loss if is_added else _add_custom_loss(learner, self, module_id, batch, loss)

    def loss_steps(self, batch):
        return batch


class WithTrimmedCustomLoss(WithCustomLoss):
    def loss_steps(self, batch):
        return trimmed(batch)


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


def sequence_inputs(module, batch):
    """`inputs, state, seq_lens`, with flat observations as [B, T, size], or time-major."""
    state, seq_lens = _state_and_lengths(batch)
    obs = _rows(module, batch, ())[Columns.OBS]
    return _in_time(module, _flat(obs) if _preprocesses(module) else obs, seq_lens), state, seq_lens


def _in_time(module, rows, seq_lens):
    steps = rows.float().reshape(len(seq_lens), -1, *rows.shape[1:])
    return steps.transpose(0, 1) if module.model_config.get("_time_major") else steps


def forward_in_time(module, input_dict, state, seq_lens):
    """Runs its `forward_rnn` on rows."""
    inputs = _in_time(module, input_dict["obs_flat"], seq_lens)
    logits, state = module.forward_rnn(inputs, state, seq_lens)
    return logits.reshape(-1, module.num_outputs), state


def trimmed(batch):
    """Without the steps past its longest sequence, which RLlib now pads every batch with."""
    if Columns.SEQ_LENS not in batch:
        return batch
    longest = int(batch[Columns.SEQ_LENS].max())

    def cut(part):
        return part[:, :longest] if torch.is_tensor(part) and part.dim() > 1 else part

    whole = Columns.STATE_IN, Columns.NEXT_STATE_IN, Columns.INFOS
    return {**batch, **{k: tree.map_structure(cut, batch[k]) for k in batch if k not in whole}}


def acting_values(module, batch):
    """The values as the agent sees them: no dropout, and no update of batch norm."""
    was_training = module.training
    try:
        return module.eval()._forward(batch)[Columns.EMBEDDINGS]
    finally:
        module.train(was_training)


class ForwardOnRows:
    """Gives a module `_forward` and `compute_values`, around its `forward_rows`."""

    def _forward(self, batch, **kwargs):
        logits, state = self.forward_rows(*self.inputs_of(batch))
        return row_outputs(self, batch, logits, state)

    def inputs_of(self, batch):
        return row_inputs(self, batch)

    def forward_rows(self, input_dict, state, seq_lens):
        return forward_in_time(self, input_dict, state, seq_lens)

    def compute_values(self, batch, embeddings=None):
        return acting_values(self, batch) if embeddings is None else embeddings


class ForwardOnTrimmedRows(ForwardOnRows):
    def inputs_of(self, batch):
        return row_inputs(self, trimmed(batch))


def state_dict_of(parts):
    return {str(index): part for index, part in enumerate(parts)}


def state_list(state):
    return list(state.values()) if isinstance(state, dict) else state


def flatten(obs, framework="torch"):
    return obs.flatten(1)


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


class Preprocess(ConnectorV2):
    """One-hots and flattens each observation, and lets the module keep the environment's space."""

    def __call__(self, *, batch, episodes, **kwargs):
        for episode in self.single_agent_episode_iterator(episodes):
            space = episode.observation_space
            row = _preprocess(_one_row(episode.get_observations(-1), space), space)
            episode.set_observations(at_indices=-1, new_data=row[0].numpy())
        return batch


class JoinParts(ConnectorV2):
    """For the learner: flattens Dict and Tuple observations once, and not in each training step."""

    def __call__(self, *, rl_module, batch, episodes, **kwargs):
        for episode in self.single_agent_episode_iterator(episodes, False):
            module = _module_of(rl_module, episode)
            rows = episode.get_observations(slice(0, len(episode)))
            if isinstance(rows, (dict, tuple)) and _preprocesses(module):
                rows = _preprocess(convert_to_torch_tensor(rows), module.observation_space).numpy()
            self.add_n_batch_items(batch, Columns.OBS, rows, len(episode), episode)
        return batch


def _module_of(rl_module, episode):
    if hasattr(rl_module, "keys"):
        rl_module = rl_module[episode.module_id or DEFAULT_MODULE_ID]
    return rl_module.unwrapped()


class AddViews(ConnectorV2):
    """Adds the last action and reward, and what the module's `view_requirements` ask for.

    Before the start of an episode, actions and rewards are zero and observations are its first.
    """

    def __init__(self, *args, for_learner=False, **kwargs):
        super().__init__(*args, for_learner=for_learner, **kwargs)
        self.for_learner = for_learner
        self.usual = {
            f"prev_{key}": ViewRequirement(key, shift=-1) for key in ("actions", "rewards")
        }

    def __call__(self, *, rl_module, batch, episodes, **kwargs):
        for episode in self.single_agent_episode_iterator(episodes, not self.for_learner):
            views = self.usual | getattr(_module_of(rl_module, episode), "view_requirements", {})
            for key, view in views.items():
                use = "training" if self.for_learner else "compute_actions"
                if key == Columns.OBS or not getattr(view, f"used_for_{use}"):
                    continue
                for time in range(len(episode)) if self.for_learner else [len(episode)]:
                    steps = [self.step(episode, view.data_col, time + n) for n in view.shift_arr]
                    item = steps[0] if isinstance(view.shift, int) else space_utils.batch(steps)
                    self.add_batch_item(batch, key, item, episode)
        return batch

    def step(self, episode, column, time):
        first = -episode.t_started
        if max(time, first) < -episode.observations.lookback:
            raise ValueError(f"Set episode_lookback_horizon to {-time} or more.")
        if time > len(episode) - (column != Columns.OBS):
            raise ValueError("A view requirement asks for a step that has not happened yet.")
        at = {"indices": int(max(time, first)), "neg_index_as_lookback": True}
        if column == Columns.OBS:
            return episode.get_observations(**at)
        if column == Columns.REWARDS:
            return np.float32(0 if time < first else episode.get_rewards(**at))
        action = episode.action_space.sample() if time < first else episode.get_actions(**at)
        if isinstance(episode.action_space, (spaces.Dict, spaces.Tuple)):
            action = space_utils.flatten_to_single_ndarray(action)
        return np.zeros_like(action) if time < first else np.asarray(action)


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


def build_lazy_layers(module):
    """Runs it once, as the old stack did. A learner needs all of the weights from the start."""
    seen, action = module.observation_space.sample(), module.action_space.sample()
    state = convert_to_numpy(state_list(module.get_initial_state()))
    _act_once(module.eval(), seen, state, action, 0.0)
    module.train()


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


def _is_scaled(space):
    """RLlib took any array of 128 numbers for an Atari's memory."""
    return space.shape == (128,)


def _preprocessed_shape(space):
    is_array = isinstance(space, (spaces.Box, spaces.MultiBinary))
    return space.shape if is_array else (int(spaces.flatdim(space)),)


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


def _preprocesses(module):
    return not module.model_config.get("_disable_preprocessor_api")
