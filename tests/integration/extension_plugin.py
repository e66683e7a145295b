"""A modality and an output head from outside the package, and a model that uses both."""

import keras
import numpy as np

from mabsa_tf import models
from mabsa_tf.configs import LgBertConfig
from mabsa_tf.data import Record
from mabsa_tf.modalities import EncodedModality, Modality, register_modality
from mabsa_tf.tasks import OutputHead, register_output_head


class PulseFields(Record):
    column_aliases = {"pulse": ("heart_rate",)}

    pulse: float | None = None


@register_modality
class PulseModality(Modality):
    name, fields = "pulse", PulseFields

    def fit(self, records):
        self.mean = np.mean([record.pulse for record in records])

    def save(self, directory):
        (directory / "pulse.txt").write_text(str(self.mean))

    def load(self, directory):
        self.mean = float((directory / "pulse.txt").read_text())

    def get_absent_tensors(self):
        return {"pulse": np.zeros(1, np.float32)}

    def encode(self, record, extents, training):
        return EncodedModality([{"pulse": np.float32([(record.pulse - self.mean) / 30])}] * len(extents))


class ArousalFields(Record):
    label_fields = ("arousal",)

    arousal: float | None = None


@register_output_head
class ArousalHead(OutputHead):
    name, fields, monitors = "arousal", ArousalFields, {"arousal_mae": "min"}

    def encode_labels(self, example, teacher):
        return [{"arousal": np.float32(example.record.arousal)}] * len(example.windows)

    def merge_windows(self, example, outputs):
        return np.mean([output["arousal"] for output in outputs])

    def decode(self, example, merged):
        return {"arousal": float(merged)}

    def compute_metrics(self, rows):
        return {
            "arousal_mae": float(np.mean([abs(row.result.outputs["arousal"] - row.record.arousal) for row in rows]))
        }


class ArousalConfig(LgBertConfig):
    modalities = (*LgBertConfig.modalities, "pulse")
    output_heads = ("arousal", *LgBertConfig.output_heads)

    model: str = "arousal"


def build_arousal_outputs(config, builder):
    outputs = models.build_utterance_heads(config, models.build_lg_bert_features(config, builder))
    arousal = keras.layers.Dense(1, name="arousal_regressor")(builder.get_input("pulse", (1,), "float32"))[:, 0]
    return outputs | {"arousal": models.Output(arousal, keras.losses.MeanSquaredError())}


models.register_model(ArousalConfig, build_arousal_outputs)
