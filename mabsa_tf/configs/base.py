"""The settings that all models share. Field names are stored in model directories, so they never change."""

import difflib
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from mabsa_tf.errors import MabsaError, describe_validation_errors

POLARITIES = ("negative", "neutral", "positive")
SCORE_LIMIT = 3.0  # a network's scores range from -SCORE_LIMIT to SCORE_LIMIT
MAX_CLASSES = 100


def _stringify_labels(labels: object) -> object:
    if not isinstance(labels, list | tuple):
        return labels
    if any(isinstance(label, bool) for label in labels):
        raise ValueError("YAML reads yes, no, true and false as booleans; put those names in quotes")
    return tuple(str(label).strip() for label in labels)


def _check_labels(labels: tuple[str, ...]) -> tuple[str, ...]:
    if "" in labels or len({label.casefold() for label in labels}) < len(labels):
        raise ValueError(f"class names must be distinct and not empty. Received: {list(labels)}")
    return labels


def _check_score_range(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise ValueError(f"expected [most negative, most positive] in increasing order. Received: {list(bounds)}")
    return bounds


Fraction = Annotated[float, Field(ge=0, lt=1)]
ClassNames = Annotated[
    tuple[str, ...],
    Field(min_length=2, max_length=MAX_CLASSES),
    BeforeValidator(_stringify_labels),
    AfterValidator(_check_labels),
]
ScoreRange = Annotated[tuple[float, float], AfterValidator(_check_score_range)]


class TrainingConfig(BaseModel):
    """The settings that do not affect the shapes of the weights, and so may change in fine-tuning."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    epochs: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    encoder_learning_rate: PositiveFloat
    optimizer: Annotated[Literal["adam", "adamw"], BeforeValidator(lambda name: str(name).lower())]
    l2: Annotated[float, Field(ge=0)]
    trained_layers: NonNegativeInt
    train_embeddings: bool = False
    min_epoch_steps: NonNegativeInt = 0
    warmup: Fraction = 0.1
    adam_beta2: Fraction = 0.999
    patience: PositiveInt = 3
    dropout: Fraction = 0.1
    encoder_dropout: Fraction = 0.1
    media_dropout: Fraction = 0.1
    teacher_weight: Annotated[float, Field(ge=0, le=1)] = 0.5
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    precision: Literal["auto", "float32", "mixed_bfloat16"] = "auto"
    xla: bool = False


class Config(TrainingConfig):
    """All settings of one model; docs/settings.md explains each.

    A subclass names its `task`, and the registered `modalities` and `output_heads` that its network may have.
    """

    task: ClassVar[str]
    modalities: ClassVar[tuple[str, ...]]
    output_heads: ClassVar[tuple[str, ...]]

    model: str
    text_encoder: str
    lowercase: bool = False
    max_pieces: Annotated[int, Field(ge=16)] = 128
    fusion: str | None = None
    fusion_options: dict[str, JsonValue] = {}
    labels: ClassNames | None = None
    label_codes: tuple[int, ...] | None = None

    @model_validator(mode="after")
    def _check_label_codes(self) -> Self:
        if self.label_codes and len(set(self.label_codes)) != len(self.class_names):
            raise ValueError(
                f"`label_codes` needs one distinct integer for each of {list(self.class_names)}. "
                f"Received: {list(self.label_codes)}"
            )
        return self

    @property
    def class_names(self) -> tuple[str, ...]:
        """The classes in the order of the logits."""
        return self.labels or POLARITIES

    @classmethod
    def from_settings(cls, settings: Mapping[str, object]) -> Self:
        """Validate `settings`. Raises MabsaError, which names the unknown key or the invalid value."""
        for key, value in settings.items():
            if key not in cls.model_fields:
                similar = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                known = ", ".join(sorted(cls.model_fields))
                advice = f"Did you mean '{similar[0]}'?" if similar else f"The settings are: {known}."
                raise MabsaError(f"Unknown setting '{key}'. {advice}")
            # pydantic would read true as 1.
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise MabsaError(f"`{key}` is not a boolean; null disables a component. Received: {value}.")
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise MabsaError(f"Invalid setting: {describe_validation_errors(error.errors())}.") from None

    def replace(self, **overrides: object) -> Self:
        """Return a validated copy with the settings in `overrides` changed."""
        return self.from_settings(self.model_dump() | overrides)
