"""One typed config for each model, and the presets."""

from mabsa_tf.configs.base import POLARITIES, SCORE_LIMIT, Config, TrainingConfig
from mabsa_tf.configs.chifn import ChifnConfig
from mabsa_tf.configs.presets import get_preset, list_presets, make_config, read_config, register_config
from mabsa_tf.configs.utterances import LgBertConfig, LmfConfig, MultConfig, TfnConfig, UtteranceConfig

__all__ = [
    "POLARITIES",
    "SCORE_LIMIT",
    "ChifnConfig",
    "Config",
    "LgBertConfig",
    "LmfConfig",
    "MultConfig",
    "TfnConfig",
    "TrainingConfig",
    "UtteranceConfig",
    "get_preset",
    "list_presets",
    "make_config",
    "read_config",
    "register_config",
]
