"""The report of `evaluate`."""

from collections.abc import Sequence
from pathlib import Path

from mabsa_tf.reporting.metric_descriptions import METRIC_DESCRIPTIONS
from mabsa_tf.reporting.pages import write_page
from mabsa_tf.tasks import Codec
from mabsa_tf.tasks.error_analysis import ErrorAnalysis
from mabsa_tf.tasks.metrics import Metrics, ScoredRow
from mabsa_tf.tasks.posts.error_analysis import PostErrorAnalysis
from mabsa_tf.tasks.utterances.error_analysis import UtteranceErrorAnalysis

_ANALYSIS_CLASSES: dict[str, type[ErrorAnalysis]] = {"posts": PostErrorAnalysis, "utterances": UtteranceErrorAnalysis}


def write_error_report(
    path: Path, model_name: str, codec: Codec, scored_rows: Sequence[ScoredRow], metrics: Metrics, overwrite: bool
) -> None:
    """Write a page with the metrics, the confusion matrix, the calibration and the worst errors.

    Args:
        path: The page's file.
        model_name: The model's name, for the title.
        codec: The model's codec.
        scored_rows: The labelled rows and their predictions.
        metrics: The metrics of those rows.
        overwrite: Whether it may replace a file that is not an earlier output.
    """
    analysis = _ANALYSIS_CLASSES[codec.config.task](codec.label_set)
    analysis.add_rows(scored_rows)
    values = {"analysis": analysis, "metrics": metrics, "descriptions": METRIC_DESCRIPTIONS}
    write_page(path, overwrite, "evaluation.html", f"Evaluation of {model_name}", **values)
