"""Rows, records, label sets, datasets, readers and writers."""

from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.records import Record

__all__ = ["LabelSet", "Record"]
