"""Reusable Keras layers. They take masks as arguments, in which 1 marks a real position and 0 marks padding."""

from mabsa_tf.layers.attention import AttentionBlock
from mabsa_tf.layers.crf import ChainCrf
from mabsa_tf.layers.fusion import GatedFusion, LowRankFusion, MaskedMultimodalAttention, TensorFusion
from mabsa_tf.layers.gate_channel import GateChannel
from mabsa_tf.layers.graph import GraphEncoder
from mabsa_tf.layers.masking import AttachMask
from mabsa_tf.layers.media import AudioEncoder, MediaDropout, RegionEncoder, RegionProjection
from mabsa_tf.layers.pooling import LastStep, MaskedMean, WordPooling
from mabsa_tf.layers.recurrent import LSTM, BiLSTM
from mabsa_tf.layers.tagging import BoundaryModule, FactoredTagger, PredictionModule
from mabsa_tf.layers.transformer import EncoderBlock, TokenAndPositionEmbedding

__all__ = [
    "LSTM",
    "AttachMask",
    "AttentionBlock",
    "AudioEncoder",
    "BiLSTM",
    "BoundaryModule",
    "ChainCrf",
    "EncoderBlock",
    "FactoredTagger",
    "GateChannel",
    "GatedFusion",
    "GraphEncoder",
    "LastStep",
    "LowRankFusion",
    "MaskedMean",
    "MaskedMultimodalAttention",
    "MediaDropout",
    "PredictionModule",
    "RegionEncoder",
    "RegionProjection",
    "TensorFusion",
    "TokenAndPositionEmbedding",
    "WordPooling",
]
