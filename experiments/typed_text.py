"""Score pre-tokenized tweets and their detokenized form: python -m experiments.typed_text MODEL FILE"""

import re
import sys
import tempfile
from bisect import bisect_left
from pathlib import Path

import mabsa_tf
from experiments.json_lines import JsonObject, write_json_lines
from experiments.record import write_result
from experiments.reproduce.variants import Rows, get_rows

# Spaces added by tokenization: after # and @, around apostrophes, and before hyphens and closing punctuation.
_ADDED_SPACE = re.compile(
    r"(?<=[#@$(“]) | (?=[.,!?:;%)”])|(?<=\w) (?=['’] (?:s|t|m|d|re|ve|ll)\b)|(?<=\w ['’]) | (?=- \w)"
)


def detokenize_post(post: JsonObject) -> JsonObject:
    """Remove the added spaces, and shift the aspects' offsets to match."""
    removed_indices = [match.start() for match in _ADDED_SPACE.finditer(post["text"])]
    aspects = [
        aspect | {key: aspect[key] - bisect_left(removed_indices, aspect[key]) for key in ("start", "end")}
        for aspect in post["aspects"]
    ]
    return post | {"text": _ADDED_SPACE.sub("", post["text"]).replace("'", "’"), "aspects": aspects}


def compute_joint_f1(model: mabsa_tf.Model, posts: Rows) -> float:
    """Score all `posts`. `evaluate` would leave out a repeated training row, but only in its original form."""
    predictions = [result.to_dict() for result in model.predict(posts)]
    with tempfile.TemporaryDirectory() as directory:
        gold_path = write_json_lines(Path(directory, "gold.jsonl"), posts)
        return mabsa_tf.score(gold_path, write_json_lines(Path(directory, "predictions.jsonl"), predictions))[
            "joint_f1"
        ]


def main(model_directory: str, data_path: str) -> None:
    model, posts = mabsa_tf.load(model_directory, "reference"), get_rows(mabsa_tf.read_splits(data_path))
    forms = {"pre_split": posts, "typed": list(map(detokenize_post, posts))}
    scores = {name: compute_joint_f1(model, rows) for name, rows in forms.items()}
    changed_count = sum(before["text"] != after["text"] for before, after in zip(*forms.values(), strict=True))
    write_result("typed-text", {"rows": len(posts), "rows_changed": changed_count, "joint_f1": scores})
    print(changed_count, "of", len(posts), "tweets changed;", scores)


if __name__ == "__main__":
    main(*sys.argv[1:])
