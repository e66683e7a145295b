"""This process's role among the workers that TF_CONFIG names."""

import json
import os
from typing import Literal

from mabsa_tf.errors import MabsaError

type Role = Literal["single_worker", "chief", "worker"]


def get_worker_role() -> Role:
    """The chief scores and saves. It is the task of that name or, without one, worker 0."""
    try:
        tf_config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        cluster = tf_config.get("cluster", {})
        if sum(map(len, cluster.values())) < 2:
            return "single_worker"
        task_type, index = tf_config["task"]["type"], int(tf_config["task"]["index"])
        if not cluster.keys() <= {"chief", "worker"} or index not in range(len(cluster[task_type])):
            raise ValueError
    except ValueError, TypeError, KeyError, AttributeError:
        example = '{"cluster": {"worker": ["one:2222", "two:2222"]}, "task": {"type": "worker", "index": 0}}'
        raise MabsaError(f"TF_CONFIG must name workers, and this task among them, as in: {example}") from None
    return "chief" if (task_type, index) == ("chief" if "chief" in cluster else "worker", 0) else "worker"
