"""Sentiment analysis of utterances: a score, or a class."""

from mabsa_tf.tasks.task import Task
from mabsa_tf.tasks.utterances.codec import UtteranceCodec
from mabsa_tf.tasks.utterances.metrics import compute_metrics, read_prediction

TASK = Task(UtteranceCodec, "lg-bert", "lg-bert-fast", compute_metrics, read_prediction)
