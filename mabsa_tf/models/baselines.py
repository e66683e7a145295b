"""TFN, LMF and MulT for text and audio: the baselines of LG-BERT's paper.

They take the text encoder's states where the originals take GloVe vectors, and have no video branch.
"""

from collections.abc import Callable

import keras

from mabsa_tf import layers
from mabsa_tf.configs import LmfConfig, MultConfig, TfnConfig
from mabsa_tf.layers.base import Tensor
from mabsa_tf.models.builder import ModelBuilder, Output
from mabsa_tf.models.utterances import build_audio_inputs, build_utterance_heads
from mabsa_tf.preprocessing.tensor_names import PADDING_MASK


def _build_fused_vector(config: TfnConfig | LmfConfig, builder: ModelBuilder, fuse: Callable[..., Tensor]) -> Tensor:
    """Fuse an LSTM's last state for the text with three dense layers on the mean audio frame."""
    states = layers.LSTM(config.text_units, name="text_lstm")(builder.encode_text())
    text = layers.LastStep(name="last_token")(states, builder.get_input(PADDING_MASK))
    text = keras.layers.Dropout(config.dropout, name="text_dropout")(text)
    if not config.audio:
        return text
    audio = layers.MaskedMean(name="mean_frame")(*build_audio_inputs(config, builder))
    for index in range(3):
        audio = keras.layers.Dense(config.audio_units, "relu", name=f"audio_dense_{index}")(audio)
    return (builder.apply_custom_fusion if config.fusion else fuse)(text, audio)


def build_tfn_outputs(config: TfnConfig, builder: ModelBuilder) -> dict[str, Output]:
    """Build the Tensor Fusion Network (Zadeh et al., 2017)."""

    def fuse_vectors(text: Tensor, audio: Tensor) -> Tensor:
        # Unlike LG-BERT, it keeps only the features of the outer product.
        return layers.TensorFusion(config.fusion_units, name="fusion")(text, audio)[:, -config.fusion_units :]

    fused = _build_fused_vector(config, builder, fuse_vectors)
    return build_utterance_heads(config, keras.layers.Dense(config.fusion_units, "relu", name="inference")(fused))


def build_lmf_outputs(config: LmfConfig, builder: ModelBuilder) -> dict[str, Output]:
    """Build Low-rank Multimodal Fusion (Liu et al., 2018)."""
    fusion = layers.LowRankFusion(config.fusion_units, config.rank, name="fusion")
    return build_utterance_heads(config, _build_fused_vector(config, builder, fusion))


def build_mult_outputs(config: MultConfig, builder: ModelBuilder) -> dict[str, Output]:
    """Build the Multimodal Transformer (Tsai et al., 2019), with layer normalization after each sublayer."""
    from keras_nlp.layers import SinePositionEncoding  # takes seconds to import

    def embed_sequence(name: str, steps: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        steps = keras.layers.Dense(config.fusion_units, name=f"{name}_projection")(steps)
        return steps + SinePositionEncoding(name=f"{name}_positions")(steps), mask

    def make_block(name: str) -> keras.Layer:
        return layers.AttentionBlock(config.attention_heads, config.dropout, name=name)

    def encode_sequence(name: str, states: Tensor, mask: Tensor, other: tuple[Tensor, Tensor] | None) -> Tensor:
        if other:
            for index in range(config.blocks):
                states = make_block(f"{name}_crossmodal_{index}")(states, *other)
        for index in range(config.blocks):
            states = make_block(f"{name}_attention_{index}")(states, states, mask)
        return layers.LastStep(name=f"{name}_last")(states, mask)

    text = embed_sequence("text", builder.encode_text(), builder.get_input(PADDING_MASK))
    audio = embed_sequence("audio", *build_audio_inputs(config, builder)) if config.audio else None
    features = encode_sequence("text", *text, audio)
    if audio:
        vectors = [features, encode_sequence("audio", *audio, text)]
        if config.fusion:
            features = builder.apply_custom_fusion(*vectors)
        else:
            features = keras.layers.Concatenate(name="concatenation")(vectors)
    hidden = keras.layers.Dense(features.shape[-1], "relu", name="inference")(features)
    return build_utterance_heads(config, features + keras.layers.Dense(features.shape[-1], name="residual")(hidden))
