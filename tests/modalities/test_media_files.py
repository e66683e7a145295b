import io
from functools import partial

import av
import numpy as np
import pytest
from PIL import Image

from mabsa_tf.data.records import Url
from mabsa_tf.modalities.audio_decoding import decode_audio
from mabsa_tf.modalities.image_decoding import load_image
from mabsa_tf.modalities.media_files import UnreadableMediaError

DECODERS = {"image": partial(load_image, size=8), "audio": partial(decode_audio, sample_rate=16_000)}


@pytest.mark.parametrize("modality", DECODERS)
def test_unreadable_media_error_gives_the_cause(modality, tmp_path, capfd):
    jpeg = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8)).save(jpeg, "JPEG")
    (tmp_path / "empty.mp3").touch()
    for source, cause in (
        (tmp_path / "missing", "missing does not exist"),
        (tmp_path, "is not a regular file"),
        (tmp_path / "empty.mp3", "empty.mp3 cannot be read"),
        (b"", "cannot be read"),
        (jpeg.getvalue()[:2000], "cannot be read"),
        (Url("https://example.invalid/a"), "never fetched; download it"),
    ):
        with pytest.raises(UnreadableMediaError, match=cause):
            DECODERS[modality](source)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("error_type", [TypeError, AttributeError, KeyError, NameError])
@pytest.mark.parametrize(("modality", "library"), [("image", Image), ("audio", av)])
def test_programming_error_propagates(modality, library, error_type, monkeypatch):
    def raise_error(*args, **kwargs):
        raise error_type("metadata_errors")

    monkeypatch.setattr(library, "open", raise_error)
    with pytest.raises(error_type, match="metadata_errors"):
        DECODERS[modality](b"contents")
