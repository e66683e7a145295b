"""The metrics for posts."""

from collections.abc import Sequence
from collections.abc import Set as AbstractSet

from mabsa_tf.data.columns import normalize_column_name
from mabsa_tf.data.labels import LabelSet
from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.errors import MabsaError
from mabsa_tf.tasks.metrics import Metrics, ScoredRow, compute_class_metrics
from mabsa_tf.tasks.posts.schema import Post
from mabsa_tf.tasks.results import Aspect, Result


def _compute_precision_recall_f1(
    gold: AbstractSet[object], predicted: AbstractSet[object]
) -> tuple[float, float, float]:
    hits = len(gold & predicted)
    return hits / max(len(predicted), 1), hits / max(len(gold), 1), 2 * hits / max(len(gold) + len(predicted), 1)


def _compute_extraction_metrics(rows: Sequence[ScoredRow[Post]]) -> Metrics:
    gold = {(index, *span) for index, row in enumerate(rows) for span in row.record.aspects or ()}
    predicted = {
        (index, aspect.start, aspect.end, aspect.class_name)
        for index, row in enumerate(rows)
        for aspect in row.result.aspects or ()
    }
    precision, recall, f1 = _compute_precision_recall_f1(gold, predicted)
    _, _, ate_f1 = _compute_precision_recall_f1({span[:3] for span in gold}, {span[:3] for span in predicted})
    return {"joint_f1": f1, "joint_precision": precision, "joint_recall": recall, "ate_f1": ate_f1}


def _pair_gold_spans(row: ScoredRow[Post]) -> list[tuple[object, str | None]]:
    gold, aspects = row.record.aspects or [], row.target_result and row.target_result.aspects
    predicted = [aspect.class_name for aspect in aspects] if aspects else [None] * len(gold)
    return [(span.label, name) for span, name in zip(gold, predicted, strict=True)]


def compute_metrics(rows: Sequence[ScoredRow[Post]], label_set: LabelSet) -> Metrics:
    """Extraction is measured only on rows that label all their aspects."""
    predicted = [row for row in rows if not row.result.error]
    has_polarities = label_set.class_field == "polarity"
    metrics: Metrics = {}

    if not predicted or any(row.result.aspects is not None for row in predicted):
        tagged = [row for row in rows if row.record.aspects is not None]
        if exhaustive := [row for row in tagged if row.record.exhaustive]:
            metrics |= _compute_extraction_metrics(exhaustive)
        pairs = [pair for row in tagged for pair in _pair_gold_spans(row)]
        if pairs and all(row.target_result for row in tagged if row.result.aspects is not None):
            metrics |= compute_class_metrics(pairs, "asc_" if has_polarities else "")

    pairs = [(row.record.polarity, row.result.class_name) for row in rows if row.record.polarity is not None]
    if pairs and (not predicted or any(row.result.class_name for row in predicted)):
        metrics |= compute_class_metrics(pairs, "post_" if has_polarities or "accuracy" in metrics else "")
    return metrics


def read_prediction(row: Row, gold: Post, label_set: LabelSet) -> ScoredRow[Post]:
    names = ("aspects", "polarity", label_set.class_field)
    values = {name: value for name, value in row.values.items() if normalize_column_name(name) in names}
    parser = RecordParser(Post, ReadOptions(), labelled=True)
    post = parser.parse_row(Row(row.source_location, values | {"text": gold.text}))
    assert isinstance(post, Post)
    if not post.has_labels():
        raise MabsaError(f"{row.source_location}: a prediction needs 'aspects' or a '{label_set.class_field}'.")
    post = post.resolve_labels(label_set)
    result = Result(label=None if post.polarity is None else str(post.polarity))
    if post.aspects is None:
        return ScoredRow(gold, result)
    result.aspects = [Aspect(gold.text[start:end], start, end, label=str(label)) for start, end, label in post.aspects]
    by_span = {(aspect.start, aspect.end): aspect for aspect in result.aspects}
    targets = [by_span[span[:2]] for span in gold.aspects or () if span[:2] in by_span]
    return ScoredRow(gold, result, Result(aspects=targets) if len(targets) == len(gold.aspects or ()) else None)
