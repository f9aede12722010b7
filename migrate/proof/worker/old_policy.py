"""Builds a legacy model through the old catalog, as the policies of its era did."""

import contextlib
from typing import Any, Dict, List, Optional

import numpy as np

from rnn_migrate.proof.worker import graph, kept_layers, op_order, probes, project, spaces, tracing
from rnn_migrate.proof.worker.records import Description, Json
from rnn_migrate.proof.worker.runner import overrides

REGISTERED_NAME = "model_under_proof"
WITHOUT_VALUE_BRANCH = ("PG", "DQN", "APEX", "ES", "ARS")


class OldPolicy(graph.GraphModel):
    def __init__(self, runtime: Any, loaded: project.Project, setup: Json) -> None:
        super().__init__(runtime.tf)
        self.runtime, self.project, self.setup = runtime, loaded, setup
        self.has_custom_loss = False
        self.value_branch = range(0)  # the indices of the variables that it created
        with self.session.graph.as_default(), self.session.as_default():
            runtime.select_release(setup)
            self.model_class = self.project.load_class()
            self._configure()
            if setup["wraps"] and setup["own_state"] and not self.config.get("state_shape"):
                self.config["state_shape"] = self._own_state_shape()
            np.random.seed(0)
            self.tf.set_random_seed(0)
            with self._watching(), self.tf.variable_scope("default_policy"):
                self._build()

    def describe(self) -> Description:
        ends = {
            "logits": [self.outputs["logits"]],
            "values": [t for name, t in self.outputs.items() if name == "values"],
            "state": [t for name, t in self.outputs.items() if name.startswith("state")],
            "loss": list(self.losses.values()) if self.has_custom_loss else [],
        }
        reach = {name: graph.ancestors(tensors) for name, tensors in ends.items()}
        variables = self.log.describe()
        for index, (described, variable) in enumerate(zip(variables, self.log.variables)):
            described["name"] = self.runtime.name_in_checkpoints(described)
            described["value_branch"] = index in self.value_branch
            described["of_policies"] = self._is_of_policies(variable)
            described["reached_by"] = [name for name in ends if variable.op in reach[name]]
        acting = reach["logits"] | reach["values"] | reach["state"]
        draws = [op for ops in reach.values() for op in ops if op.type in probes.PINNABLE_OPS]
        shapes = [op.outputs[0].shape for op in draws]
        fetches = [*self.outputs.values(), *self.losses.values(), *self.updates]
        return Description(
            variables,
            self.state_shapes(),
            unasked=[k for k in ("prev_actions", "prev_rewards") if self.inputs[k].op in acting],
            outputs=sorted(self.outputs),
            state_shape=self.config.get("state_shape"),
            custom_loss=self.has_custom_loss,
            pinned=bool(draws),
            flat_noise=any(shape.ndims == 1 and not shape.is_fully_defined() for shape in shapes),
            racing=op_order.racing_variables(fetches, self.log.variables),
        )

    def initial_state(self) -> List[Any]:
        modelv2 = hasattr(self.model, "forward")
        return list(self.model.get_initial_state() if modelv2 else self.model.state_init)

    def build_losses(self) -> None:
        tf, model = self.tf, self.model
        with self.session.graph.as_default(), self.session.as_default(), self._watching():
            loss = graph.stand_in_loss(tf, self.outputs["logits"])
            instance = getattr(model, "cur_instance", model)
            with tf.variable_scope("default_policy"):
                if overrides(instance, "custom_loss"):
                    self.has_custom_loss = True
                    loss = model.custom_loss(loss, graph.loss_inputs(tf, self.inputs, self.outputs))
                elif overrides(instance, "loss"):  # Until 0.6.3 RLlib added this to its own.
                    self.has_custom_loss = True
                    loss = loss + instance.loss()
                metrics = getattr(model, "metrics", None) or getattr(model, "custom_stats", dict)
                self.keep_losses(loss, metrics())

    def keeps_layers(self) -> bool:
        """Policies shared one graph, so its scopes and collections are further places."""
        if any(not v.name.startswith("default_policy/") for v in self.log.variables):
            return True
        own = self.session.graph
        keys = [key for key in own.get_all_collection_keys() if key != "sonnet"]  # its own index
        items = [item for key in keys for item in own.get_collection(key)]
        others = [item for item in items if not any(item is v for v in self.log.variables)]
        return kept_layers.keeps_layers(self.model_class, self.project, others)

    def shared_with_another_policy(self) -> List[int]:
        self.inputs = {}
        with self.session.graph.as_default(), self.tf.variable_scope("another_policy"):
            self._build()
        reached = graph.ancestors(self.outputs.values())
        return [index for index, v in enumerate(self.log.variables) if v.op in reached]

    def _is_of_policies(self, variable: Any) -> bool:
        is_outside = not variable.name.startswith("default_policy")
        return is_outside and not hasattr(self.model_class, "forward")

    def _watching(self) -> Any:
        stack = contextlib.ExitStack()
        stack.enter_context(self.tf.variable_creator_scope(self.log))
        stack.enter_context(tracing.tracing_lines())
        return stack

    def _configure(self) -> None:
        catalog, setup = self.runtime.catalog, self.setup
        config = dict(self.runtime.model_defaults(), **setup["config"])
        if config.get("custom_preprocessor") or config.get("custom_action_dist"):
            self.project.run_registrations()
        catalog.register_custom_model(REGISTERED_NAME, self.model_class)
        self.config = dict(config, custom_model=REGISTERED_NAME)
        known = {key: config[key] for key in self.runtime.model_defaults()}
        raw_space = spaces.to_gym(setup["observation"], self.runtime.spaces)
        preprocessor = catalog.get_preprocessor_for_space(raw_space, known)
        self.preprocess = preprocessor.transform
        self.observation_space = preprocessor.observation_space
        self.action_space = spaces.to_gym(setup["action"], self.runtime.spaces)
        self.width = int(catalog.get_action_dist(self.action_space, self.config)[1])

    def _input_dict(self) -> Dict[str, Any]:
        if not self.inputs:
            placeholder = self.runtime.catalog.get_action_placeholder
            self.make_inputs(self.observation_space, lambda: placeholder(self.action_space))
        keys = ("obs", "prev_actions", "prev_rewards", "is_training")
        return {key: self.inputs[key] for key in keys}

    def _bare_model(self, width: int, config: Dict[str, Any]) -> Any:
        return self.runtime.catalog.get_model(
            self._input_dict(), self.observation_space, self.action_space, width, config
        )

    def _own_state_shape(self) -> List[Any]:
        """Users had to declare this; a throwaway build tells what they must have written."""
        with self.tf.Graph().as_default(), tracing.tracing_lines():
            state = self._bare_model(self.width, self.config).state_init
        self.inputs = {}
        tracing.lines.clear()
        shapes = [np.shape(part) for part in state]
        return [int(shape[0]) if len(shape) == 1 else list(shape) for shape in shapes]

    def _build(self) -> None:
        if self.setup["wraps"] or hasattr(self.model_class, "forward"):
            self._build_wrapped()
        else:
            self._build_bare()
        # PPO's optimizer ran the whole collection, the second network's updates included.
        self.updates = self.tf.get_collection(self.tf.GraphKeys.UPDATE_OPS)
        self.updates += getattr(self.model, "update_ops", list)()

    def _build_wrapped(self) -> None:
        input_dict = self._input_dict()
        self.model = model = self.runtime.catalog.get_model_v2(
            self.observation_space, self.action_space, self.width, self.config, framework="tf"
        )
        state_in = self.make_state_inputs(model.get_initial_state())
        logits, state_out = model(input_dict, state_in, self.inputs["seq_lens"])
        instance = getattr(model, "cur_instance", model)
        ported = self.setup["port_value_function"] and self.config["vf_share_layers"]
        critic = instance if ported and overrides(instance, "value_function") else model
        self.keep_results(logits, self._values(critic.value_function), state_in, state_out)

    def _build_bare(self) -> None:
        self.model = model = self._bare_model(self.width, self.config)
        shared = self.config["vf_share_layers"]
        values = self._values(model.value_function if shared else self._second_network)
        self.inputs["seq_lens"] = model.seq_lens
        self.keep_results(model.outputs, values, model.state_in, model.state_out)

    def _second_network(self) -> Any:
        with self.tf.variable_scope("value_function"):
            critic = self._bare_model(1, dict(self.config, free_log_std=False, use_lstm=False))
        return self.tf.reshape(critic.outputs, [-1])

    def _values(self, build: Any) -> Optional[Any]:
        """Some algorithms never asked for values. They are compared if they can be built."""
        first = len(self.log.variables)
        try:
            return build()
        except Exception:
            is_modelv2 = hasattr(self.model_class, "forward")
            has_none = is_modelv2 and not overrides(self.model, "value_function")
            if has_none or self.setup["algorithm"] in WITHOUT_VALUE_BRANCH:
                return None
            raise
        finally:
            self.value_branch = range(first, len(self.log.variables))
