"""The errors on posts: in extracting aspects, and in classifying aspects and whole posts."""

from collections import defaultdict
from operator import attrgetter

from mabsa_tf.data.records import Span
from mabsa_tf.tasks.error_analysis import MAX_LISTED_ERRORS, ErrorAnalysis, PredictionError
from mabsa_tf.tasks.metrics import ScoredRow
from mabsa_tf.tasks.posts.schema import Post
from mabsa_tf.tasks.results import Aspect

_MISSED, _SPURIOUS, _WRONG_BOUNDARY = "missed", "spurious", "wrong boundary"
_NO_ASPECT = "no aspect"


def _has_overlap(span: Span, aspect: Aspect) -> bool:
    return span.start < aspect.end and aspect.start < span.end


class PostErrorAnalysis(ErrorAnalysis[Post]):
    """In a row that labels only some aspects, no prediction is spurious, and the labelled spans are classified."""

    def _add_row(self, row: ScoredRow[Post]) -> None:
        if row.record.polarity is not None and row.result.class_name:
            self._add_classification(row.record, None, str(row.record.polarity), row.result)
        if row.record.aspects is not None and row.result.aspects is not None:
            self._declare_extraction_kinds(row.record.exhaustive)
            targets = (row.target_result and row.target_result.aspects) or []
            self._add_aspects(row.record, row.result.aspects, {(one.start, one.end): one for one in targets})

    def _declare_extraction_kinds(self, is_exhaustive: bool) -> None:
        self._declare_kind(
            _MISSED,
            "No prediction overlaps a labelled aspect. Each term is listed once. Worst first: labels other than "
            "neutral, then the terms missed most often, then those misclassified even when given as targets.",
        )
        self._declare_kind(
            _WRONG_BOUNDARY, "A prediction overlaps a labelled aspect without matching it. Most confident first."
        )
        if is_exhaustive:
            self._declare_kind(
                _SPURIOUS,
                "A prediction overlaps no labelled aspect, in a row that labels all its aspects. Most confident first.",
            )
            self.confusion_description = (
                "Spans must match exactly, so a wrong boundary counts both in the row and in the column “no aspect”."
            )

    def _add_aspects(self, post: Post, aspects: list[Aspect], targets: dict[tuple[int, int], Aspect]) -> None:
        unmatched, gold = {(aspect.start, aspect.end): aspect for aspect in aspects}, post.aspects or []
        for span in gold:
            label, exact, target = str(span.label), unmatched.pop(span[:2], None), targets.get(span[:2])
            if classified := exact or (None if post.exhaustive else target):
                self._add_classification(post, span, label, classified)
            else:
                self.confusion[label, None] += 1
            if not exact:
                self._add_extraction_error(post, span, [one for one in aspects if _has_overlap(span, one)], target)
        for aspect in unmatched.values() if post.exhaustive else ():
            self.confusion[None, aspect.class_name] += 1
            if not any(_has_overlap(span, aspect) for span in gold):
                span, description = Span(aspect.start, aspect.end, aspect.class_name), str(aspect.class_name)
                self._add_error(_SPURIOUS, (aspect.confidence,), post, span, _NO_ASPECT, description)

    def _add_extraction_error(self, post: Post, span: Span, overlapping: list[Aspect], target: Aspect | None) -> None:
        if overlapping:
            label, prediction = f"“{post.text[span.start : span.end]}”", ", ".join(f"“{a.text}”" for a in overlapping)
            self._add_error(_WRONG_BOUNDARY, (overlapping[0].confidence,), post, span, label, prediction)
            return
        class_error = target.confidence * (-1 if target.class_name == span.label else 1) if target else 0
        self._add_error(_MISSED, (span.label != "neutral", class_error), post, span, str(span.label), _NO_ASPECT)

    def get_worst_errors(self, kind: str) -> list[PredictionError]:
        if kind != _MISSED:
            return super().get_worst_errors(kind)
        # A miss has no confidence, so its severity includes how often its term is missed.
        by_term = defaultdict(list)
        for error in self.errors[kind]:
            text, ((start, end, _),) = error.excerpt
            by_term[text[start:end].casefold()].append(error)
        worst = []
        for errors in by_term.values():
            error, count = max(errors, key=attrgetter("severity")), len(errors)
            prediction = f"{error.prediction} (missed {count} times)" if count > 1 else error.prediction
            worst.append(error._replace(severity=(error.severity[0], count, error.severity[1]), prediction=prediction))
        return sorted(worst, key=attrgetter("severity"), reverse=True)[:MAX_LISTED_ERRORS]
