"""A teacher's outputs as training targets."""

from collections.abc import Sequence

from mabsa_tf.data.datasets import raise_for_row_errors
from mabsa_tf.data.records import Record
from mabsa_tf.errors import MabsaError
from mabsa_tf.inference.engines import SAVED_MODEL_ENGINE
from mabsa_tf.inference.model import Model
from mabsa_tf.tasks import Codec
from mabsa_tf.tasks.heads import TeacherOutput
from mabsa_tf.training.plan import TrainingRun


def _predict_teacher_outputs(teacher: Model, records: Sequence[Record], weight: float) -> list[TeacherOutput]:
    outputs, errors = [], list[str]()
    for prediction in teacher.predict_records(records, "Predicting with the teacher"):
        outputs.append(TeacherOutput(prediction.example.words, prediction.outputs, weight))
        errors += filter(None, [prediction.example.error])
    raise_for_row_errors(errors)
    return outputs


def get_teacher_outputs(run: TrainingRun, codec: Codec, records: Sequence[Record]) -> list[TeacherOutput]:
    """Get the teacher's outputs for the training `records`; none if the run has no teacher.

    In fine-tuning on rows that label only some aspects, the base model is the teacher of the unlabelled words. They
    get no loss at first, and then only for moving away from what the model knew.
    """
    if run.teacher:
        teacher = Model(run.teacher.path)
        if missing := {head.key for head in codec.heads} - {head.key for head in teacher.codec.heads}:
            raise MabsaError(
                f"The teacher has no {missing.pop()} output, but the data has such labels. Use its kind of data."
            )
        return _predict_teacher_outputs(teacher, records, run.config.teacher_weight)
    if run.base_model and run.uses_base_model_targets:
        return _predict_teacher_outputs(Model(run.base_model.path, SAVED_MODEL_ENGINE), records, weight=0)
    return []
