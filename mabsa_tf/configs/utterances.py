"""The settings of LG-BERT and of its baselines."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from mabsa_tf.configs.base import Config, ScoreRange


class UtteranceConfig(Config):
    """With `labels` the model is a classifier; without, it predicts a score."""

    task: ClassVar[str] = "utterances"
    modalities: ClassVar[tuple[str, ...]] = ("audio",)
    output_heads: ClassVar[tuple[str, ...]] = ("regressor", "utterance_classifier")

    audio: Literal["features", "recordings"] | None = "features"
    audio_width: PositiveInt = 5
    audio_units: PositiveInt = 32
    fusion_units: PositiveInt = 32
    score_range: ScoreRange | None = None

    @model_validator(mode="after")
    def _check_label_set(self) -> Self:
        if self.labels and self.score_range:
            raise ValueError("`labels` declares classes and `score_range` declares scores; keep one")
        return self


class LgBertConfig(UtteranceConfig):
    model: str = "lg-bert"
    heads: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] | None = (16, 12, 8, 4)
    gate_channel: Literal["grafted", "literal"] | None = "grafted"
    text_attention: bool = True
    tensor_fusion: bool = True
    masked_attention: bool = False

    @model_validator(mode="after")
    def _check_fusion(self) -> Self:
        if self.masked_attention and self.fusion:
            raise ValueError("`masked_attention` and `fusion` both fuse text and audio; keep one")
        return self


class TfnConfig(UtteranceConfig):
    model: str = "tfn"
    text_units: PositiveInt = 128


class LmfConfig(UtteranceConfig):
    model: str = "lmf"
    text_units: PositiveInt = 128
    rank: PositiveInt = 4


class MultConfig(UtteranceConfig):
    model: str = "mult"
    blocks: PositiveInt = 2
    attention_heads: PositiveInt = 4

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.fusion_units % self.attention_heads:
            raise ValueError(
                f"`attention_heads` must divide `fusion_units` = {self.fusion_units}. Received: {self.attention_heads}"
            )
        return self
