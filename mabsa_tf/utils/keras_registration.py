"""Registration of the package's Keras classes by name, without importing Keras or the classes."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Every class that is decorated with `register_serializable`. A test keeps the list complete.
SERIALIZABLE_CLASSES = (
    "AttachMask",
    "Attention",
    "AttentionBlock",
    "AudioEncoder",
    "BiLSTM",
    "BoundaryModule",
    "ChainCrf",
    "ChainCrossEntropy",
    "ClassificationMetric",
    "EncoderBlock",
    "FactoredTagger",
    "FineTuningAdam",
    "GateChannel",
    "GatedFusion",
    "GraphEncoder",
    "HubModule",
    "ImageEncoder",
    "JointF1",
    "LSTM",
    "LabelledCrossEntropy",
    "LastStep",
    "LowRankFusion",
    "MaskedMean",
    "MaskedMultimodalAttention",
    "MediaDropout",
    "PhotoEncoder",
    "PieceEmbedding",
    "PredictionModule",
    "RegionEncoder",
    "RegionProjection",
    "ScoreMetric",
    "TensorFusion",
    "TokenAndPositionEmbedding",
    "WarmupDecay",
    "WordPooling",
)


class _LazyClass:
    """A registry entry that imports the real class, which replaces it, when Keras first deserializes one."""

    def __init__(self, name: str, registry: dict[str, Any]) -> None:
        self._name, self._registry = name, registry

    def from_config(self, config: dict[str, Any]) -> object:
        import_module("mabsa_tf.models")
        return self._registry[self._name].from_config(config)


def _register_lazy_classes(keras: ModuleType) -> None:
    # Importing the classes here would be circular whenever one of their modules is what imports Keras.
    registry = keras.saving.get_custom_objects()
    for name in SERIALIZABLE_CLASSES:
        registry.setdefault(f"mabsa_tf>{name}", _LazyClass(f"mabsa_tf>{name}", registry))


class _KerasImportHook:
    """A meta path finder that defers to the others, and registers the classes once `keras` has been executed."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "keras":
            return None
        later_finders = (one for one in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(one, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later_finders)), None)
        if spec is None or spec.loader is None:
            return spec
        exec_module = spec.loader.exec_module

        def exec_and_register(module: ModuleType) -> None:
            exec_module(module)
            if module.__name__ == "keras":  # a loader may serve several modules
                _register_lazy_classes(module)

        spec.loader.exec_module = exec_and_register  # type: ignore[method-assign]
        return spec


def register_keras_objects_on_import() -> None:
    """Make `keras.saving.load_model` find the package's classes, whenever Keras is imported."""
    if hasattr(sys.modules.get("keras"), "saving"):
        _register_lazy_classes(sys.modules["keras"])
    elif not any(isinstance(finder, _KerasImportHook) for finder in sys.meta_path):
        sys.meta_path.insert(0, _KerasImportHook())
