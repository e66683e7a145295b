"""Models with a real codec and a NumPy function as the network, whose outputs are known. None needs TensorFlow."""

import base64
import io
import json
import socket
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import numpy as np
import uvicorn
from PIL import Image

import mabsa_tf
from mabsa_tf.configs.utterances import LgBertConfig
from mabsa_tf.data.records import Record, locate_file
from mabsa_tf.modalities import EncodedModality, Modality, register_modality
from mabsa_tf.preprocessing.batching import Engine
from mabsa_tf.tasks import TASKS, OutputHead, register_output_head

TIMEOUT_SECONDS = 120


class StubModel(mabsa_tf.Model):
    def __init__(self, config, encoder_directory, forward):
        self.config, self.engine_name, self.explanation_engine_name = config, "reference", "reference"
        self.codec = TASKS[config.task].codec_class(config, encoder_directory / "tokenizer.json")
        self.forward = forward

    def get_engine(self, name=None):
        return Engine(name or self.engine_name, self.forward)


def make_post_model(encoder_directory, **overrides):
    """Each word "paris" is an aspect. It and the post get the last class with 0.8 if the third cell of the image's top
    row is white, and otherwise the first class."""
    config = mabsa_tf.get_preset("chifn").replace(parser=None, image_size=32, max_pieces=32, **overrides)
    paris, num_classes = _read_vocabulary(encoder_directory)["paris"], len(config.class_names)

    def forward(batch):
        is_white = (batch["pixels"][:, :8, 16:24].min(axis=(1, 2, 3)) == 255) & (batch["has_photo"] == 1)
        classes = np.where(np.eye(num_classes)[-is_white.astype(int)], 0.8, 0.2 / (num_classes - 1))
        is_aspect = np.take_along_axis(batch["piece_ids"], batch["word_starts"], axis=1) == paris
        tags = np.full((*is_aspect.shape, 1 + 4 * num_classes), 1e-9)
        tags[..., 0], tags[..., -num_classes:] = np.where(is_aspect, 1e-9, 1e3), classes[:, None]
        return {"tag_logits": np.log(tags), "polarity_logits": np.log(classes)}

    return StubModel(config, encoder_directory, forward)


def make_utterance_model(encoder_directory, **overrides):
    """The sum of 2 for "good", -0.5 for "bad", -0.75 for "xyz" and 0.25 for audio is the score, or the logit of the
    second of two classes."""
    config = mabsa_tf.get_preset("lg-bert").replace(audio="recordings", audio_width=18, max_pieces=32)
    vocabulary = _read_vocabulary(encoder_directory)
    weights = np.zeros(len(vocabulary))
    weights[[vocabulary[token] for token in ("good", "bad", "x", "##z")]] = 2, -0.5, -0.25, -0.5

    def forward(batch):
        score = (weights[batch["piece_ids"]] * batch["piece_mask"]).sum(1) + 0.25 * batch["audio_mask"].max(1)
        return {"score": score, "polarity_logits": score[:, None] * [0, 1]}

    return StubModel(config.replace(**overrides), encoder_directory, forward)


class AttachmentFields(Record):
    attachment: bytes | Path | None = None
    attachment_scale: float = 1.0
    attachment_preview: Path | None = None

    @classmethod
    def arrange_fields(cls, fields, context):
        fields["attachment"] = locate_file(fields.get("attachment"), context.row.directory)
        return super().arrange_fields(fields, context)


@register_modality
class AttachmentModality(Modality):
    name = file_field = "attachment"
    fields, media_types = AttachmentFields, ".bin"

    def get_absent_tensors(self):
        return {"attachment_size": np.float32(0)}

    def encode(self, record, extents, training):
        size = np.float32(len(record.attachment) * record.attachment_scale)
        return EncodedModality([{"attachment_size": size}] * len(extents))


class UrgencyFields(Record):
    label_fields = ("gold_urgency",)
    gold_urgency: float | None = None


@register_output_head
class UrgencyHead(OutputHead):
    name, fields = "urgency", UrgencyFields

    def encode_labels(self, example, teacher):
        return [{"urgency": np.float32(example.record.gold_urgency)}] * len(example.windows)

    def merge_windows(self, example, outputs):
        return outputs[0]["urgency"]

    def decode(self, example, merged):
        return {"urgency": float(merged)}


class UrgencyConfig(LgBertConfig):
    modalities: ClassVar[tuple[str, ...]] = ("attachment",)
    output_heads: ClassVar[tuple[str, ...]] = ("urgency",)


def make_extended_model(encoder_directory):
    """A registered modality and output head. The urgency is 1 plus the attachment's scaled size."""
    config = UrgencyConfig(**mabsa_tf.get_preset("lg-bert").model_dump())
    return StubModel(config, encoder_directory, lambda batch: {"urgency": 1 + batch["attachment_size"]})


def _read_vocabulary(encoder_directory):
    return json.loads((encoder_directory / "tokenizer.json").read_text())["model"]["vocab"]


def make_png(width=32, height=32):
    """A gray image in which the third cell of the top row, with a margin for resampling, is white."""
    pixels, file = np.full((32, 32, 3), 90, np.uint8), io.BytesIO()
    margin = int((width, height) != (32, 32))
    pixels[: 8 + margin, 16 - margin : 24 + margin] = 255
    Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST).save(file, "PNG")
    return file.getvalue()


def encode_base64(content):
    return base64.b64encode(content).decode()


@contextmanager
def run_server(models):
    """Serve `models` on a free loopback port, and yield the URL."""
    from mabsa_tf.serving.app import make_app

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(make_app(models), log_level="critical"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


class Gate:
    """Wraps a function, and blocks each call that `is_gated` selects until `open` is called."""

    def __init__(self, function, is_gated=lambda *_, **__: True):
        self._function, self._is_gated = function, is_gated
        self._reached, self._opened = threading.Event(), threading.Event()
        self.calls = []

    def __call__(self, *arguments, **keywords):
        self.calls.append(arguments)
        if self._is_gated(*arguments, **keywords):
            self._reached.set()
            assert self._opened.wait(TIMEOUT_SECONDS)
        return self._function(*arguments, **keywords)

    def wait_until_reached(self):
        assert self._reached.wait(TIMEOUT_SECONDS)

    def open(self):
        self._opened.set()
