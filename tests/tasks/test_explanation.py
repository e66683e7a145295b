"""Explanations, on stub networks whose dependence on each input is known."""

import math
import shutil

import numpy as np
import pytest
from stub_models import make_extended_model, make_png, make_post_model, make_utterance_model
from synthetic_data import CASES, make_tone, write_audio, write_file

import mabsa_tf
from mabsa_tf.cli.main import main


@pytest.fixture
def audio_path(tmp_path):
    return write_audio(tmp_path / "tone.wav", make_tone(200, 0.5))


def test_heat_map_marks_only_the_deciding_region(tiny_bert):
    model, item = make_post_model(tiny_bert), {"text": "we saw paris", "image": make_png()}
    explanation = model.explain(item)
    assert explanation.to_dict()["looks"] == [
        {
            "subject": "paris",
            "polarity": "positive",
            "confidence": 0.8,
            "polarity_without_photo": "negative",
            "confidence_without_photo": 0.8,
            "relevance": 0.7,
            "regions": [[0, 0, 0.7, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],
        }
    ]
    assert explanation.relevance == explanation.to_dict()["relevance"] == 0.7
    assert [explanation.result, explanation.without_photo] == model.predict([item, "we saw paris"])


def test_post_without_image_has_no_attribution(tiny_bert):
    fields = make_post_model(tiny_bert).explain("paris").to_dict()
    assert [fields[name] for name in ("relevance", "looks", "without_photo")] == [None, [], None]


def test_aspects_and_whole_post_are_explained_with_user_labels(tiny_bert):
    model = make_post_model(tiny_bert, labels=["anger", "joy"], predicts_polarity=True)
    looks = model.explain({"text": "paris", "image": make_png()}).to_dict()["looks"]
    assert [(one["subject"], one["label"], one["label_without_photo"], one["relevance"]) for one in looks] == [
        ("paris", "joy", "anger", 0.6),
        ("The whole post", "joy", "anger", 0.6),
    ]


def test_word_weights_and_audio_contribution(tiny_bert, audio_path):
    model = make_utterance_model(tiny_bert)
    explanation = model.explain({"text": "good  we bad xyz", "audio": audio_path})
    assert {word.text: word.weight for word in explanation.words} == {"good": 2, "we": 0, "bad": -0.5, "xyz": -0.75}
    assert (explanation.result.score, explanation.score_without_sound, explanation.sound_share) == (1, 0.75, 0.25)
    assert model.explain("good").sound_share is None


def test_word_weight_is_averaged_over_windows(tiny_bert):
    # Only the second of the two windows has the word, and it has 17 of their 47 words.
    weights = [word.weight for word in make_utterance_model(tiny_bert).explain("we " * 39 + "good").words]
    assert weights == pytest.approx([0] * 39 + [2 * 17 / 47], abs=1e-4)


def test_weights_are_on_the_score_range(tiny_bert, audio_path):
    explanation = make_utterance_model(tiny_bert, score_range=[0, 12]).explain({"text": "good", "audio": audio_path})
    assert (explanation.result.score, explanation.score_without_sound, explanation.words[0].weight) == (10.5, 10, 4)
    assert explanation.sound_share == pytest.approx(0.5 / (0.5 + 4), abs=1e-4)


def test_classifier_weights_are_changes_of_probability(tiny_bert):
    explanation = make_utterance_model(tiny_bert, labels=["anger", "joy"]).explain("good we")
    assert explanation.result.label == "joy"
    assert [word.weight for word in explanation.words] == pytest.approx([1 / (1 + math.exp(-2)) - 0.5, 0], abs=1e-4)


def test_registered_modality_and_head_are_explained(tiny_bert):
    fields = make_extended_model(tiny_bert).explain({"text": "we", "attachment": b"abc"}).to_dict()
    assert (fields["result"]["urgency"], fields["without_modalities"]) == (4, {"attachment": {"urgency": 1}})


def test_thumbnail_keeps_the_aspect_ratio(tiny_bert):
    explanation = make_post_model(tiny_bert).explain({"text": "paris", "image": np.zeros((300, 896, 3), np.uint8)})
    assert explanation.thumbnail.shape == (150, 448, 3)


@pytest.mark.parametrize(("item", "message"), [({"Tweet": "we " * 400}, "1,000 characters"), ("\u200b", "is empty")])
def test_unexplainable_text_is_rejected(item, message, tiny_bert):
    with pytest.raises(mabsa_tf.MabsaError, match=message):
        make_post_model(tiny_bert).explain(item)


def test_save_replaces_only_an_earlier_output(tiny_bert, tmp_path):
    explanation, path = make_post_model(tiny_bert).explain("paris"), write_file(tmp_path / "mine.html", "my page")
    with pytest.raises(mabsa_tf.MabsaError, match="--overwrite"):
        explanation.save(path)
    assert path.read_text() == "my page"
    explanation.save(path, overwrite=True)
    explanation.save(path)
    assert "paris" in path.read_text()


def test_explain_command_writes_a_page_or_gives_the_reason(tmp_path, capsys):
    shutil.unpack_archive(CASES.with_name("format_v1") / "features.tar.xz", tmp_path)
    command = ["explain", str(tmp_path / "features"), "--engine", "optimized", "--text", "we saw paris", "--output"]
    page = tmp_path / "new" / "page.html"
    assert main([*command, str(page.with_suffix(".csv"))]) == main([*command, str(page), "--image", "a.png"]) == 1
    stderr = capsys.readouterr().err
    assert ("ends in .html" in stderr, "have no image" in stderr, page.parent.exists()) == (True, True, False)
    assert main([*command, str(page)]) == 0
    assert "An int8 engine" in page.read_text()
