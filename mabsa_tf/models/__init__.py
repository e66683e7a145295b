"""The models: functional Keras graphs with their losses, metrics and optimizer."""

from mabsa_tf.models.builder import FrozenSubmodel, ModelBuilder, Output
from mabsa_tf.models.bundle import ModelBundle, get_bundle
from mabsa_tf.models.chifn import build_chifn_features, build_chifn_outputs, build_post_heads
from mabsa_tf.models.lg_bert import build_lg_bert_features, build_lg_bert_outputs
from mabsa_tf.models.losses import ChainCrossEntropy, LabelledCrossEntropy
from mabsa_tf.models.metrics import make_metrics
from mabsa_tf.models.registry import build_bundle, build_chifn, build_lg_bert, build_model, register_model
from mabsa_tf.models.utterances import build_utterance_heads

__all__ = [
    "ChainCrossEntropy",
    "FrozenSubmodel",
    "LabelledCrossEntropy",
    "ModelBuilder",
    "ModelBundle",
    "Output",
    "build_bundle",
    "build_chifn",
    "build_chifn_features",
    "build_chifn_outputs",
    "build_lg_bert",
    "build_lg_bert_features",
    "build_lg_bert_outputs",
    "build_model",
    "build_post_heads",
    "build_utterance_heads",
    "get_bundle",
    "make_metrics",
    "register_model",
]
