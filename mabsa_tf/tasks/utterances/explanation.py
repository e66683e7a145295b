"""Attribution of an utterance's score or class to its words and its audio."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from mabsa_tf.data.rows import Values
from mabsa_tf.modalities.audio import AudioModality
from mabsa_tf.preprocessing.batching import Arrays
from mabsa_tf.preprocessing.tensor_names import PADDING_MASK
from mabsa_tf.preprocessing.tokenization import Window
from mabsa_tf.tasks.codec import Prediction
from mabsa_tf.tasks.explanation import Explanation, OcclusionRunner
from mabsa_tf.tasks.heads import TextClassifierHead
from mabsa_tf.tasks.utterances.heads import RegressorHead


@dataclass(frozen=True)
class WeightedWord:
    """`weight` is the score, or the predicted class's probability, with the word minus that with the word masked."""

    text: str
    start: int
    end: int
    weight: float


@dataclass
class UtteranceExplanation(Explanation):
    """The explanation of an utterance. `words` is empty if the model predicts neither a score nor a class."""

    template = "explained_utterance.html"

    words: list[WeightedWord] = field(default_factory=list)

    @property
    def score_without_sound(self) -> float | None:
        """The score without the audio, if audio was used."""
        result = self.without_modalities.get(AudioModality.name)
        return result.score if result else None

    @property
    def sound_share(self) -> float | None:
        """How far the audio moves the score, over that plus how far the text moves it from the scale's midpoint."""
        if self.score_without_sound is None or self.result.score is None or not self.score_range:
            return None
        audio_effect = abs(self.result.score - self.score_without_sound)
        text_effect = abs(self.score_without_sound - sum(self.score_range) / 2)
        return round(audio_effect / (audio_effect + text_effect), 4) if audio_effect else 0.0

    def _get_task_fields(self) -> Values:
        audio = {"sound_share": self.sound_share, "score_without_sound": self.score_without_sound}
        return {"words": list(map(asdict, self.words)), **audio}


def _mask_word(index: int, window: Window, tensors: Arrays) -> Arrays:
    """Masking a word's tokens leaves the positions of the other words, and their alignment to the audio, unchanged."""
    if not window.start <= index < window.end:
        return tensors
    edges, mask = [*window.word_starts, len(window.token_ids) - 1], tensors[PADDING_MASK].copy()
    mask[edges[index - window.start] : edges[index - window.start + 1]] = 0
    return tensors | {PADDING_MASK: mask}


def _select_explained_value(runner: OcclusionRunner) -> Callable[[Prediction], float] | None:
    """Get the function that gives a prediction's score, or its probability of the class that is explained."""
    head = next((one for one in runner.codec.heads if isinstance(one, RegressorHead | TextClassifierHead)), None)
    if head is None:
        return None
    if isinstance(head, RegressorHead):
        return lambda prediction: head.label_set.denormalize_score(float(prediction.outputs[head.key]))
    index = head.calibration.select_class(runner.prediction.outputs[head.key])
    return lambda prediction: float(head.calibration.get_probabilities(prediction.outputs[head.key])[index])


def explain_utterance(runner: OcclusionRunner) -> UtteranceExplanation:
    """Explain an utterance.

    Args:
        runner: The runner of its example.

    Returns:
        The explanation, with a weight for each word.
    """
    explanation, example = UtteranceExplanation(**vars(runner.explain_modalities())), runner.example
    if get_value := _select_explained_value(runner):
        windows = list(zip(example.windows, example.inputs, strict=True))
        variants = [[_mask_word(index, *pair) for pair in windows] for index in range(len(example.words))]
        for word, masked in zip(example.words, runner.predict_variants(variants), strict=True):
            weight = round(get_value(runner.prediction) - get_value(masked), 4)
            text = example.record.text[word.start : word.end]
            explanation.words.append(WeightedWord(text, word.start, word.end, weight))
    return explanation
