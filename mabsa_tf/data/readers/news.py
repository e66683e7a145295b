"""NewsMTSC and SEntFiN, which label some of the entities in news sentences and headlines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mabsa_tf.configs import POLARITIES
from mabsa_tf.data.readers.aspects import align_offsets
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.delimited import TABLE_SUFFIXES, get_column_names, read_delimited
from mabsa_tf.data.readers.json_files import JSON_SUFFIXES, convert_json_items, match_json_items
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.errors import format_count
from mabsa_tf.preprocessing.term_matching import TermMatcher

_NEWSMTSC_TEXT = "sentence_normalized"
_NEWSMTSC_POLARITIES = dict(zip((2, 4, 6), POLARITIES, strict=True))
# The dict is no valid literal where a name has an apostrophe.
_DECISION = re.compile(r"""[{,]\s*['"](.+?)['"]\s*:\s*['"](\w+)['"]""")


def _convert_newsmtsc(row: Row) -> Iterator[Row]:
    text, aspects = row.values[_NEWSMTSC_TEXT], []
    for target in row.values["targets"]:
        start, end = align_offsets(text, target["mention"], target["from"], target["to"])
        aspects.append({"start": start, "end": end, "polarity": _NEWSMTSC_POLARITIES[target["polarity"]]})
    values = {"id": row.values.get("primary_gid"), "text": text, "exhaustive": False}
    yield replace(row, values=values | {"aspects": aspects, "targets": aspects})


def _with_title_column(options: ReadOptions) -> ReadOptions:
    return replace(options, columns={"text": "Title"})


def _read_sentfin(path: Path, options: ReadOptions) -> Iterator[Row]:
    absent_count = 0
    for row in read_delimited(path, _with_title_column(options)):
        if not row.error:
            cells = {name.lower(): cell for name, cell in row.values.items()}
            if not (decisions := dict(_DECISION.findall(cells.get("decisions") or ""))):
                yield replace(row, error="expected 'Decisions' such as {'Name': 'positive'}")
                continue
            matcher = TermMatcher(cells["title"])
            aspects = [
                {"text": name, "label": label} for name, label in decisions.items() if any(matcher.find_mentions(name))
            ]
            absent_count += len(decisions) - len(aspects)
            values = {"id": cells.get("s no."), "text": cells["title"], "aspects": aspects, "exhaustive": False}
            row = Row(row.source_location, values, exclusion=None if aspects else "the title mentions no entity")
        yield row
    if absent_count:
        options.on_warning(f"{path}: left out {format_count(absent_count, 'label')} whose entity is not in the title.")


NEWSMTSC = Reader(
    "newsmtsc",
    JSON_SUFFIXES,
    convert_json_items(_convert_newsmtsc, f"'{_NEWSMTSC_TEXT}', and 'targets' with 'from', 'to' and 'polarity'"),
    match_json_items([_NEWSMTSC_TEXT], lambda item: _NEWSMTSC_TEXT in item),
)
SENTFIN = Reader(
    "sentfin",
    TABLE_SUFFIXES,
    _read_sentfin,
    lambda path, options: {"s_no.", "decisions"} <= set(get_column_names(path, _with_title_column(options))),
)
