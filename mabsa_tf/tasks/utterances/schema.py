"""An utterance, with its score or class."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from mabsa_tf.data.labels import Label, LabelSet, parse_label
from mabsa_tf.modalities.audio import AudioFields


class Utterance(AudioFields):
    label_aliases = {"label": ("score", "sentiment")}
    label_fields = ("label",)
    fingerprint_fields = (
        *("id", "text", "group", "position"),
        *("audio", "audio_features", "audio_start", "audio_end", "word_times", "label"),
    )
    allows_scores = True

    position: Annotated[int | str, Field(union_mode="left_to_right")] | None = None
    label: Annotated[Label, BeforeValidator(parse_label)] | None = None

    def get_labels(self) -> list[Label]:
        return [] if self.label is None else [self.label]

    def resolve_labels(self, label_set: LabelSet) -> Self:
        resolve = label_set.resolve_class if label_set.names else label_set.resolve_score
        return self if self.label is None else self.model_copy(update={"label": resolve(self.label)})
