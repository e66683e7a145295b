"""Explaining one input with its task's explainer."""

from collections.abc import Callable

from mabsa_tf.data.record_parser import RecordParser
from mabsa_tf.data.records import Record
from mabsa_tf.data.rows import ReadOptions, Row
from mabsa_tf.errors import MabsaError
from mabsa_tf.preprocessing.batching import Engine
from mabsa_tf.tasks import Codec, Example
from mabsa_tf.tasks.explanation import Explanation, OcclusionRunner
from mabsa_tf.tasks.posts.explanation import explain_post
from mabsa_tf.tasks.utterances.explanation import explain_utterance

MAX_EXPLAINED_CHARACTERS = 1000  # the network runs again for each word

_EXPLAINERS: dict[str, Callable[[OcclusionRunner], Explanation]] = {
    "posts": explain_post,
    "utterances": explain_utterance,
}


def parse_explained_row(codec: Codec, row: Row, options: ReadOptions) -> Record:
    """Validate a row for an explanation.

    Args:
        codec: The model's codec.
        row: The input.
        options: How columns map to fields, and where media files are.

    Returns:
        Its record. An invalid row, or a text over `MAX_EXPLAINED_CHARACTERS`, raises MabsaError.
    """
    parser = RecordParser(codec.record_class, options, labelled=False)
    (record,) = map(parser.parse_row, parser.check_rows([row]))
    if len(record.text) > MAX_EXPLAINED_CHARACTERS:
        raise MabsaError(
            f"An explanation takes a text of at most {MAX_EXPLAINED_CHARACTERS:,} characters. "
            f"Received: {len(record.text):,}."
        )
    return record


def explain_example(codec: Codec, engine: Engine, example: Example) -> Explanation:
    """Explain an encoded input.

    Args:
        codec: The model's codec.
        engine: Runs the network.
        example: The input. If it has an error, that is raised as MabsaError.

    Returns:
        The explanation.
    """
    if example.error:
        raise MabsaError(example.error)
    return _EXPLAINERS[codec.config.task](OcclusionRunner(codec, engine, example))


def explain_row(codec: Codec, engine: Engine, row: Row, options: ReadOptions) -> Explanation:
    """Validate, encode and explain a row.

    Args:
        codec: The model's codec.
        engine: Runs the network.
        row: The input.
        options: How columns map to fields, and where media files are.

    Returns:
        The explanation.
    """
    (example,) = codec.encode_records([parse_explained_row(codec, row, options)])
    return explain_example(codec, engine, example)
