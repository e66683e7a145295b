"""From a config and labelled data to a codec, without TensorFlow."""

from collections.abc import Sequence
from typing import Any

from mabsa_tf.configs import Config
from mabsa_tf.data.datasets import Data, find_sources, infer_label_set, is_paths, raise_for_row_errors, read_datasets
from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import SPLITS, ReadOptions
from mabsa_tf.data.splitting import Dataset, ensure_dev_split, get_split_records
from mabsa_tf.errors import MabsaError, format_count, format_list
from mabsa_tf.evaluation.validation import check_datasets, check_media, load_data_for_model, log_warnings
from mabsa_tf.tasks import TASKS, Codec, get_record_class
from mabsa_tf.tasks.codec import TOKENIZER_FILE
from mabsa_tf.tasks.components import apply_label_set, make_modalities
from mabsa_tf.utils.downloads import fetch_pretrained_files
from mabsa_tf.utils.logging import logger


def _read_new_model_data(config: Config, data: Data, options: ReadOptions) -> tuple[Config, list[Dataset]]:
    record_class, declared = get_record_class(config), LabelSet.from_config(config)
    if not declared.is_declared:
        declared = LabelSet.from_options(options)
    labelled = read_datasets(
        find_sources(data, options), record_class, options, lambda one: infer_label_set(declared, one)
    )
    check_datasets(config.task, labelled, options)
    label_set = labelled.label_set
    if label_set.codes:
        logger.info(f"Labels: {', '.join(map('{}={}'.format, label_set.codes, label_set.class_names, strict=True))}.")
    elif label_set.class_field == "label":
        logger.info(f"Labels: {', '.join(label_set.class_names)}.")
    return apply_label_set(config, label_set, record_class), labelled.datasets


def prepare_data(
    config: Config, data: Data, options: ReadOptions, is_fine_tuning: bool = False, has_teacher: bool = False
) -> tuple[Config, list[Dataset]]:
    """Read and split `data`, and get the config whose label set, branches and outputs suit it."""
    if not isinstance(config, Config):
        raise MabsaError(f"`config` must come from get_preset. Received: {config!r:.60}.")
    task = TASKS[config.task]
    if is_fine_tuning or has_teacher:
        datasets = load_data_for_model(data, config, options).datasets
    else:
        config, datasets = _read_new_model_data(config, data, options)
        datasets = task.prepare_new_model_data(datasets, options)
    datasets = ensure_dev_split(datasets)
    train, dev = (get_split_records(datasets, split) for split in ("train", "dev"))
    if not train or not dev:
        raise MabsaError(
            f"Training needs train and dev rows, and the data gives {len(train)} and {len(dev)}. Add rows."
        )
    for dataset in datasets:
        counts = ", ".join(f"{len(dataset.splits[split])} {split}" for split in SPLITS)
        logger.info(f"{dataset.name}: {counts} rows{' (split automatically)' * dataset.is_auto_split}.")
    log_warnings(datasets, options)
    return task.codec_class.adapt_config(config, train, is_fine_tuning), datasets


def check_training_media(config: Config, records: Sequence[Record]) -> None:
    """Decode every input that the model will read, and report those that it must do without."""
    media = check_media([modality for modality in make_modalities(config) if modality.is_enabled], records)
    raise_for_row_errors(media.errors)
    if media.input_count and len(media.unreadable) == media.input_count:
        raise MabsaError(
            f"None of the {media.input_count} media files can be read. Set `media_root` (--media-root), or train on "
            f"the text alone with the setting photos=false or audio=null.{format_list(media.unreadable, 3)}"
        )
    if media.unreadable:
        count = format_count(len(media.unreadable), "row")
        logger.warning(f"Using {count} without their media:{format_list(media.unreadable, 100)}")
    if media.warnings:
        logger.warning(f"Repaired {format_count(len(media.warnings), 'input')}:{format_list(media.warnings)}")


def describe_datasets(datasets: Sequence[Dataset]) -> dict[str, dict[str, Any]]:
    return {
        one.name: {"fingerprint": one.compute_fingerprint(), **{split: len(one.splits[split]) for split in SPLITS}}
        for one in datasets
    }


def create_codec(config: Config, datasets: Sequence[Dataset]) -> Codec:
    """Create the codec of a new model, fitted on the train split."""
    tokenizer_path = fetch_pretrained_files(config.text_encoder, TOKENIZER_FILE) / TOKENIZER_FILE
    codec = TASKS[config.task].codec_class(config, tokenizer_path)
    codec.fit(get_split_records(datasets, "train"))
    return codec


def build_codec(config: Config, data: Data, options: ReadOptions | None = None) -> Codec:
    """Build the codec of a new model.

    Args:
        config: The settings, from `get_preset`.
        data: Files or directories, records, a data frame or a Hugging Face dataset. Its train split decides the label
            set, the branches and outputs of the network, and the statistics of its audio.
        options: How to read `data`.

    Returns:
        The codec. Build the network from its `config`, which has those decisions.
    """
    options = options or ReadOptions()
    codec = create_codec(*prepare_data(config, data, options))
    codec.data_source = (data, options) if is_paths(data) else None
    return codec
