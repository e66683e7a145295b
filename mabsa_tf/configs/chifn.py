"""The settings of CHIFN and of the other models for posts."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from mabsa_tf.configs.base import Config


class ChifnConfig(Config):
    task: ClassVar[str] = "posts"
    modalities: ClassVar[tuple[str, ...]] = ("image",)
    output_heads: ClassVar[tuple[str, ...]] = ("tagger", "crf", "post_classifier")

    model: str = "chifn"
    photos: bool = True
    image_encoder: str = "timm/vgg16.tv_in1k"
    image_size: Annotated[int, Field(ge=32)] = 224
    captions: bool = False
    word_layer: Literal["lstm", "dense"] | None = "lstm"
    parser: str | None = "en_core_web_sm"
    lstm_units: PositiveInt = 128
    attention_heads: PositiveInt = 8
    gcn_skip: bool = True
    photo_keys: Literal["regions", "last"] = "regions"
    photo_queries: Literal["own", "first"] = "own"
    image_attention: bool = True
    fusion_gate: Literal["sigmoid", "softmax"] | None = "sigmoid"
    boundary_guidance: Literal["log", "product"] | None = "log"
    tagger: Literal["flat", "factored", "crf"] = "flat"
    calibrate: bool = False
    predicts_aspects: bool = True
    predicts_polarity: bool = False

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.word_layer and 2 * self.lstm_units % self.attention_heads:
            raise ValueError(
                f"`attention_heads` must divide 2 * `lstm_units` = {2 * self.lstm_units}. "
                f"Received: {self.attention_heads}"
            )
        if self.parser and not self.word_layer:
            raise ValueError("the GCN requires a `word_layer`; set one, or set `parser` to null")
        if self.photo_keys == "last" and self.word_layer == "dense":
            raise ValueError("`photo_keys=last` works only with an LSTM. Received: word_layer=dense")
        if self.boundary_guidance and self.tagger != "flat":
            raise ValueError(f"`tagger={self.tagger}` requires `boundary_guidance` to be null")
        return self
