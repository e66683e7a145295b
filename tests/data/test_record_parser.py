"""Rows for prediction, as exports give them."""

import pytest
from synthetic_data import CASES, write_json_lines

from mabsa_tf import MabsaError, ReadOptions, read_rows
from mabsa_tf.data.frames import read_objects
from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.data.records import Url
from mabsa_tf.tasks.posts.schema import Post


def parse_posts(source, **options):
    """Get each row's record, or its error message."""
    parser = RecordParser(Post, ReadOptions(**options), labelled=False)
    rows = read_objects(source) if isinstance(source, list) else read_rows(CASES / source, parser.options)
    posts = []
    for row in parser.check_rows(rows):
        try:
            posts.append(parser.parse_row(row))
        except MabsaError as error:
            posts.append(str(error).partition(": ")[2])
    return posts


def get_targets(post):
    return [post.text[start:end] for start, end, _ in post.targets]


def test_brand_column_gives_targets():
    *absent, cola, burger, clothes, both, empty = parse_posts("brand-targets.csv", columns={"target": "Brand"})
    assert absent == [f"the text does not mention '{name}'" for name in ("Apple", "Meta", "Ford")]
    assert list(map(get_targets, (cola, burger, clothes, both))) == [
        ["Coca Cola"],
        ["McDonald’s"],
        ["H&amp;M"],
        ["Nike", "Adidas"],
    ]
    assert (empty.targets, empty.warnings) == (None, ["the column 'Brand' is empty, so aspects were extracted"])


def test_absent_target_is_named_and_the_others_are_kept():
    _, post = parse_posts("encoding/target-list.jsonl")
    assert (get_targets(post), post.warnings) == (["Adidas"], ["the text does not mention 'Puma'"])


def test_class_column_named_target_is_not_a_target():
    assert all("the column 'target' holds" in message for message in parse_posts("s140.csv"))
    assert [post.targets for post in parse_posts("s140.csv", columns={"target": ""})] == [None] * 3


def test_truncated_tweet_gives_its_full_text():
    assert parse_posts("truncated-tweet.jsonl")[0].text.endswith("Eurostar is a disgrace")
    start = "a long day of waiting around for"
    note, retweet, lost, other = parse_posts(
        [
            {"text": f"{start}…", "note_tweet": {"text": f"{start} Eurostar"}},
            {"text": f"RT @a: {start}…", "retweeted_status": {"extended_tweet": {"full_text": f"{start} Eurostar"}}},
            {"text": f"{start}…", "truncated": True},
            {"text": "A headline", "full_text": "An unrelated article"},
        ]
    )
    assert (note.text, retweet.text, other.text) == (f"{start} Eurostar", f"RT @a: {start} Eurostar", "A headline")
    assert lost.warnings == ["the text is truncated, and the row has no full text"]


def test_column_may_be_a_dotted_path(tmp_path):
    path = write_json_lines(tmp_path / "a.jsonl", [{"post": {"body": "Go Lakers"}, "media": [{"file": "a.jpg"}]}])
    (post,) = parse_posts(path, columns={"text": "post.body", "image": "media.0.file"})
    assert (post.text, post.image) == ("Go Lakers", tmp_path / "a.jpg")
    with pytest.raises(MabsaError, match=r"no column 'media\.1\.file'"):
        parse_posts(path, columns={"text": "post.body", "image": "media.1.file"})


def test_several_images_are_an_error():
    *several, url, one, none = parse_posts("multi-image.jsonl")
    assert [message.startswith("a row takes one file") for message in several] == [True] * 3
    assert (type(url.image), one.image, none.image) == (Url, CASES / "a.jpg", None)


def test_media_as_bytes_and_path():
    posts = parse_posts([{"text": "a", "image": {"bytes": data, "path": "a.jpg"}} for data in (b"JPEG", None)])
    assert [posts[0].image, posts[1].image.name] == [b"JPEG", "a.jpg"]
