"""Attribution of a post's predictions to the regions of its image."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PIL import Image

from mabsa_tf.data.rows import Values
from mabsa_tf.modalities.image import ImageModality, occlude_patches
from mabsa_tf.modalities.image_decoding import load_thumbnail
from mabsa_tf.preprocessing.tensor_names import PIXELS
from mabsa_tf.tasks.explanation import Explanation, OcclusionRunner
from mabsa_tf.tasks.heads import ClassHead, TextClassifierHead
from mabsa_tf.tasks.posts.heads import TaggerHead, get_span_probabilities
from mabsa_tf.tasks.results import Result

_GRID_SIZE, _THUMBNAIL_SIZE = 4, 448

# What is classified: its name, its head, and the function from that head's merged outputs to its distribution.
type _Subject = tuple[str, ClassHead, Callable[[np.ndarray], np.ndarray]]


@dataclass(frozen=True)
class ImageAttribution:
    """The effect of the image on the class of one aspect, or of the whole post.

    Attributes:
        class_field: "polarity" or "label", as in the result.
        relevance: The total variation distance between the class probabilities with and without the image.
        regions: The same for occluding each cell of a grid, row by row from the top left.
    """

    subject: str
    class_field: str
    class_name: str
    confidence: float
    class_without_image: str
    confidence_without_image: float
    relevance: float
    regions: list[list[float]]

    def to_dict(self) -> Values:
        return {
            "subject": self.subject,
            self.class_field: self.class_name,
            "confidence": self.confidence,
            f"{self.class_field}_without_photo": self.class_without_image,
            "confidence_without_photo": self.confidence_without_image,
            "relevance": self.relevance,
            "regions": self.regions,
        }


@dataclass
class PostExplanation(Explanation):
    """The explanation of a post. `looks` has an attribution for each aspect, and for the whole post."""

    template = "explained_post.html"

    looks: list[ImageAttribution] = field(default_factory=list)
    thumbnail: np.ndarray | None = field(default=None, repr=False, compare=False)

    @property
    def without_photo(self) -> Result | None:
        """The result without the image, if one was used."""
        return self.without_modalities.get(ImageModality.name)

    @property
    def relevance(self) -> float | None:
        """The text-image relevance, from 0 to 1: the mean over `looks`."""
        return round(float(np.mean([one.relevance for one in self.looks])), 4) if self.looks else None

    def _get_task_fields(self) -> Values:
        return {
            "relevance": self.relevance,
            "looks": [attribution.to_dict() for attribution in self.looks],
            "without_photo": self.without_photo and self.without_photo.get_prediction(),
        }

    def encode_thumbnail(self) -> str:
        """Encode the image as a data URL. It is made from pixels, so it has none of the file's metadata."""
        assert self.thumbnail is not None
        file = io.BytesIO()
        Image.fromarray(self.thumbnail).save(file, "JPEG", quality=85)
        return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _find_subjects(runner: OcclusionRunner, result: Result) -> Iterator[_Subject]:
    for head in runner.codec.heads:
        if isinstance(head, TaggerHead):
            for one in result.aspects or ():
                yield one.text, head, partial(get_span_probabilities, runner.example, start=one.start, end=one.end)
        elif isinstance(head, TextClassifierHead):
            yield "The whole post", head, np.asarray


def explain_post(runner: OcclusionRunner) -> PostExplanation:
    """Explain a post.

    Args:
        runner: The runner of its example.

    Returns:
        The explanation, with a heat map for each classification if an image was used.
    """
    explanation = PostExplanation(**vars(runner.explain_modalities()))
    if (without_image := runner.occluded_predictions.get(ImageModality.name)) is None:
        return explanation
    explanation.thumbnail = load_thumbnail(runner.example.record.image, _THUMBNAIL_SIZE)
    subjects = list(_find_subjects(runner, explanation.result))
    images = occlude_patches(runner.example.inputs[0][PIXELS], _GRID_SIZE) if subjects else ()
    occluded = runner.predict_variants([runner.replace_tensors({PIXELS: pixels}) for pixels in images])
    for subject, head, get_distribution in subjects:
        distributions = [
            get_distribution(one.outputs[head.key]) for one in (runner.prediction, without_image, *occluded)
        ]
        probabilities = head.calibration.get_probabilities(np.array(distributions, float))
        distances = (np.abs(probabilities[1:] - probabilities[0]).sum(axis=1) / 2).round(4)
        before, after = map(head.classify, distributions[:2])
        class_field = head.label_set.class_field
        classes = (before[class_field], before["confidence"], after[class_field], after["confidence"])
        regions = distances[1:].reshape(_GRID_SIZE, _GRID_SIZE).tolist()
        explanation.looks.append(ImageAttribution(subject, class_field, *classes, float(distances[0]), regions))
    return explanation
