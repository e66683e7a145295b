"""The codec for utterances."""

from mabsa_tf.configs import UtteranceConfig
from mabsa_tf.preprocessing.words import split_speech
from mabsa_tf.tasks.codec import Codec
from mabsa_tf.tasks.utterances import heads  # noqa: F401  (registers them)
from mabsa_tf.tasks.utterances.schema import Utterance


class UtteranceCodec(Codec[UtteranceConfig]):
    base_record_class = Utterance
    split_words = split_speech
