"""The audio input and the output head that all models for utterances share."""

import keras

from mabsa_tf import layers
from mabsa_tf.configs import UtteranceConfig
from mabsa_tf.layers.base import Tensor
from mabsa_tf.models.builder import ModelBuilder, Output
from mabsa_tf.models.losses import LabelledCrossEntropy
from mabsa_tf.preprocessing.tensor_names import AUDIO_FEATURES, AUDIO_MASK, CLASS_LOGITS, SCORE


def build_audio_inputs(config: UtteranceConfig, builder: ModelBuilder) -> tuple[Tensor, Tensor]:
    """Build the (batch, steps, features) audio frames, and their mask after modality dropout."""
    mask = layers.MediaDropout(config.media_dropout, name="audio_dropout")(builder.get_input(AUDIO_MASK))
    return builder.get_input(AUDIO_FEATURES, (None, config.audio_width), "float32"), mask


def build_utterance_heads(config: UtteranceConfig, features: Tensor) -> dict[str, Output]:
    """Build the classifier if `config.labels` is set, and otherwise the regressor.

    Args:
        config: The model's config.
        features: The features of each utterance, (batch, hidden_dim).

    Returns:
        The class logits, (batch, classes), or the score, (batch,), by its name.
    """
    features = keras.layers.Dropout(config.dropout, name="feature_dropout")(features)
    options = {"kernel_initializer": keras.initializers.RandomNormal(stddev=0.02), "dtype": "float32"}
    if config.labels:
        logits = keras.layers.Dense(len(config.labels), name="utterance_classifier", **options)(features)
        return {CLASS_LOGITS: Output(logits, LabelledCrossEntropy())}
    score = keras.layers.Dense(1, name="regressor", **options)(features)
    return {SCORE: Output(score[:, 0], keras.losses.MeanAbsoluteError(dtype="float32"))}
