"""Explanation by occlusion, which works with any engine, modality and output head."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import ClassVar

from mabsa_tf.data.rows import Values
from mabsa_tf.preprocessing.batching import Arrays, Engine
from mabsa_tf.reporting.pages import render, write_page
from mabsa_tf.tasks.codec import Codec, Prediction
from mabsa_tf.tasks.example import Example
from mabsa_tf.tasks.results import Result
from mabsa_tf.tasks.utterances.heads import RegressorHead

# The server runs this many windows as one slice, so its batches, and their rounding, are those of `Model.explain`.
OCCLUSION_BATCH_SIZE = 8


class OcclusionRunner:
    """Predicts an example and modified copies of it.

    Args:
        codec: The model's codec.
        engine: Runs the network.
        example: The encoded input, without an error.

    Attributes:
        prediction: The prediction for the unmodified example.
        occluded_predictions: For each modality that the example uses, the prediction without it.
    """

    def __init__(self, codec: Codec, engine: Engine, example: Example) -> None:
        self.codec, self.engine, self.example = codec, engine, example
        (self.prediction,) = self.predict_variants([example.inputs])
        self.occluded_predictions = {
            modality.name: self.predict_variants([self.replace_tensors(modality.get_absent_tensors())])[0]
            for modality in codec.modalities
            if modality.name in example.used_modalities
        }

    def replace_tensors(self, tensors: Arrays) -> list[Arrays]:
        """Get the example's windows with `tensors` instead of their own."""
        return [window | tensors for window in self.example.inputs]

    def predict_variants(self, variants: Sequence[list[Arrays]]) -> list[Prediction]:
        """Predict each variant of the example's windows. A window that variants share is run once."""
        distinct = {id(window): window for windows in variants for window in windows}
        batches = batched(distinct.values(), OCCLUSION_BATCH_SIZE, strict=False)
        outputs = dict(zip(distinct, (one for batch in batches for one in self.engine.run_windows(batch)), strict=True))
        ordered = (outputs[id(window)] for windows in variants for window in windows)
        return list(self.codec.merge_window_outputs([self.example] * len(variants), ordered))

    def explain_modalities(self) -> Explanation:
        """Get the part of an explanation that every model has."""
        occluded_results = {
            name: replace(
                self.codec.decode_prediction(prediction),
                warnings=[],
                used_modalities=tuple(other for other in self.example.used_modalities if other != name),
            )
            for name, prediction in self.occluded_predictions.items()
        }
        result = self.codec.decode_prediction(self.prediction)
        return Explanation(result, self.engine.name, occluded_results, get_score_range(self.codec))


def get_score_range(codec: Codec) -> tuple[float, float] | None:
    """Get the scale of a model's `score`.

    Args:
        codec: The model's codec.

    Returns:
        The lowest and the highest score, or None if the model has no built-in regression head.
    """
    return codec.label_set.bounds if any(isinstance(head, RegressorHead) for head in codec.heads) else None


@dataclass
class Explanation:
    """A result, and its attribution to the parts of the input. A notebook displays it as HTML.

    Attributes:
        result: The result for the complete input.
        engine: The name of the engine that computed it.
        without_modalities: For each modality that was used, the result without it.
        score_range: The scale of the result's `score`, if it has one.
    """

    template: ClassVar[str] = "explanation.html"

    result: Result
    engine: str
    without_modalities: dict[str, Result] = field(default_factory=dict)
    score_range: tuple[float, float] | None = None

    def _get_task_fields(self) -> Values:
        return {}

    def to_dict(self) -> Values:
        """Convert to values that are serializable as JSON."""
        occluded = {name: result.get_prediction() for name, result in self.without_modalities.items()}
        fields = {"result": self.result.to_dict(), **self._get_task_fields()}
        return fields | {"without_modalities": occluded, "engine": self.engine}

    def to_html(self) -> str:
        """Render a fragment that includes its styles and image, for use inside another page."""
        return render("fragment.html", body=self.template, explanation=self)

    _repr_html_ = to_html

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a self-contained HTML page.

        Args:
            path: The page's file.
            overwrite: Whether it may replace a file that is not an earlier output.
        """
        write_page(path, overwrite, self.template, "Explanation", explanation=self)
