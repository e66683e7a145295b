"""Dependency graphs over our own words, from spaCy."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mabsa_tf.errors import MabsaError

_UNUSED_COMPONENTS = ["tagger", "morphologizer", "attribute_ruler", "lemmatizer", "ner", "senter"]


class DependencyParser:
    """The parser of the spaCy pipeline that `source` names or contains."""

    def __init__(self, source: str | Path) -> None:
        import spacy

        try:
            self._pipeline = spacy.load(source, exclude=_UNUSED_COMPONENTS)
        except OSError as error:
            command = shlex.join([sys.executable, "-m", "spacy", "download", str(source)])
            raise MabsaError(f"The spaCy parser '{source}' is not installed. Install it with: {command}") from error
        if "parser" not in self._pipeline.pipe_names:
            raise MabsaError(f"The spaCy pipeline '{source}' has no dependency parser; try en_core_web_sm.")

    def save(self, directory: Path) -> None:
        self._pipeline.to_disk(directory)

    def compute_adjacencies(self, sentences: Iterable[list[str]]) -> list[np.ndarray]:
        """Compute, for each list of words, the symmetric 0/1 matrix of its dependency edges, without self-loops."""
        from spacy.tokens import Doc

        matrices = []
        # Outside a memory zone, spaCy keeps every word that it has ever seen.
        with self._pipeline.memory_zone():
            for doc in self._pipeline.pipe((Doc(self._pipeline.vocab, words) for words in sentences), batch_size=64):
                indices = np.arange(len(doc))
                heads = indices + doc.to_array("HEAD").astype(np.int64)
                matrix = np.zeros((len(doc), len(doc)), np.uint8)
                matrix[indices, heads] = matrix[heads, indices] = indices != heads
                matrices.append(matrix)
        return matrices
