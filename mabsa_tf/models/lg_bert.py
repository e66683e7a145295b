"""LG-BERT: a sentiment score or class from an utterance's text and audio."""

import keras

from mabsa_tf import layers
from mabsa_tf.configs import LgBertConfig
from mabsa_tf.layers.base import Tensor
from mabsa_tf.models.builder import ModelBuilder, Output
from mabsa_tf.models.utterances import build_audio_inputs, build_utterance_heads
from mabsa_tf.preprocessing.tensor_names import PADDING_MASK


def _build_text_vector(config: LgBertConfig, builder: ModelBuilder, states: Tensor) -> Tensor:
    if not config.text_attention:
        return states[:, 0]
    attention = layers.AttentionBlock(builder.backbones.text.num_heads, config.dropout, False, name="text_attention")
    # Only [CLS] is used afterwards, so it is the only query.
    return attention(states[:, :1], states, builder.get_input(PADDING_MASK))[:, 0]


def _build_audio_vector(config: LgBertConfig, builder: ModelBuilder) -> Tensor:
    frames, mask = build_audio_inputs(config, builder)
    states = layers.AudioEncoder(config.audio_units, name="audio_lstm")(frames, mask)
    states = layers.AttentionBlock(1, config.dropout, False, name="audio_attention")(states, states, mask)
    return layers.LastStep(name="last_step")(states, mask)


def build_lg_bert_features(config: LgBertConfig, builder: ModelBuilder) -> Tensor:
    """Build LG-BERT up to its fused features.

    Args:
        config: The model's config.
        builder: The builder that `register_model` passes to the build function.

    Returns:
        The features of each utterance, (batch, hidden_dim).
    """
    states = builder.encode_text(config.heads, config.gate_channel)
    if config.audio and config.masked_attention:
        frames, mask = build_audio_inputs(config, builder)
        fusion = layers.MaskedMultimodalAttention(config.fusion_units, name="fusion")
        return fusion(states, frames, builder.get_input(PADDING_MASK), mask)
    text = _build_text_vector(config, builder, states)
    if not config.audio:
        return text
    audio = _build_audio_vector(config, builder)
    if config.fusion:
        return builder.apply_custom_fusion(text, audio)
    if config.tensor_fusion:
        return layers.TensorFusion(config.fusion_units, name="fusion")(text, audio)
    return keras.layers.Concatenate(name="concatenation")([text, audio])


def build_lg_bert_outputs(config: LgBertConfig, builder: ModelBuilder) -> dict[str, Output]:
    """Build LG-BERT: `build_utterance_heads` on `build_lg_bert_features`."""
    return build_utterance_heads(config, build_lg_bert_features(config, builder))
