"""Configs from presets, settings files and mappings."""

import functools
from collections.abc import Mapping
from pathlib import Path

import yaml

from mabsa_tf.configs.base import Config
from mabsa_tf.configs.chifn import ChifnConfig
from mabsa_tf.configs.utterances import LgBertConfig, LmfConfig, MultConfig, TfnConfig
from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.registry import Registry

CONFIG_CLASSES = Registry[type[Config]]("model")


def register_config(config_class: type[Config]) -> str:
    """Register `config_class` under the default of its `model` field, and return that name."""
    name: str = config_class.model_fields["model"].default
    CONFIG_CLASSES[name] = config_class
    return name


for _config_class in (ChifnConfig, LgBertConfig, TfnConfig, LmfConfig, MultConfig):
    register_config(_config_class)


def make_config(settings: Mapping[str, object]) -> Config:
    """Validate `settings`, which names either a `preset` to start from or a `model`."""
    settings = dict(settings)
    if "preset" in settings:
        return get_preset(str(settings.pop("preset")), **settings)
    if "model" not in settings:
        raise MabsaError(f"Settings need a 'preset' to start from, or a 'model': one of {', '.join(CONFIG_CLASSES)}.")
    return CONFIG_CLASSES[str(settings["model"])].from_settings(settings)


@functools.cache
def _load_presets() -> dict[str, dict[str, object]]:
    return yaml.safe_load(Path(__file__).parents[1].joinpath("presets.yaml").read_bytes())


def list_presets() -> dict[str, str]:
    """List the presets.

    Returns:
        Each preset's description, by its name.
    """
    return {name: str(preset["description"]) for name, preset in _load_presets().items()}


def get_preset(name: str, **overrides: object) -> Config:
    """Get the config of a preset.

    Args:
        name: A key of `list_presets()`.
        **overrides: Settings that replace the preset's.

    Returns:
        A validated, immutable config.
    """
    presets = _load_presets()
    if str(name) not in presets:
        raise MabsaError(f"Unknown preset '{name}'. The presets are: {', '.join(presets)}.")
    return make_config({key: value for key, value in presets[name].items() if key != "description"} | overrides)


def read_config(path: Path) -> Config:
    """Read a YAML or JSON settings file."""
    try:
        settings = yaml.safe_load(path.read_bytes())
        if not isinstance(settings, dict):
            raise MabsaError("expected lines of 'key: value'.")
        return make_config(settings)
    except (yaml.YAMLError, MabsaError) as error:
        raise MabsaError(f"{path}: {error}") from None
