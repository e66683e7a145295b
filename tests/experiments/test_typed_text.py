from types import SimpleNamespace

import pytest

from experiments.typed_text import compute_joint_f1, detokenize_post
from mabsa_tf import Aspect, Result


def test_detokenize_post_shifts_offsets():
    post = {"text": "RT @ fan : it ' s # Wembley !", "aspects": [{"start": 18, "end": 27, "polarity": "neutral"}]}
    assert detokenize_post(post) == {
        "text": "RT @fan: it’s #Wembley!",
        "aspects": [{"start": 14, "end": 22, "polarity": "neutral"}],
    }


def test_compute_joint_f1_scores_every_post():
    posts = [{"text": text, "aspects": [{"start": 0, "end": 5, "polarity": "neutral"}]} for text in ("Paris", "Tokyo")]
    aspects = [Aspect(text="Paris", start=0, end=5, polarity="neutral", confidence=1.0)]
    model = SimpleNamespace(predict=lambda _: [Result(text="Paris", aspects=aspects), Result(text="Tokyo", aspects=[])])
    assert compute_joint_f1(model, posts) == pytest.approx(2 / 3)
