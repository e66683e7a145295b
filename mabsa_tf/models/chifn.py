"""CHIFN: aspect spans and their polarities from a post and its image."""

import keras
from keras import ops

from mabsa_tf import layers
from mabsa_tf.configs import ChifnConfig
from mabsa_tf.errors import MabsaError
from mabsa_tf.layers.base import Tensor, gelu
from mabsa_tf.models.builder import ModelBuilder, Output
from mabsa_tf.models.losses import ChainCrossEntropy, LabelledCrossEntropy
from mabsa_tf.preprocessing.tags import get_tag_boundaries
from mabsa_tf.preprocessing.tensor_names import (
    ADJACENCY,
    BOUNDARY_LOGITS,
    CHAIN_LOGITS,
    CLASS_LOGITS,
    HAS_IMAGE,
    TAG_LOGITS,
    WORD_MASK,
    WORD_STARTS,
)


def _build_text_features(config: ChifnConfig, builder: ModelBuilder, word_mask: Tensor) -> Tensor:
    """Build T^F of eq. 1-6."""
    text = layers.WordPooling(name="words")(builder.encode_text(), builder.get_input(WORD_STARTS), word_mask)
    text = keras.layers.Dropout(config.dropout, name="word_dropout")(text)
    if config.word_layer == "lstm":
        text = layers.BiLSTM(config.lstm_units, name="text_lstm")(text, word_mask)
    elif config.word_layer == "dense":
        text = keras.layers.Dense(2 * config.lstm_units, gelu, name="text_dense")(text)
    if not config.parser:
        return text
    graph = layers.GraphEncoder((config.lstm_units, 2 * config.lstm_units), config.gcn_skip, name="graph")
    return graph(text, builder.get_input(ADJACENCY, (None, None), "uint8"), word_mask)


def _attend_to_image(config: ChifnConfig, builder: ModelBuilder, text: Tensor) -> Tensor:
    """Build H_{T_I} of eq. 7-13."""
    regions = keras.layers.Dropout(config.dropout, name="region_dropout")(builder.encode_image())
    if config.word_layer == "dense":
        regions = layers.RegionProjection(2 * config.lstm_units, name="region_projection")(regions)
    else:
        regions = layers.RegionEncoder(config.lstm_units, config.photo_keys == "last", name="region_lstm")(regions)
    region_mask = ops.repeat(ops.expand_dims(builder.get_input(HAS_IMAGE, ()), 1), regions.shape[1], axis=1)
    region_mask = layers.MediaDropout(config.media_dropout, name="image_dropout")(region_mask)
    attention = layers.AttentionBlock(config.attention_heads, config.dropout, name="textual_attention")
    attended = attention(text, regions, region_mask)
    return attended[:, :1] + ops.zeros_like(attended) if config.photo_queries == "first" else attended


def build_chifn_features(config: ChifnConfig, builder: ModelBuilder) -> Tensor:
    """Build CHIFN up to its fused features (eq. 1-19).

    Args:
        config: The model's config.
        builder: The builder that `register_model` passes to the build function.

    Returns:
        The features of each word, (batch, words, hidden_dim). Their mask is `builder.get_input(WORD_MASK)`.
    """
    hidden_dim = builder.backbones.text.hidden_dim
    if not config.word_layer and hidden_dim % config.attention_heads:
        raise MabsaError(
            f"`attention_heads` must divide the text encoder's hidden size {hidden_dim}. "
            f"Received: {config.attention_heads}."
        )
    word_mask = builder.get_input(WORD_MASK)
    text = _build_text_features(config, builder, word_mask)
    fused = _attend_to_image(config, builder, text) if config.photos else text
    if config.image_attention:
        attention = layers.AttentionBlock(config.attention_heads, config.dropout, name="image_attention")
        fused = attention(fused, text, word_mask)
    if config.fusion:
        fused = builder.apply_custom_fusion(fused, text)
    elif config.fusion_gate:
        fused = layers.GatedFusion(config.fusion_gate, name="fusion")(fused, text)
    if config.word_layer or fused is not text:  # otherwise the previous layer is already a dropout
        fused = keras.layers.Dropout(config.dropout, name="fused_dropout")(fused)
    return fused


def _build_tagger(config: ChifnConfig, features: Tensor, word_mask: Tensor) -> dict[str, Output]:
    """Build eq. 20-29, or a simpler tagger."""
    num_classes = len(config.class_names)
    if config.boundary_guidance:
        boundaries, guidance = layers.BoundaryModule(num_classes, name="boundary")(features)
        tags = layers.PredictionModule(config.boundary_guidance, num_classes, name="prediction")(features, guidance)
        return {
            BOUNDARY_LOGITS: Output(boundaries, LabelledCrossEntropy(), word_mask),
            TAG_LOGITS: Output(tags, LabelledCrossEntropy(), word_mask),
        }
    if config.tagger == "factored":
        tags = layers.FactoredTagger(num_classes, name="tagger")(features)
    else:
        tags = keras.layers.Dense(len(get_tag_boundaries(num_classes)), name="tagger")(features)
    if config.tagger == "crf":
        return {CHAIN_LOGITS: Output(layers.ChainCrf(name="crf")(tags, word_mask), ChainCrossEntropy(), word_mask)}
    return {TAG_LOGITS: Output(tags, LabelledCrossEntropy(), word_mask)}


def build_post_heads(config: ChifnConfig, builder: ModelBuilder, features: Tensor) -> dict[str, Output]:
    """Build the tagger and the whole-post classifier, as far as `config` enables them.

    Args:
        config: The model's config.
        builder: The builder that `register_model` passes to the build function.
        features: The features of each word, (batch, words, hidden_dim).

    Returns:
        Each output by name.
    """
    word_mask = builder.get_input(WORD_MASK)
    outputs = _build_tagger(config, features, word_mask) if config.predicts_aspects else {}
    if config.predicts_polarity:
        pooled = layers.MaskedMean(name="post_pooling")(features, word_mask)
        logits = keras.layers.Dense(len(config.class_names), name="post_classifier")(pooled)
        outputs[CLASS_LOGITS] = Output(logits, LabelledCrossEntropy())
    return outputs


def build_chifn_outputs(config: ChifnConfig, builder: ModelBuilder) -> dict[str, Output]:
    """Build CHIFN: `build_post_heads` on `build_chifn_features`."""
    return build_post_heads(config, builder, build_chifn_features(config, builder))
