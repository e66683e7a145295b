"""Responses of Twitter's and similar APIs, each of which wraps a list of posts."""

from collections.abc import Iterator
from typing import Any

from mabsa_tf.data.readers.base import Reader
from mabsa_tf.data.readers.json_files import JSON_SUFFIXES, convert_json_items, match_json_items
from mabsa_tf.data.rows import Row, Values

_LIST_KEYS = ("data", "statuses")


def _get_posts(page: Values) -> Any:
    posts: object = next((page[key] for key in _LIST_KEYS if key in page), [] if "meta" in page else None)
    return [posts] if isinstance(posts, dict) else posts


def _matches_page(item: Values) -> bool:
    posts = _get_posts(item)
    return "text" not in item and isinstance(posts, list) and any(isinstance(post, dict) for post in posts)


def _convert_page(row: Row) -> Iterator[Row]:
    for number, post in enumerate(_get_posts(row.values), 1):
        yield Row(f"{row.source_location}, post {number}", dict(post), row.directory)


API_PAGES = Reader(
    "api-pages",
    JSON_SUFFIXES,
    convert_json_items(_convert_page, "a list of posts under 'data'"),
    match_json_items(_LIST_KEYS, _matches_page),
)
