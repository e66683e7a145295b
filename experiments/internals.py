"""The only imports of non-public `mabsa_tf` names in `experiments`.

The PyTorch baselines must batch and score exactly as the library does, or the comparison would measure other work.
"""

from mabsa_tf.data.rows import Row
from mabsa_tf.data.splitting import get_split_records
from mabsa_tf.evaluation.scoring import compute_model_metrics, decode_scored_rows, get_monitored_metric
from mabsa_tf.evaluation.validation import load_data_for_model
from mabsa_tf.preprocessing import tensor_names
from mabsa_tf.preprocessing.batching import (
    Arrays,
    Engine,
    batch_by_length,
    collate,
    collate_labels,
    get_token_count,
    make_shuffled_batches,
)
from mabsa_tf.utils.files import write_atomically
from mabsa_tf.utils.hardware import count_usable_cores, get_processor_name, has_bfloat16

__all__ = [
    "Arrays",
    "Engine",
    "Row",
    "batch_by_length",
    "collate",
    "collate_labels",
    "compute_model_metrics",
    "count_usable_cores",
    "decode_scored_rows",
    "get_monitored_metric",
    "get_processor_name",
    "get_split_records",
    "get_token_count",
    "has_bfloat16",
    "load_data_for_model",
    "make_shuffled_batches",
    "tensor_names",
    "write_atomically",
]
