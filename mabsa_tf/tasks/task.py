"""What differs between tasks, for the code that is written once for all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.data.splitting import Dataset
from mabsa_tf.tasks.codec import Codec
from mabsa_tf.tasks.metrics import Metrics, ScoredRow


@dataclass(frozen=True)
class Task:
    """A kind of input and label.

    Attributes:
        codec_class: Its codec, which names its record class.
        default_preset: The preset whose config stands for the task when there is no model.
        student_preset: The default student in distillation.
        compute_metrics: Computes its metrics.
        read_prediction: Reads a row that any system predicted for a gold record.
        check_labels: Returns the errors and the warnings about datasets as a whole.
        prepare_new_model_data: Adjusts the datasets of a model that has no base model and no teacher.
        needs_base_model_targets: Whether fine-tuning keeps the predictions of the base model where labels are absent.
    """

    codec_class: type[Codec[Any]]
    default_preset: str
    student_preset: str
    compute_metrics: Callable[[Sequence[ScoredRow[Any]], LabelSet], Metrics]
    read_prediction: Callable[[Row, Any, LabelSet], ScoredRow[Any]]
    check_labels: Callable[[Sequence[Dataset]], tuple[list[str], list[str]]] = lambda datasets: ([], [])
    prepare_new_model_data: Callable[[list[Dataset], ReadOptions], list[Dataset]] = lambda datasets, options: datasets
    needs_base_model_targets: Callable[[Sequence[Any]], bool] = lambda records: False
