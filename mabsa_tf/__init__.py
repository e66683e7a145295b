"""A TensorFlow/Keras model zoo for multimodal sentiment."""

import os

import lazy_loader

from mabsa_tf.utils.keras_registration import register_keras_objects_on_import

# The names in __init__.pyi are imported on first use, since TensorFlow takes seconds to load and much needs none of it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_keras_objects_on_import()
# ONNX Runtime uploads usage events unless this is set before it is imported; its API disables only some of them.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
