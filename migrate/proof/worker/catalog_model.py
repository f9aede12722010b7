"""A ModelV2 of either framework, built through the installed Ray's catalog."""

import os
from typing import Any, Dict, Set

import numpy as np

from rnn_migrate.proof.worker import spaces
from rnn_migrate.proof.worker.project import Project
from rnn_migrate.proof.worker.records import Json
from rnn_migrate.proof.worker.runner import COLUMNS, Arrays, Runner, numbered, state_in


class CatalogModel(Runner):
    """Jobs outside the proof use the public attributes."""

    framework: str
    has_training_column = False

    def configure(self, project: Project, setup: Json) -> None:
        from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog, preprocessors
        from ray.rllib.models.modelv2 import ModelV2

        self.project, self.setup, self.model_class = project, setup, project.load_class()
        if not issubclass(self.model_class, ModelV2):
            raise TypeError(f"{project.target['name']} is not a ModelV2 class")
        # Since Ray 1.9 a model gets a copy of the batch that has lost the flag.
        self.has_training_column = setup["is_original"] and tuple(setup["ray"]) < (1, 9, 0)
        self.catalog = ModelCatalog
        self.columns_read: Set[str] = set()
        given = spaces.with_gym_spaces(setup["config"], preprocessors.gym.spaces)
        self.config = {**MODEL_DEFAULTS, **given, "custom_model": self.model_class}
        if setup["is_original"] and not os.environ.get("RNN_MIGRATE_FOREIGN_PYTHON"):
            # Today's catalog fails on any class that calls it, and finds the variables by itself.
            self.model_class.register_variables = lambda *_: None  # type: ignore[attr-defined]
        if self.config.get("custom_action_dist"):
            self.project.run_registrations()
        self.observation_space = spaces.to_gym(setup["observation"], preprocessors.gym.spaces)
        self.action_space = spaces.to_gym(setup["action"], preprocessors.gym.spaces)
        preprocessor = ModelCatalog.get_preprocessor_for_space(self.observation_space)
        self.preprocess = preprocessor.transform
        self.flat_space = preprocessor.observation_space
        # Ray 0.x fed floats. Since then a Box of bytes arrives as bytes, whose sums wrap around.
        dtype = self.flat_space.dtype
        self.observation_dtype = np.float32 if dtype == np.float64 else dtype
        distribution = ModelCatalog.get_action_dist(
            self.action_space, self.config, framework=self.framework
        )
        self.width = int(distribution[1])

    def construct(self) -> Any:
        np.random.seed(0)
        return self.catalog.get_model_v2(
            self.flat_space, self.action_space, self.width, self.config, framework=self.framework
        )

    def columns(self, inputs: Arrays) -> Arrays:
        return {key: inputs[key] for key in COLUMNS}

    def call(self, inputs: Arrays, training: Any) -> Arrays:
        """Call the model as PPO does."""
        from ray.rllib.policy.sample_batch import SampleBatch

        columns = self.columns(inputs)
        if self.has_training_column:
            batch: Any = dict(columns, is_training=training)
        else:
            batch = SampleBatch(columns, _is_training=training)
        logits, state = self.model(batch, state_in(inputs), inputs["seq_lens"])
        self.columns_read.update(set(COLUMNS) & getattr(batch, "accessed_keys", set()))
        outputs = {"logits": logits, **numbered("state_out", state)}
        try:
            return {**outputs, "values": self.model.value_function()}
        except NotImplementedError:
            return outputs

    def views(self) -> Dict[str, str]:
        """From where in an episode RLlib would take each input that the model asks for."""
        return {
            key: f"{view.data_col or key} at shift {np.squeeze(view.shift).tolist()}"
            for key, view in getattr(self.model, "view_requirements", {}).items()
            if key in COLUMNS or key.startswith("state_in_")
        }
