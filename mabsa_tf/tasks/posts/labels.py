"""Checks of a dataset's aspect labels as a whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from mabsa_tf.data.rows import ReadOptions
from mabsa_tf.data.splitting import Dataset, get_split_records
from mabsa_tf.errors import MabsaError, format_count, format_list
from mabsa_tf.preprocessing.words import split_post
from mabsa_tf.tasks.posts.schema import Post
from mabsa_tf.tasks.posts.spans import get_word_range


def _get_posts(records: Sequence[object]) -> list[Post]:
    return [record for record in records if isinstance(record, Post) and record.aspects is not None]


def _find_misaligned_spans(post: Post) -> Iterator[tuple[str, str]]:
    """Yield the kind and the description of each span that the model's words cannot represent."""
    words = split_post(post.text)
    if not words or not post.aspects:
        return
    ranges = [get_word_range(words, span.start, span.end) for span in post.aspects]
    for (start, end, _), (first, stop) in zip(post.aspects, ranges, strict=True):
        is_hashtag_part = stop - first == 1 and first and words[first - 1].form in "#@"
        if (words[first].start < start or end < words[stop - 1].end) and not is_hashtag_part:
            cause = "; its offsets may count UTF-16 units, as JavaScript's do" * (max(post.text[:end]) > "\uffff")
            yield (
                "with a boundary inside a word, and extended to all of it",
                f"{post.source_location}: {post.text[start:end]!r}{cause}",
            )
    for (_, previous_stop), (first, _) in pairwise(ranges):
        if first < previous_stop:
            yield "in the same word as another, and not learned", f"{post.source_location}: {words[first].form!r}"


def check_labels(datasets: Sequence[Dataset]) -> tuple[list[str], list[str]]:
    errors, misaligned = [], dict[str, list[str]]()
    for dataset in datasets:
        for post in _get_posts(dataset.records):
            for kind, description in _find_misaligned_spans(post):
                misaligned.setdefault(kind, []).append(description)
    records = [record for dataset in datasets for record in dataset.records]
    if records and len(_get_posts(records)) == len(records) and not any(record.get_labels() for record in records):
        errors.append(f"{datasets[0].name}: no row has an aspect with a span, so there is nothing to learn or score")
    return errors, [
        f"{format_count(len(one), 'span')} {kind}:{format_list(one, 5)}" for kind, one in misaligned.items()
    ]


def has_partial_labels(records: Sequence[object]) -> bool:
    return any(not post.exhaustive for post in _get_posts(records))


def assume_exhaustive(datasets: list[Dataset], options: ReadOptions) -> list[Dataset]:
    """A new model that sees no word labelled as "no aspect" would extract every word."""
    posts = _get_posts(get_split_records(datasets, "train"))
    if not posts or any(post.exhaustive for post in posts):
        return datasets
    if options.exhaustive is False:
        raise MabsaError(
            "No row labels all its aspects, so a new model cannot learn extraction. Add such rows, or start from a "
            "trained model with `from_model` (--from)."
        )
    options.on_warning(
        "No row is declared to label all its aspects, so this new model learns to extract only names like those "
        "labelled, and its extraction metrics count only those. To keep general extraction, use `from_model` (--from)."
    )
    update = {"exhaustive": True}
    return [
        replace(
            dataset,
            splits={split: [one.model_copy(update=update) for one in rows] for split, rows in dataset.splits.items()},
        )
        for dataset in datasets
    ]
