"""The modalities, output heads, record class and label set that a config names."""

from collections.abc import Sequence
from dataclasses import replace

from mabsa_tf.configs import POLARITIES, Config
from mabsa_tf.data.datasets import infer_label_set
from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.records import Record, compose_record_class
from mabsa_tf.data.rows import ReadOptions
from mabsa_tf.errors import MabsaError
from mabsa_tf.modalities import MODALITIES, Modality
from mabsa_tf.tasks.heads import OUTPUT_HEADS, OutputHead


def make_modalities(config: Config) -> list[Modality]:
    return [MODALITIES[name](config) for name in config.modalities]


def make_output_heads(config: Config) -> list[OutputHead]:
    return [OUTPUT_HEADS[name](config) for name in config.output_heads]


def extend_record_class(base: type[Record], config: Config) -> type[Record]:
    """Add the fields of the config's modalities and output heads to a task's record class."""
    heads = (OUTPUT_HEADS[name].fields for name in config.output_heads)
    return compose_record_class(base, *(MODALITIES[name].fields for name in config.modalities), *heads)


def get_model_label_set(config: Config, record_class: type[Record]) -> LabelSet:
    """Get the label set of a model that exists, whose classes can no longer come from the data."""
    label_set = LabelSet.from_config(config)
    return label_set if record_class.allows_scores else replace(label_set, names=label_set.class_names)


def apply_label_set(config: Config, label_set: LabelSet, record_class: type[Record]) -> Config:
    """Store `label_set` in `config`."""
    is_default = label_set.names == POLARITIES and not record_class.allows_scores
    score_range = {"score_range": label_set.score_range} if label_set.score_range else {}
    return config.replace(labels=None if is_default else label_set.names, label_codes=label_set.codes, **score_range)


def resolve_data_label_set(model: LabelSet, options: ReadOptions, records: Sequence[Record]) -> LabelSet:
    """Get the label set by which `records` are read for a model with the label set `model`."""
    declared = LabelSet.from_options(options)
    if not declared.is_declared and model.is_declared:
        return model
    label_set = infer_label_set(declared, records)
    if model.names and not (label_set.names and set(label_set.names) <= set(model.names)):
        raise MabsaError(f"The model's classes are {list(model.names)}. Received: {declared.names or 'scores'}.")
    if not model.names and (label_set.names or label_set.bounds != model.bounds):
        received = list(label_set.names or label_set.bounds)
        raise MabsaError(f"The model predicts scores in {list(model.bounds)}, and the data has the labels {received}.")
    return label_set
