"""SemEval's formats: the aspect XML of 2014 to 2016, which MAMS shares, and the tweets of 2013 to 2017."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from mabsa_tf.configs import POLARITIES
from mabsa_tf.data.readers.aspects import align_offsets
from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.lines import make_line_reader, match_most_lines, open_binary
from mabsa_tf.data.rows import ReadOptions, Row, Values
from mabsa_tf.errors import MabsaError, format_count
from mabsa_tf.preprocessing.term_matching import TermMatcher

_TWEET_ID = r"^\d{15,}\t"


def _find_elements(element: Element, *names: str) -> Iterator[Element]:
    return (inner for inner in element.iter() if inner.tag.rpartition("}")[2].lower() in names)


def _get_attributes(element: Element) -> dict[str, str]:
    return {name.lower(): value for name, value in element.attrib.items()}


def _read_aspects(sentence: Element, text: str, changes: Counter[str]) -> Iterator[Values]:
    for opinion in map(_get_attributes, _find_elements(sentence, "aspectterm", "opinion", "aspectcategory")):
        term, start, end = opinion.get("term", opinion.get("target", "NULL")), opinion.get("from"), opinion.get("to")
        if term == "NULL":
            changes["left out {} without a span"] += 1
        elif opinion.get("polarity", "").strip().lower() == "conflict":
            changes["left out {} with the polarity 'conflict'"] += 1
        else:
            aspect: Values = {"text": term, "start": start, "end": end, "polarity": opinion.get("polarity")}
            if f"{start}{end}".isdecimal() and start and end:
                aspect["start"], aspect["end"] = align_offsets(text, term, int(start), int(end))
                changes["corrected the offsets of {}"] += aspect["start"] != int(start) or aspect["end"] != int(end)
            yield aspect


def _read_xml(path: Path, options: ReadOptions) -> Iterator[Row]:
    with open_binary(path) as file:
        content = file.read().lstrip()  # XML allows nothing before its declaration, but editors leave blank lines
    try:
        sentences = list(_find_elements(ElementTree.fromstring(content), "sentence"))
    except (ElementTree.ParseError, ValueError) as error:
        raise MabsaError(f"{path} is not well-formed, plain XML: {error}.") from None
    if not sentences:
        raise MabsaError(f"{path} has no <sentence> elements; expected SemEval's aspect format.")
    changes = Counter[str]()
    for number, sentence in enumerate(sentences, 1):
        text = "".join("".join(element.itertext()) for element in islice(_find_elements(sentence, "text"), 1))
        values = {"id": _get_attributes(sentence).get("id"), "text": text}
        yield Row(f"{path}, sentence {number}", values | {"aspects": list(_read_aspects(sentence, text, changes))})
    for change, count in (+changes).items():
        options.on_warning(f"{path}: {change.format(format_count(count, 'opinion'))}.")


def _decode_tweet(text: str) -> str:
    """The organizers' download script left some tweets with JSON escapes, and some with CSV quotes."""
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('""', '"')
    return re.sub(r"\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), text).replace('\\"', '"')


def _split_columns(line: str, *names: str) -> Values:
    cells = line.rstrip("\t").split("\t")
    if len(cells) < len(names):
        raise ValueError(f"expected the tab-separated cells {', '.join(names)}")
    values = dict(zip(names, cells, strict=False))
    return values | {"text": _decode_tweet(values["text"])}


def _parse_topic(line: str) -> Values:
    """The five-point scale becomes its sign."""
    values = _split_columns(line, "id", "aspect", "polarity", "text")
    if re.fullmatch(r"-?[012]", values["polarity"]):
        values["polarity"] = POLARITIES[max(-1, min(int(values["polarity"]), 1)) + 1]
    return values


def _read_topics(path: Path, options: ReadOptions) -> Iterator[Row]:
    for row in make_line_reader(_parse_topic)(path, options):
        if not row.error and not any(TermMatcher(row.values["text"]).find_mentions(row.values["aspect"])):
            row.exclusion = "the tweet does not mention its topic"
        yield row


XML = Reader("semeval-xml", (".xml",), _read_xml)
TWEETS = Reader(
    "semeval-tweets",
    (".tsv", ".txt"),
    make_line_reader(lambda line: _split_columns(line, "id", "polarity", "text")),
    match_most_lines(rf"{_TWEET_ID}(positive|neutral|negative)\t[^\t]+\t?$"),
)
TOPICS = Reader(
    "semeval-topics",
    (".tsv", ".txt"),
    _read_topics,
    match_most_lines(rf"{_TWEET_ID}[^\t]+\t(-?[012]|positive|neutral|negative)\t[^\t]+\t?$"),
)
