"""A ModelV2 of TensorFlow's, under "tf2" or "tf"."""

import collections
import contextlib
import gc
from typing import Any, Callable, Dict, List, Sequence

import numpy as np

from rnn_migrate.proof.worker import graph, kept_layers, measure
from rnn_migrate.proof.worker.catalog_model import CatalogModel
from rnn_migrate.proof.worker.project import Project
from rnn_migrate.proof.worker.records import Description, Json
from rnn_migrate.proof.worker.runner import Arrays, numbered, state_in
from rnn_migrate.proof.worker.trials import sample_inputs
from rnn_migrate.proof.worker.variables import VariableLog

# The columns that today's policies feed to `custom_loss` unless a view requirement asks for more.
# Others are either missing, or there as the graph is built and never fed.
_ALWAYS_FED = ("obs", "actions", "rewards", "terminateds", "action_dist_inputs")
LOSS_COLUMNS = {
    "PPO": (*_ALWAYS_FED, "action_logp", "advantages", "value_targets"),
    "IMPALA": (*_ALWAYS_FED, "action_logp"),
    "APPO": _ALWAYS_FED,
}
TRACED_STEPS = 100  # From this length on, tracing is faster than stepping in Python.


class Port(CatalogModel):
    """What the two frameworks share."""

    log: VariableLog

    def configure(self, project: Project, setup: Json) -> None:
        super().configure(project, setup)
        self.action_dtype, self.action_shape = self.catalog.get_action_shape(self.action_space)

    def describe(self) -> Description:
        listed = self.model.variables()
        for variable in listed:  # Made before the model was, as by another policy.
            self.log.add(variable, None, None)
        positions = {id(variable): index for index, variable in enumerate(listed)}
        trained = collections.Counter(map(id, self.model.trainable_variables()))
        variables = self.log.describe()
        for described, variable in zip(variables, self.log.variables):
            described["position"] = positions.get(id(variable))
            described["trainable"] = id(variable) in trained
        views = self.views()
        twice = [index for index, own in enumerate(self.log.variables) if trained[id(own)] > 1]
        unasked = sorted(self.columns_read - set(views))
        return Description(variables, self.state_shapes(), (), views, unasked, twice)

    def keeps_layers(self) -> bool:
        return kept_layers.keeps_layers(self.model_class, self.project)


class GraphPort(Port, graph.GraphModel):
    framework = "tf"

    def __init__(self, tf: Any, project: Project, setup: Json) -> None:
        graph.GraphModel.__init__(self, tf.compat.v1)
        tf = self.tf
        with self.session.graph.as_default(), self.session.as_default():
            tf.set_random_seed(0)
            self.configure(project, setup)
            self.make_inputs(
                self.flat_space, lambda: tf.placeholder(self.action_dtype, self.action_shape)
            )
            self.inputs["obs"] = tf.placeholder(self.observation_dtype, self.inputs["obs"].shape)
            with tf.variable_creator_scope(self.log), tf.variable_scope("default_policy"):
                self.model = self.construct()
                state = self.make_state_inputs(self.initial_state())
                self.inputs.update(numbered("state_in", state))
                outputs = self.call(self.inputs, self.inputs["is_training"])
            self.outputs = {key: tf.convert_to_tensor(value) for key, value in outputs.items()}
            self.updates = list(self.model.update_ops())

    def build_losses(self) -> None:
        tf = self.tf
        with self.session.graph.as_default(), self.session.as_default():
            loss = graph.stand_in_loss(tf, self.outputs["logits"])
            batch = graph.loss_inputs(tf, self.inputs, self.outputs)
            fed = {
                *LOSS_COLUMNS.get(self.setup["algorithm"], LOSS_COLUMNS["PPO"]),
                *self.columns_read,
            }
            fed |= {*self.model.view_requirements, *numbered("state_in", state_in(batch))}
            fed |= {"seq_lens"} if state_in(batch) else set()
            if not self.setup["is_original"]:
                batch = {key: column for key, column in batch.items() if key in fed}
            losses = tf.nest.flatten(self.model.custom_loss([loss], batch))
            # RLlib gives each optimizer one entry of the list, and PPO has one optimizer.
            self.keep_losses(losses[0], self.model.metrics())


class EagerPort(Port):
    framework = "tf2"

    def __init__(self, tf: Any, project: Project, setup: Json) -> None:
        self.tf, self.log = tf, VariableLog()
        tf.keras.backend.clear_session()
        tf.random.set_seed(0)
        self.configure(project, setup)
        with tf.variable_creator_scope(self.log):
            self.model = self.construct()
        # Layers of a subclassed model make their variables in the first call.
        inputs = sample_inputs(self, setup)
        with tf.variable_creator_scope(self.log), contextlib.suppress(Exception):
            self.forward(inputs)  # A failure is reported by the trial that meets it.

    def shared_with_another_policy(self) -> List[int]:
        with self.tf.compat.v1.variable_scope("another_policy"):
            own, self.model = self.model, self.construct()
            with contextlib.suppress(Exception):  # Layers may have no variables before a call.
                self.forward(sample_inputs(self, self.setup))
            theirs, self.model = {id(variable) for variable in self.model.variables()}, own
        return [index for index, own in enumerate(self.log.variables) if id(own) in theirs]

    def close(self) -> None:
        """Free a large model now, since Keras's cycles would keep it beside the next one."""
        size = sum(variable.shape.num_elements() for variable in self.log.variables)
        self.model, self.log = None, VariableLog()
        if size * 4 > graph.FEED_BYTES:
            self.tf.keras.backend.clear_session()
            gc.collect()

    def read(self, indices: Sequence[int]) -> List[Any]:
        return [self.log.variables[index].numpy() for index in indices]

    def write(self, indices: Sequence[int], value_of: Callable[[int], Any]) -> None:
        for index in indices:
            variable, value = self.log.variables[index], value_of(index)
            if value.nbytes <= graph.FEED_BYTES:
                variable.assign(value)
                continue
            # `variable[start:end]` would hold on to the buffer, and so force a copy of it.
            assign = self.tf.raw_ops.ResourceStridedSliceAssign
            for start, end in graph.slices_of(value):
                rows = value[start:end]
                assign(ref=variable.handle, begin=[start], end=[end], strides=[1], value=rows)

    def forward(self, inputs: Arrays, training: bool = False) -> Arrays:
        tensors = self._tensors(inputs)
        outputs = None
        if len(inputs["obs"]) >= TRACED_STEPS * len(inputs["seq_lens"]):
            # Traced, as RLlib does by default. What cannot be traced still runs eagerly.
            with contextlib.suppress(Exception):
                outputs = self.tf.function(self.call, autograph=False)(tensors, training)
        outputs = outputs or self.call(tensors, training)
        return {key: np.asarray(value) for key, value in outputs.items()}

    def gradients(self, inputs: Arrays, weights: Arrays) -> Dict[int, Any]:
        tf = self.tf
        with tf.GradientTape() as tape:
            outputs = self.call(self._tensors(inputs), True)
            terms = [tf.cast(outputs[name], tf.float32) * weights[name] for name in weights]
            total = tf.add_n([tf.reduce_sum(term) for term in terms])
        variables = {i: v for i, v in enumerate(self.log.variables) if v.trainable}
        found = tape.gradient(total, variables)
        return {i: tf.convert_to_tensor(g).numpy() for i, g in found.items() if g is not None}

    def constrained(self) -> Dict[int, Any]:
        return {index: np.asarray(value) for index, value in self.log.constrained().items()}

    def trace_layers(self, inputs: Arrays) -> List[Arrays]:
        """Each layer that has weights, in the order in which they run, with what it saw."""
        tf, steps = self.tf, []
        indices = {id(variable): index for index, variable in enumerate(self.log.variables)}
        layer_class = tf.keras.layers.Layer
        call = layer_class.__call__

        def traced(layer: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(layer, tf.keras.Model) or not layer.weights:
                return call(layer, *args, **kwargs)
            layer_class.__call__ = call  # A cell's steps are its layer's business.
            try:
                result = call(layer, *args, **kwargs)
            finally:
                layer_class.__call__ = traced
            first = {
                "input": tf.nest.flatten([args, kwargs])[0],
                "output": tf.nest.flatten(result)[0],
            }
            step = {key: measure.fingerprint(value) for key, value in first.items()}
            steps.append({**step, "name": layer.name, "variable": indices[id(layer.weights[0])]})
            return result

        layer_class.__call__ = traced
        try:
            self.forward(inputs)
        finally:
            layer_class.__call__ = call
        return steps

    def _tensors(self, inputs: Arrays) -> Arrays:
        tensors = {key: self.tf.constant(value) for key, value in inputs.items()}
        types = {"obs": self.observation_dtype, "prev_actions": self.action_dtype}
        return {**tensors, **{key: self.tf.cast(tensors[key], types[key]) for key in types}}
