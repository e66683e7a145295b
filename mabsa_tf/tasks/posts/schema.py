"""A post, with its aspects or the class of the whole."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from mabsa_tf.data.columns import normalize_column_name
from mabsa_tf.data.labels import Label, LabelSet, parse_label
from mabsa_tf.data.records import ParseContext, Span, parse_json_value
from mabsa_tf.data.rows import Values
from mabsa_tf.errors import format_count
from mabsa_tf.modalities.image import ImageFields
from mabsa_tf.tasks.posts.spans import SpanParser, resolve_overlaps

_SINGLE_ASPECT_FIELDS = ("start", "end", "ordinal", "polarity")


def _check_target_column(term: object, context: ParseContext) -> None:
    """Many datasets name their class column "target"."""
    is_requested = {"aspect", "target"} & set(map(normalize_column_name, context.options.columns))
    if not is_requested and re.fullmatch(r"-?\d{1,2}(\.0)?", str(term).strip()):
        column = context.columns["aspect"]
        raise ValueError(
            f"the column '{column}' holds {term!r}, which looks like a class and not like words of the text. Map the "
            f"column with `ReadOptions.columns` (--column polarity={column}, --column target={column}), or leave it "
            "unread (--column target=)"
        )


class Post(ImageFields):
    column_aliases = {"aspect": ("target",), "start": (), "end": (), "ordinal": (), "exhaustive": ()}
    label_aliases = {"aspect": ("term", "entity", "brand", "span"), "polarity": ("sentiment", "label")}
    label_fields = ("aspects", "polarity")
    fingerprint_fields = ("id", "text", "group", "image", "caption", "aspects", "targets", "polarity")

    caption: str | None = None
    aspects: list[Span] | None = None
    targets: list[Span] | None = None
    polarity: Annotated[Label, BeforeValidator(parse_label)] | None = None
    # Whether the words outside `aspects` are known to be no aspect.
    exhaustive: bool = Field(True, exclude=True)
    # The row gave a single aspect, so other rows may give the post's other ones.
    is_single_aspect: bool = Field(False, exclude=True)

    @classmethod
    def arrange_fields(cls, fields: Values, context: ParseContext) -> Values:
        name, row = "aspects" if context.labelled else "targets", context.row
        fields.pop("targets" if context.labelled else "exhaustive", None)
        text, items = cls.check_text(fields["text"]), fields.pop(name, None)
        if isinstance(items, str):
            items = parse_json_value(items) if context.labelled or items.lstrip().startswith("[") else [items]
        if items is None and "aspect" in fields:
            _check_target_column(fields["aspect"], context)
            items = [{"text": str(fields["aspect"])} | {key: fields.pop(key, None) for key in _SINGLE_ASPECT_FIELDS}]
            fields["is_single_aspect"] = True
        elif items is None and row.is_tabular and (column := context.columns.get("aspect")):
            if not context.labelled:
                context.warnings.append(f"the column '{column}' is empty, so aspects were extracted")
            elif "polarity" in fields:
                raise ValueError(
                    f"the column '{column}' is empty, but the row has a polarity. Fill it in, or put the labels of "
                    "whole posts in a file without that column"
                )
            elif row.values[column] is not None:  # a row that stops short says nothing
                items, fields["is_single_aspect"] = [], True
        if items is not None:
            fields[name] = cls._parse_spans(text, items, context)
        if context.labelled:
            declared = context.options.exhaustive
            fields["exhaustive"] = (
                fields.get("exhaustive", "is_single_aspect" not in fields) if declared is None else declared
            )
        return super().arrange_fields(fields, context)

    @staticmethod
    def _parse_spans(text: str, items: object, context: ParseContext) -> list[Span]:
        parser = SpanParser(text, context.labelled)
        spans = parser.parse_spans(items)
        if parser.absent_terms:
            message = f"the text does not mention {', '.join(f'{term!r:.60}' for term in parser.absent_terms[:10])}"
            if context.labelled or not spans:
                raise ValueError(message)
            context.warnings.append(message)
        return spans

    @classmethod
    def merge_records(cls, records: list[Self], on_warning: Callable[[str], object]) -> list[Self]:
        """Rows with one text and image are one post, as in a table with a row for each aspect."""
        groups: dict[object, list[Self]] = {}
        for index, record in enumerate(records):
            image = record.image if isinstance(record.image, Path | str | bytes | None) else id(record.image)
            groups.setdefault(
                (record.text.rstrip(), image, record.split) if record.is_single_aspect else index, []
            ).append(record)
        posts, counts, first_location = [], Counter[str](), None
        for post, *others in groups.values():
            if post.aspects is not None:
                aspects = resolve_overlaps([span for one in (post, *others) for span in one.aspects or ()], counts)
                post = post.model_copy(update={"aspects": aspects})
                first_location = first_location or (post.source_location if counts else None)
            posts.append(post)
        if counts:
            on_warning(
                f"Left out {format_count(counts['conflicting'], 'span')} with conflicting labels, and "
                f"{counts['overlapping']} that overlap a longer one; the first is at {first_location}."
            )
        return posts

    def get_labels(self) -> list[Label]:
        labels = (self.polarity, *(span.label for span in self.aspects or ()))
        return [label for label in labels if label is not None]

    def resolve_labels(self, label_set: LabelSet) -> Self:
        def resolve(label: Label | None) -> str | None:
            return None if label is None else label_set.resolve_class(label)

        aspects = self.aspects and [span._replace(label=resolve(span.label)) for span in self.aspects]
        return self.model_copy(update={"aspects": aspects, "polarity": resolve(self.polarity)})

    def get_gold_query(self) -> Self | None:
        return None if self.aspects is None else self.model_copy(update={"targets": self.aspects})

    def to_native(self) -> Values:
        values = super().to_native()
        if self.aspects is not None:
            values["aspects"] = [{"start": start, "end": end, "polarity": label} for start, end, label in self.aspects]
        return values | ({} if self.exhaustive else {"exhaustive": False})
