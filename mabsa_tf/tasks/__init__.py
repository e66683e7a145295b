"""Posts and utterances: their records, output heads, codecs and metrics."""

from mabsa_tf.configs import Config
from mabsa_tf.data.records import Record
from mabsa_tf.tasks import posts, utterances
from mabsa_tf.tasks.codec import Batch, Codec, Prediction
from mabsa_tf.tasks.components import extend_record_class
from mabsa_tf.tasks.example import Example
from mabsa_tf.tasks.heads import OutputHead, register_output_head
from mabsa_tf.tasks.task import Task

TASKS = {"posts": posts.TASK, "utterances": utterances.TASK}


def get_record_class(config: Config) -> type[Record]:
    return extend_record_class(TASKS[config.task].codec_class.base_record_class, config)


__all__ = [
    "TASKS",
    "Batch",
    "Codec",
    "Example",
    "OutputHead",
    "Prediction",
    "Task",
    "get_record_class",
    "register_output_head",
]
