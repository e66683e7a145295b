"""Pretrained encoders, one module for each family."""

from mabsa_tf.backbones.base import Backbone, ImageBackbone, QuantizationTargets, TextBackbone, register_backbone
from mabsa_tf.backbones.bert import BertBackbone
from mabsa_tf.backbones.image_encoder import ImageEncoder
from mabsa_tf.backbones.keras_hub_image import DinoV2Backbone, KerasHubImageBackbone
from mabsa_tf.backbones.loading import Backbones, load_backbones
from mabsa_tf.backbones.tensorflow_hub_image import TensorFlowHubImageBackbone

__all__ = [
    "Backbone",
    "Backbones",
    "BertBackbone",
    "DinoV2Backbone",
    "ImageBackbone",
    "ImageEncoder",
    "KerasHubImageBackbone",
    "QuantizationTargets",
    "TensorFlowHubImageBackbone",
    "TextBackbone",
    "load_backbones",
    "register_backbone",
]
