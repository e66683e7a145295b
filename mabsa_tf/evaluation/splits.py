"""Labelled data in any known format as native records, for those who make their own splits and variants."""

from mabsa_tf.data.datasets import Data, find_sources, read_datasets
from mabsa_tf.data.rows import ReadOptions, Values
from mabsa_tf.data.splitting import ensure_dev_split
from mabsa_tf.evaluation.validation import check_datasets, detect_task, log_warnings
from mabsa_tf.tasks import TASKS


def read_splits(data: Data, options: ReadOptions | None = None) -> dict[str, dict[str, list[Values]]]:
    """Read labelled data, and split it as training does.

    Args:
        data: Files or directories, records, a data frame or a Hugging Face dataset.
        options: How to read them.

    Returns:
        The records in the JSON Lines format, by dataset and split. Media paths are absolute.
    """
    options = options or ReadOptions()
    sources = find_sources(data, options)
    task_name = detect_task(sources, options)
    labelled = read_datasets(sources, TASKS[task_name].codec_class.base_record_class, options)
    check_datasets(task_name, labelled, options)
    datasets = ensure_dev_split(labelled.datasets)
    log_warnings(datasets, options)
    return {
        dataset.name: {split: [record.to_native() for record in records] for split, records in dataset.splits.items()}
        for dataset in datasets
    }
