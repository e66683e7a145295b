"""Aspect-based and whole-post sentiment analysis."""

from mabsa_tf.tasks.posts.codec import PostCodec
from mabsa_tf.tasks.posts.labels import assume_exhaustive, check_labels, has_partial_labels
from mabsa_tf.tasks.posts.metrics import compute_metrics, read_prediction
from mabsa_tf.tasks.task import Task

TASK = Task(
    PostCodec,
    "chifn",
    "chifn-fast",
    compute_metrics,
    read_prediction,
    check_labels,
    assume_exhaustive,
    has_partial_labels,
)
