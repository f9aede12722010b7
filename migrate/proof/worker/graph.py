"""Runs a model that was built into a TF1 graph: the legacy one, or a port under "tf"."""

from typing import Any, Callable, Dict, Iterable, List, Sequence, Set, Tuple

import numpy as np

from rnn_migrate.proof.worker import measure
from rnn_migrate.proof.worker.runner import Arrays, Runner, numbered
from rnn_migrate.proof.worker.variables import VariableLog

FEED_BYTES = 32 * 2**20  # of weights in one session call
MOST_TRACED_TENSORS = 4000


def slices_of(value: Any) -> Iterable[Tuple[int, int]]:
    """Spans of rows. TensorFlow copies whatever it is given, so a large value goes in parts."""
    rows = max(1, len(value) * FEED_BYTES // 8 // value.nbytes)
    return ((start, min(start + rows, len(value))) for start in range(0, len(value), rows))


def new_session(tf: Any) -> Any:
    config = tf.ConfigProto(
        device_count={"GPU": 0}, inter_op_parallelism_threads=1, intra_op_parallelism_threads=1
    )
    # Each graph runs only a few times, so optimising it would cost more than it saves.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return tf.Session(graph=tf.Graph(), config=config)


def ancestors(tensors: Iterable[Any], not_through: Sequence[str] = ()) -> Set[Any]:
    pending = [getattr(tensor, "op", tensor) for tensor in tensors]
    seen = set(pending)
    while pending:
        op = pending.pop()
        for parent in [tensor.op for tensor in _used_inputs(op)] + list(op.control_inputs):
            if parent not in seen and parent.type not in not_through:
                seen.add(parent)
                pending.append(parent)
    return seen


def _used_inputs(op: Any) -> List[Any]:
    """Today's batch norm takes the moving statistics while training too, but only to move them."""
    is_training = op.type.startswith("FusedBatchNorm") and op.get_attr("is_training")
    return list(op.inputs)[:3] if is_training else list(op.inputs)


def stand_in_loss(tf: Any, logits: Any) -> Any:
    """What `custom_loss` receives in place of the algorithm's loss."""
    return tf.reduce_mean(tf.square(tf.tanh(logits)))


def loss_inputs(tf: Any, inputs: Arrays, outputs: Arrays) -> Arrays:
    """A train batch with the columns of every era, each a different function of the inputs."""
    new_obs = tf.cast(inputs["obs"], tf.float32) * 0.5
    batch = dict(inputs, new_obs=new_obs, dones=inputs["prev_rewards"] > 1)
    batch["terminateds"] = batch["dones"]
    for number, key in enumerate(("rewards", "advantages", "value_targets", "vf_preds"), 1):
        batch[key] = tf.sin(inputs["prev_rewards"] * number)
    batch["action_logp"] = -tf.abs(inputs["prev_rewards"])
    batch["action_prob"] = tf.exp(batch["action_logp"])
    logits = tf.stop_gradient(tf.tanh(outputs["logits"]))
    return dict(batch, behaviour_logits=logits, action_dist_inputs=logits)


class GraphModel(Runner):
    """Subclasses build the graph and fill in the attributes."""

    def __init__(self, tf: Any) -> None:
        self.tf, self.session, self.log = tf, new_session(tf), VariableLog()
        self.inputs: Arrays = {}  # placeholders, with "is_training"
        self.outputs: Arrays = {}
        self.updates: List[Any] = []
        self.losses: Arrays = {}  # "custom_loss" and "metric: NAME"
        self._built: Arrays = {}

    def make_inputs(self, observation_space: Any, action_placeholder: Callable[[], Any]) -> None:
        tf = self.tf
        self.inputs = {
            "obs": tf.placeholder(tf.float32, [None] + list(observation_space.shape), "obs"),
            "prev_actions": action_placeholder(),
            "actions": action_placeholder(),
            "prev_rewards": tf.placeholder(tf.float32, [None], "prev_reward"),
            "is_training": tf.placeholder_with_default(False, (), "is_training"),
            "seq_lens": tf.placeholder(tf.int32, [None], "seq_lens"),
        }

    def make_state_inputs(self, initial_state: Sequence[Any]) -> List[Any]:
        arrays = [np.asarray(part) for part in initial_state]
        return [self.tf.placeholder(self.tf.float32, (None,) + part.shape) for part in arrays]

    def keep_results(self, logits: Any, values: Any, state_in: Any, state_out: Any) -> None:
        self.inputs.update(numbered("state_in", state_in))
        outputs = dict(numbered("state_out", state_out), logits=logits, values=values)
        self.outputs = {
            k: self.tf.convert_to_tensor(v) for k, v in outputs.items() if v is not None
        }

    def keep_losses(self, loss: Any, metrics: Any) -> None:
        self.losses = {"custom_loss": self.tf.convert_to_tensor(loss)}
        pending = list(metrics.items())
        for name, value in pending:
            if isinstance(value, dict):
                pending += [("{}/{}".format(name, key), part) for key, part in value.items()]
            else:
                self.losses["metric: {}".format(name)] = self.tf.convert_to_tensor(value)

    def initialize(self) -> None:
        with self.session.graph.as_default():
            self.session.run(self.tf.variables_initializer(self.log.variables))

    def read(self, indices: Sequence[int]) -> List[Any]:
        return list(self.session.run([self.log.variables[index] for index in indices]))

    def write(self, indices: Sequence[int], value_of: Callable[[int], Any]) -> None:
        assignments = self._once("assignments", self._assignments)
        ops, feed, size = [], {}, 0
        for index in indices:
            placeholder, op = assignments[index]
            value = value_of(index)
            if value.nbytes > FEED_BYTES:
                self._write_in_slices(index, value)
            else:
                ops.append(op)
                feed[placeholder], size = value, size + value.nbytes
            if ops and (size > FEED_BYTES or index == indices[-1]):
                self.session.run(ops, feed)
                ops, feed, size = [], {}, 0

    def _write_in_slices(self, index: int, value: Any) -> None:
        tf, variable = self.tf, self.log.variables[index]

        def build() -> Any:
            self.session.run(variable.initializer)
            span, rows = tf.placeholder(tf.int32, [2]), tf.placeholder(variable.dtype.base_dtype)
            return span, rows, variable[span[0] : span[1]].assign(rows).op

        span, rows, op = self._once("slices of {}".format(index), build)
        for start, end in slices_of(value):
            self.session.run(op, {span: [start, end], rows: value[start:end]})

    def forward(self, inputs: Arrays, training: bool = False) -> Arrays:
        if not training:
            return dict(self.session.run(self.outputs, self._feed(inputs, False)))
        fetches = [dict(self.outputs, **self.losses), self.updates]
        return dict(self.session.run(fetches, self._feed(inputs, True))[0])

    def gradients(self, inputs: Arrays, weights: Arrays) -> Dict[int, Any]:
        names = sorted(weights)
        holders, gradients = self._once(" ".join(names), lambda: self._gradients(names))
        feed = self._feed(inputs, True)
        feed.update(zip(holders, (weights[name] for name in names)))
        return dict(self.session.run(gradients, feed))

    def constrained(self) -> Dict[int, Any]:
        tensors = self._once("constraints", self.log.constrained)
        return dict(self.session.run(tensors)) if tensors else {}

    def close(self) -> None:
        self.session.close()

    def check_slices(self) -> None:
        ops = ancestors(self.outputs.values())
        needed = [_needed_size(self.tf, op) for op in ops if op.type == "StridedSlice"]
        if any(needed):
            raise ValueError("a slice needs a size of {}".format(max(needed)))

    def depends_on_inputs(self, output: str) -> bool:
        sources = ancestors([self.outputs[output]], not_through=("Shape", "ZerosLike"))
        return any(op.type == "Placeholder" for op in sources)

    def fingerprints(self, inputs: Arrays) -> Arrays:
        """Of every float tensor outside loops."""
        tensors = [
            tensor
            for op in sorted(ancestors(self.outputs.values()), key=lambda op: op.name)
            if op._control_flow_context is None and op.type not in ("Switch", "Const")
            if self.session.graph.is_fetchable(op) and not self._reads_only_weights(op)
            for tensor in op.outputs[:1]
            if tensor.dtype.is_floating
        ]
        values = self.session.run(tensors[:MOST_TRACED_TENSORS], self._feed(inputs, False))
        return {"tensors": np.array([measure.fingerprint(value) for value in values], np.float32)}

    @staticmethod
    def _reads_only_weights(op: Any) -> bool:
        return any("Var" in near.type for near in [op] + [t.op for t in op.inputs])

    def _feed(self, inputs: Arrays, training: bool) -> Dict[Any, Any]:
        given = dict(inputs, is_training=training)
        return {self.inputs[key]: given[key] for key in self.inputs if key in given}

    def _once(self, key: str, build: Callable[[], Any]) -> Any:
        if key not in self._built:
            with self.session.graph.as_default():
                self._built[key] = build()
        return self._built[key]

    def _assignments(self) -> List[Any]:
        holders = [self.tf.placeholder(v.dtype.base_dtype, v.shape) for v in self.log.variables]
        return [(h, self.tf.assign(v, h).op) for h, v in zip(holders, self.log.variables)]

    def _gradients(self, names: Sequence[str]) -> Any:
        tf, variables = self.tf, self.log.variables
        targets = [dict(self.outputs, **self.losses)[name] for name in names]
        holders = [tf.placeholder(tf.float32) for _ in names]
        total = sum(tf.reduce_sum(tf.cast(t, tf.float32) * h) for t, h in zip(targets, holders))
        indices = [i for i, v in enumerate(variables) if v.trainable and v.dtype.is_floating]
        found = tf.gradients(total, [variables[index] for index in indices]) if indices else []
        pairs = zip(indices, found)
        return holders, {i: tf.convert_to_tensor(g) for i, g in pairs if g is not None}


def _needed_size(tf: Any, op: Any) -> int:
    whole, part = op.inputs[0], op.outputs[0]
    if not whole.dtype.is_floating or not part.shape.ndims or 0 not in part.shape.as_list():
        return 0
    begin, end = (op.inputs[n].op for n in (1, 2))
    if begin.type != "Const" or end.type != "Const":
        return 0
    first, last = (np.abs(tf.make_ndarray(x.get_attr("value"))).max() for x in (begin, end))
    return int(last if last > first else first + 2)
