"""Inputs beside the text: their record fields, decoding and tensors."""

from mabsa_tf.modalities.audio import AudioModality
from mabsa_tf.modalities.base import EncodedModality, Modality
from mabsa_tf.modalities.image import ImageModality
from mabsa_tf.modalities.media_files import UnreadableMediaError
from mabsa_tf.utils.registry import Registry

MODALITIES = Registry[type[Modality]]("modality", {cls.name: cls for cls in (ImageModality, AudioModality)})


def register_modality[ModalityType: type[Modality]](modality_class: ModalityType) -> ModalityType:
    """Register a Modality subclass under its `name`. This works as a class decorator."""
    MODALITIES[modality_class.name] = modality_class
    return modality_class


__all__ = [
    "MODALITIES",
    "AudioModality",
    "EncodedModality",
    "ImageModality",
    "Modality",
    "UnreadableMediaError",
    "register_modality",
]
