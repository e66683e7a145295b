"""Everything about a run that can be decided and checked before TensorFlow starts."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mabsa_tf.configs import Config, TrainingConfig
from mabsa_tf.data.datasets import SAMPLE_DIRECTORY, Data, find_sources, parse_rows, raise_for_row_errors
from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import ReadOptions
from mabsa_tf.data.splitting import Dataset, get_split_records
from mabsa_tf.errors import MabsaError
from mabsa_tf.saving.directory import ModelDirectory
from mabsa_tf.tasks import TASKS, Codec, get_record_class
from mabsa_tf.tasks.codec import TOKENIZER_FILE
from mabsa_tf.tasks.components import apply_label_set, make_modalities
from mabsa_tf.training.preparation import create_codec, describe_datasets, prepare_data
from mabsa_tf.utils.logging import logger

_FINE_TUNING_SETTINGS = {*TrainingConfig.model_fields, "max_pieces", "calibrate", "label_codes"}


@dataclass(frozen=True)
class TrainingRun:
    config: Config
    datasets: list[Dataset]
    is_exhaustive: bool | None = None
    base_model: ModelDirectory | None = None
    teacher: ModelDirectory | None = None
    predictions_path: Path | None = None
    overwrite: bool = False

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What the model comes from. Runs with one `run` digest have the same settings, data and initial weights."""
        data = describe_datasets(self.datasets)
        base_model, teacher = (model and model.manifest["run"] for model in (self.base_model, self.teacher))
        # Without the defaults, a setting that a later release adds does not prevent resuming.
        settings = self.config.model_dump(exclude_defaults=True) | {"model": self.config.model}
        identity = json.dumps([settings, data, base_model, teacher, self.is_exhaustive], sort_keys=True)
        return {
            "data": data,
            "trained_from": base_model,
            "teacher": teacher,
            "run": hashlib.sha256(identity.encode()).hexdigest(),
        }

    @property
    def uses_base_model_targets(self) -> bool:
        """Whether this fine-tunes on partial labels, which the base model completes."""
        records = get_split_records(self.datasets, "train")
        return bool(self.base_model and not self.teacher and TASKS[self.config.task].needs_base_model_targets(records))

    @property
    def learning_rate_factor(self) -> float:
        """With partial labels, inherited learning rates would erase what the base model knows of other aspects."""
        names = {"learning_rate", "encoder_learning_rate"}
        inherited = self.base_model and self.base_model.config.model_dump(include=names)
        return 0.1 if self.uses_base_model_targets and inherited == self.config.model_dump(include=names) else 1.0

    def get_modality_names(self) -> set[str]:
        """Get the modalities that this run, or its teacher, has a branch for."""
        configs = (model.config for model in (self, self.teacher) if model)
        return {modality.name for config in configs for modality in make_modalities(config) if modality.is_enabled}

    def make_codec(self) -> Codec:
        if self.base_model:
            codec = TASKS[self.config.task].codec_class(self.config, self.base_model.path / TOKENIZER_FILE)
            with self.base_model.reading():
                codec.load(self.base_model.path)
        else:
            codec = create_codec(self.config, self.datasets)
        for split in ("train", "dev"):
            codec.row_hashes.add_keys(split, map(codec.get_row_key, get_split_records(self.datasets, split)))
        return codec


def _inherit_label_set(config: Config, source: Config, options: ReadOptions) -> tuple[Config, ReadOptions]:
    """A base model's or teacher's label set is fixed, so one in `config` only declares what the data's labels mean."""
    declared, inherited = LabelSet.from_config(config), LabelSet.from_config(source)
    if declared.is_declared and (declared.names, declared.score_range) != (inherited.names, inherited.score_range):
        options = replace(options, labels=declared.names, score_range=declared.score_range)
    elif declared.codes:
        inherited = declared
    return apply_label_set(config, inherited, get_record_class(config)), options


def _check_same_architecture(config: Config, base_model: ModelDirectory) -> None:
    before = base_model.config.model_dump()
    for name, value in config.model_dump(exclude=_FINE_TUNING_SETTINGS).items():
        if value != before.get(name):
            allowed = ", ".join(sorted(_FINE_TUNING_SETTINGS & config.model_dump().keys()))
            raise MabsaError(f"A trained model's '{name}' cannot change. These can: {allowed}.")


def _read_unlabelled(name: str, data: Data, config: Config, datasets: list[Dataset], options: ReadOptions) -> Dataset:
    dataset, parser = Dataset(name), RecordParser(get_record_class(config), options, labelled=False)
    sources = [source for parts in find_sources(data, options).values() for source in parts]
    records: list[Record] = [
        one for source in sources for one in parse_rows(source.read_rows(options), parser, dataset.errors)
    ]
    raise_for_row_errors(dataset.errors)
    held_out = {record.text.casefold() for split in ("dev", "test") for record in get_split_records(datasets, split)}
    dataset.splits["train"] += [record for record in records if record.text.casefold() not in held_out]
    logger.info(f"{name}: {len(dataset.records)} of {len(records)} rows are used; those in dev or test are not.")
    return dataset


def _add_replay(run: TrainingRun) -> TrainingRun:
    """Add the sample's texts, on which the base model's predictions are the targets, against forgetting."""
    text_only = ReadOptions({modality.input_field: "" for modality in make_modalities(run.config)})
    replay = _read_unlabelled("replay", SAMPLE_DIRECTORY / run.config.task, run.config, run.datasets, text_only)
    return replace(run, datasets=[*run.datasets, replay])


def plan_run(
    config: Config,
    data: Data,
    options: ReadOptions,
    base_model: ModelDirectory | None,
    teacher: ModelDirectory | None,
    unlabelled: Data | None,
) -> TrainingRun:
    if teacher and teacher.config.task != config.task:
        raise MabsaError(f"The teacher is a model for {teacher.config.task}, and the student for {config.task}.")
    if unlabelled is not None and not teacher:
        raise MabsaError("`unlabelled` rows are of use only with a `teacher`.")
    if source := base_model or teacher:
        config, options = _inherit_label_set(config, source.config, options)
    if base_model:
        _check_same_architecture(config, base_model)
    config, datasets = prepare_data(config, data, options, bool(base_model), bool(teacher))
    if unlabelled is not None:
        datasets = [*datasets, _read_unlabelled("unlabelled", unlabelled, config, datasets, options)]
    run = TrainingRun(config, datasets, options.exhaustive, base_model, teacher)
    return _add_replay(run) if run.uses_base_model_targets else run
