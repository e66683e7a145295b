"""Each format of labelled data."""

import gzip
import json
import os
import pickle
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import load_datasets, load_records, write_table, write_workbook
from synthetic_data import CASES, write_file, write_json_lines

from mabsa_tf import MabsaError, ReadOptions, check_data, read_rows
from mabsa_tf.tasks.utterances.schema import Utterance

# One post in every format. Its parts alternate between plain words and an aspect with its polarity.
words = st.lists(st.sampled_from(["a", "Café", "=", '"', ",", ";", "<b>", "😀", "it's", "#"]), min_size=1, max_size=3)

parts = st.lists(st.tuples(words, words, st.sampled_from(["NEG", "NEU", "POS"])), min_size=1, max_size=3)

FULL = {"NEG": "negative", "NEU": "neutral", "POS": "positive"}


def write_post(directory, form, tokens, spans):
    text = " ".join(tokens)
    offsets = [(len(" ".join([*tokens[:a], ""])), len(" ".join(tokens[:b])), p) for a, b, p in spans]
    templates = [(text[:a] + "$T$" + text[b:], text[a:b], p) for a, b, p in offsets]
    sheet = [["Post", "start", "end", "Aspect", "Sentiment"], *([text, a, b, text[a:b], p] for a, b, p in offsets)]
    tags = [next((p for a, b, p in spans if a <= i < b), None) for i in range(len(tokens))]
    path = directory / f"train.{form.split()[-1]}"
    if form == "jsonl":
        write_json_lines(
            path, [{"text": text, "aspects": [{"start": a, "end": b, "polarity": p} for a, b, p in offsets]}]
        )
    elif form == "joint json":
        aspects = [{"from": a, "to": b, "polarity": p} for a, b, p in spans]
        write_file(path, json.dumps([{"words": tokens, "image_id": "1.jpg", "aspects": aspects}], indent=1))
    elif form == "twitter tsv":
        rows = "".join(f"1\t{list(FULL).index(p)}\t1.jpg\t{sentence}\t{term}\n" for sentence, term, p in templates)
        write_file(path, "index\t#1 ImageID\t#2 String\t#2 String\n" + rows)
    elif form == "tombert txt":
        write_file(path, "".join(f"{s}\n{term}\n{list(FULL).index(p) - 1}\n1.jpg\n" for s, term, p in templates))
    elif form == "apc":
        write_file(path, "".join(f"{sentence}\n{term}\n{FULL[p].title()}\n" for sentence, term, p in templates))
    elif form == "e2e txt":
        write_file(
            path, "other####" + " ".join(f"{w}={f'T-{p}' if p else 'O'}" for w, p in zip(tokens, tags, strict=True))
        )
    elif form == "atepc":
        marks = ["B-ASP" if i in [a for a, _, _ in spans] else "I-ASP" if p else "O" for i, p in enumerate(tags)]
        blocks = [
            "\n".join(f"{w} {marks[i]} {FULL[p] if a <= i < b else -100}" for i, w in enumerate(tokens))
            for a, b, p in spans
        ]
        write_file(path, "\n\n".join(blocks))
    elif form == "xml":
        terms = "".join(
            f'<aspectTerm term={quoteattr(text[a:b])} polarity="{FULL[p]}" from="{a}" to="{b}"/>' for a, b, p in offsets
        )
        write_file(
            path,
            f"<sentences><sentence><text>{escape(text)}</text><aspectTerms>{terms}</aspectTerms></sentence></sentences>",
        )
    elif form == "xlsx":
        write_workbook(path, [["A title"], [], *sheet])
    else:
        write_table(path, sheet, delimiter={"csv": ",", "semicolon csv": ";", "tsv": "\t"}[form])
    return path, text, [(a, b, FULL[p]) for a, b, p in offsets]


@pytest.mark.parametrize(
    "form",
    [
        "jsonl",
        "joint json",
        "twitter tsv",
        "tombert txt",
        "apc",
        "e2e txt",
        "atepc",
        "xml",
        "xlsx",
        "csv",
        "semicolon csv",
        "tsv",
    ],
)
@settings(max_examples=25)
@given(parts=parts)
def test_every_post_format_gives_the_same_record(form, parts, tmp_path_factory):
    tokens, spans = [], []
    for plain, aspect, polarity in parts:
        spans.append((len(tokens + plain), len(tokens + plain + aspect), polarity))
        tokens += plain + aspect
    path, text, expected = write_post(tmp_path_factory.getbasetemp(), form, tokens, spans)
    assert [(post.text, post.aspects) for post in load_records(path)] == [(text, expected)]


@pytest.mark.parametrize("form", ["mmsa", "mag-bert", "cm-bert", "label.csv", "csd"])
@settings(max_examples=15)
@given(label=st.integers(-15, 15).map(lambda n: n / 5), steps=st.integers(1, 4), protocol=st.integers(2, 5))
def test_every_clip_format_gives_the_same_record(form, label, steps, protocol, tmp_path_factory):
    directory, spoken = tmp_path_factory.mktemp("clips"), ["so", "very", "good", "indeed"][:steps]
    text, features = " ".join(spoken), np.arange(1.0, 1 + 2 * steps).reshape(steps, 2)
    padded = np.pad(features, ((2, 1), (0, 0)))[None]
    if form == "mmsa":
        split = {"id": np.array(["_v$_$1"], object), "raw_text": np.array([text]), "audio": padded}
        write_file(
            directory / "a.pkl", pickle.dumps({"valid": split | {"regression_labels": [np.float64(label)]}}, protocol)
        )
    elif form == "mag-bert":
        write_file(
            directory / "a.pkl",
            pickle.dumps({"dev": [((spoken, None, features), np.array([[label]]), "_v[0]")]}, protocol),
        )
    elif form == "cm-bert":
        write_file(directory / "text/dev.tsv", f"text\tlabel\n{text} \t{label}\n")
        write_file(directory / "audio/MOSI_cmu_audio_CLS.pickle", pickle.dumps((None, padded, None), protocol))
    elif form == "label.csv":
        write_file(directory / "Raw/_v/1.mp4", "")
        write_file(
            directory / "label.csv",
            f"video_id,clip_id,text,label,label_T,annotation,mode\n_v,1,{text},{label},,Positive,valid\n",
        )
    else:
        times = np.arange(steps + 1.0)[:, None] + [0, 1]
        tokens = np.array([[word.encode()] for word in [*spoken, "sp"]])
        files = {"Labels": ([[label]], [[0, 9]]), "Words": (tokens, times), "COVAREP": (features, times[:-1])}
        for name, (values, intervals) in files.items():
            with h5py.File(directory / f"{name}.csd", "w") as file:
                file["any/data/_v/features"], file["any/data/_v/intervals"] = values, intervals
    (clip,) = load_records(directory, Utterance)
    assert (clip.text, clip.label, clip.split) == (text, label, None if form == "csd" else "dev")
    assert clip.group == (None if form == "cm-bert" else "_v")
    if form == "label.csv":
        assert (clip.id, clip.audio) == ("_v_1", directory / "Raw/_v/1.mp4")
    else:
        np.testing.assert_array_equal(clip.audio_features, features)


def test_pickle_cannot_run_code(tmp_path):
    class MakesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(MabsaError, match="only plain containers and arrays"):
        load_records(write_file(tmp_path / "a.pkl", pickle.dumps({"train": MakesDirectory()})), Utterance)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Message,label\nx,POS\n", "--column text=NAME"),
        ("a.csv", "tweet,review,label\nx,y,POS\n", "could each be the text"),
        ("a.csv", "text,text,label\nx,y,POS\n", "columns 1 and 2 have the same name"),
        ("a.csv", "text,label\nx,1\n", "the numbers 1, whose meaning"),
        ("a.csv", "text,label\nx,POS\n".encode("utf-16"), "--encoding utf-16"),
        ("a.csv", "text,brand,label\nx,Nike,POS\n", "does not mention 'Nike'"),
        ("a.txt", "a\tb\nc\td\n", "no known format. Add a header, or set `format`"),
        ("a.jsonl.gz", "text", "cannot be read or decompressed"),
        ("a.jsonl", '{"text": "a", "b": ' + "[" * 65 + "]" * 65 + "}", "limit of 64 levels"),
        ("a.csv", "text,label,split\nx,POS,train\ny,POS,\n", "line 3: its split is empty"),
        ("a.csv", "text,label\n", "no rows"),
        (
            "a.csv",
            "text,brand,label\nNike,Nike,POS\nno brand,,\nEnd of export\n",
            "1 invalid row.*\n.*line 4: no label",
        ),
        ("a.jsonl", '{"text": "ab", "aspects": [{"start": 1, "end": 3, "polarity": "POS"}]}', "outside the text"),
        ("a.jsonl", '{"text": "ab", "aspects": [{"start": 0, "end": 1, "text": "b", "polarity": "POS"}]}', "not 'b'"),
        ("a.jsonl", json.dumps({"text": "a" * 200_001, "aspects": []}), "over the limit"),
        ("a.xml", "<sentences>", "not well-formed"),
        ("a.xlsx", "text", "not a readable XLSX"),
        ("a.docx", "text", "not a known extension"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ambiguous_or_invalid_file_names_the_cause(name, content, message, tmp_path):
    with pytest.raises(MabsaError, match=message):
        load_records(write_file(tmp_path / name, content))


def test_table_of_brands_with_mapped_columns(tmp_path):
    text = "Nike, not Nikes: Nike and puma"
    path = tmp_path / "a.csv"
    write_table(
        path,
        [
            ["Message", "text", "Who", "Feel", "photo"],
            [text, "?", "Nike", "POS", "a.jpg"],
            [text, "?", "Puma", "neg", "a.jpg"],
        ],
    )
    (post,) = load_records(
        path, columns={"text": "message", "aspect": "Who", "polarity": "Feel"}, media_root=Path("media")
    )
    assert post.aspects == [(0, 4, "positive"), (17, 21, "positive"), (26, 30, "negative")]
    assert post.image == Path("media/a.jpg")
    with pytest.raises(MabsaError, match="no column 'Whom'"):
        load_records(path, columns={"aspect": "Whom"})


def test_posts_with_one_text_and_their_own_aspect_lists_stay_apart(tmp_path):
    rows = [{"text": "ab", "aspects": [{"text": "ab", "polarity": polarity}]} for polarity in ("POS", "NEG")]
    assert len(load_records(write_json_lines(tmp_path / "a.jsonl", rows))) == 2


def test_twitter_image_directories(tmp_path):
    for year in ("twitter2015", "twitter2017"):
        write_file(
            tmp_path / "data" / year / "train.tsv",
            f"index\t#1 Label\t#2 ImageID\t#3 String\t#3 String\n1\t0\t1.jpg\t$T$\t{year}\n",
        )

    def get_images(**options):
        return [post.image for post in load_records(tmp_path / "data", **options)]

    assert get_images() == [None, None]
    old, new = (
        write_file(tmp_path / "all" / name / "1.jpg", "") for name in ("twitter2015_images", "twitter_subimages")
    )
    assert get_images(media_root=tmp_path / "all") == [old, new]
    assert get_images(media_root=old.parent) == [old, None]
    beside = write_file(tmp_path / "data" / "twitter2017_images" / "1.jpg", "")
    assert get_images() == [None, beside]


def test_check_data_names_file_and_row(tmp_path):
    good = {"text": "a b", "aspects": [{"start": 0, "end": 1, "polarity": "POS"}]}
    write_json_lines(tmp_path / "train.jsonl", [good, {**good, "text": ""}, {**good, "text": "c", "image": "lost.jpg"}])
    write_json_lines(tmp_path / "test.jsonl", [good, {**good, "aspects": [{"start": 2, "end": 9, "polarity": "POS"}]}])
    report = check_data(tmp_path)
    assert report["data_sets"][tmp_path.name]["train"] == {
        "rows": 2,
        "with_media": 1,
        "negative": 0,
        "neutral": 0,
        "positive": 2,
    }
    offsets = [Path(message.partition(": ")[0]).name for message in report["errors"] + report["warnings"]]
    assert offsets == ["train.jsonl, line 2", "test.jsonl, line 2", "train.jsonl, line 3", "test.jsonl, line 1"]


def get_aspects(data, **options):
    posts = load_records(data, **options)
    return [(post.text[start:end], start, end, label) for post in posts for start, end, label in post.aspects]


SOUP, SERVICE = ("soup", 4, 8, "positive"), ("Service", 0, 7, "negative")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("setfit.jsonl", [("coffee", 40, 46, "negative"), SOUP, ("bread", 28, 33, "negative")]),
        ("aste-v2.txt", [("Delivery", 0, 8, "negative"), ("kettle", 4, 10, "positive"), ("lid", 30, 33, "negative")]),
        ("pyabsa-inference.txt", [SERVICE, SOUP]),
        ("doccano.jsonl", [SERVICE, SOUP]),
        ("label-studio.json", [SOUP]),
        ("three-lines.raw", [("battery", 4, 11, "negative"), ("screen", 4, 10, "positive")]),
        ("semeval16-two-categories.xml", [("waiter", 4, 10, "positive"), ("terrace", 4, 11, "negative")]),
    ],
)
@pytest.mark.parametrize("compressed", [False, True])
def test_aspects_of_other_tools(name, expected, compressed, tmp_path):
    path = (
        write_file(tmp_path / f"{name}.gz", gzip.compress((CASES / name).read_bytes())) if compressed else CASES / name
    )
    assert get_aspects(path) == expected


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.tsv", '638060586258038784\tnew york\t-2\t"New York\\u002c ugh"\n', [("New York", 0, 8, "negative")]),
        (
            "a.csv",
            """S No.,Title,Decisions,Words\n1,Moody's cuts,"{'Moody's': 'neutral'}",2\n""",
            [("Moody's", 0, 7, "neutral")],
        ),
        (
            "a.jsonl",
            '{"sentence_normalized": "So Cruz won", '
            '"targets": [{"from": 2, "to": 6, "mention": "Cruz", "polarity": 6.0}]}',
            [("Cruz", 3, 7, "positive")],
        ),
    ],
    ids=["semeval-topics", "sentfin", "newsmtsc"],
)
def test_targeted_corpora_are_not_exhaustive(name, content, expected, tmp_path):
    assert get_aspects(write_file(tmp_path / name, content)) == expected
    assert [post.exhaustive for post in load_records(tmp_path / name)] == [False]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "638060586258038784\tpositive\tso good\n"),
        ("a.dat", "so good $LABEL$ Positive\n"),
        ("a.jsonl", '{"text": "so good", "label": ["positive"], "Comments": []}'),
        ("a.jsonl", '{"text": "so good", "accept": ["POSITIVE"], "answer": "accept"}'),
    ],
)
def test_whole_post_formats(name, content, tmp_path):
    (post,) = load_records(write_file(tmp_path / name, content))
    assert (post.text, post.polarity, post.aspects) == ("so good", "positive", None)


def test_marked_aspects_are_targets():
    rows = [row.values for row in read_rows(CASES / "pyabsa-inference.txt")]
    assert [(row["text"], row["targets"]) for row in rows] == [
        ("The soup was lovely .", [{"start": 4, "end": 8}]),
        ("Service was slow .", [{"start": 0, "end": 7}]),
    ]


def test_api_page_gives_its_posts():
    assert [row.values["text"] for row in read_rows(CASES / "api-page.jsonl")] == ["Go Lakers", "Wembley was freezing"]


def test_rejected_annotations_are_skipped_and_counted():
    (dataset,) = load_datasets(CASES / "prodigy-rejected.jsonl")
    assert [post.text for post in dataset.records] == ["The soup was lovely"]
    assert [warning.rpartition("'")[0][-6:] for warning in dataset.warnings] == ["reject", "ignore"]


def test_missing_placeholder_invalidates_only_its_own_record():
    rows = list(read_rows(CASES / "no-placeholder.apc"))
    assert [(row.source_location[-6:], bool(row.error)) for row in rows] == [
        ("line 1", False),
        ("line 4", True),
        ("line 7", False),
    ]


def test_conflicting_and_nested_spans_follow_one_rule(tmp_path):
    spans = [(0, 4, "POS"), (0, 8, "NEG"), (0, 8, "NEG"), (13, 17, "POS"), (13, 17, "NEU"), (5, 12, "NEU")]
    row = {"text": "Nike Air and Puma", "aspects": [{"start": a, "end": b, "polarity": p} for a, b, p in spans]}
    (dataset,) = load_datasets(write_json_lines(tmp_path / "a.jsonl", [row]))
    assert dataset.records[0].aspects == [(0, 8, "negative")]
    assert "1 span with conflicting labels, and 2 that overlap" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("categories-only.xml", "errors", "no row has an aspect with a span"),
        ("filldown.csv", "errors", "line 3: the column 'brand' is empty"),
        ("utf16-offsets.jsonl", "warnings", "'up w'; its offsets may count UTF-16 units"),
    ],
)
def test_check_data_reports_doubtful_labels(name, kind, message):
    assert any(message in one for one in check_data(CASES / name)[kind])


def test_aspects_that_share_a_word_are_counted(tmp_path):
    assert not [one for one in check_data(CASES / "encoding" / "thai.jsonl")["warnings"] if "span" in one]
    aspects = [{"start": 0, "end": 4, "polarity": "POS"}, {"start": 4, "end": 8, "polarity": "NEG"}]
    report = check_data(write_json_lines(tmp_path / "a.jsonl", [{"text": "NikePuma", "aspects": aspects}]))
    assert any(one.startswith("1 span in the same word") for one in report["warnings"])


@pytest.mark.parametrize(
    ("name", "message"),
    [("deep.json", "limit of 64 levels"), ("dupcols.csv", "limit of 2,000"), ("dup.csv", "1 and 2 have the same name")],
)
def test_limits_are_named(name, message):
    with pytest.raises(MabsaError, match=message):
        check_data(CASES / name)


def test_format_overrides_detection(tmp_path):
    path = write_file(tmp_path / "export", "a\tb\nc\td\n")
    assert [row.values for row in read_rows(path, ReadOptions(format="text"))] == [{"text": "a\tb"}, {"text": "c\td"}]
    with pytest.raises(MabsaError, match="`format` must be one of apc, api-pages"):
        read_rows(path, ReadOptions(format="excel"))


def test_lone_carriage_return_ends_a_line_only_where_most_do(tmp_path):
    assert len(list(read_rows(CASES / "encoding" / "lone-cr.txt"))) == 2
    assert len(list(read_rows(write_file(tmp_path / "a.txt", "a\rb\rc\n")))) == 3
