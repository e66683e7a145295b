import numpy as np
import pytest
import tensorflow as tf

import mabsa_tf
from mabsa_tf.preprocessing.batching import make_shuffled_batches
from mabsa_tf.training.pipeline import Batches


def test_batches_cover_each_row_once_with_little_padding():
    lengths = np.random.default_rng(0).integers(5, 60, 1003)
    batches = make_shuffled_batches(lengths, 10, (0, 0))
    assert sorted(np.concatenate(batches)) == list(range(1003))
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.05 * lengths.sum()
    assert set(batches[0]) != set(make_shuffled_batches(lengths, 10, (0, 1))[0])


@pytest.mark.parametrize(("min_steps", "repeat_count"), [(0, 1), (12, 1), (13, 2), (30, 3), (10_000, 10)])
def test_epoch_repeats_a_small_dataset(min_steps, repeat_count, make_tiny_config):
    config = make_tiny_config("bert-text", batch_size=2)
    codec = mabsa_tf.build_codec(config, [{"text": f"we {index}", "label": -0.5} for index in range(20)])
    examples = codec.encode_records([codec.record_class(text="we saw", label=index / 8) for index in range(24)])
    batches = Batches(codec, examples, min_steps=min_steps)
    seen = np.concatenate([labels["score"] for _, labels in batches.make_dataset(tf.data.Dataset.range(2))])
    assert batches.steps == 12 * repeat_count
    orders = (8 * seen).reshape(2 * repeat_count, 24)
    assert (np.sort(orders) == np.arange(24)).all()
    assert len(np.unique(orders, axis=0)) == 2 * repeat_count


def test_dataset_names_the_settings_that_its_data_needs(make_tiny_config, synthetic_datasets):
    with pytest.raises(mabsa_tf.MabsaError, match="'audio': 'recordings', 'audio_width': 18"):
        mabsa_tf.make_dataset(make_tiny_config("lg-bert"), synthetic_datasets["utterances"])


def test_dataset_is_reshuffled_in_each_epoch(make_tiny_config):
    rows = [{"text": f"we {index}", "label": index / 20 - 1, "split": "train"} for index in range(40)]
    dataset = mabsa_tf.make_dataset(make_tiny_config("bert-text"), [*rows, {"text": "x", "label": -1, "split": "dev"}])
    first, second = (np.concatenate([labels["score"] for _, labels in dataset]) for _ in range(2))
    assert sorted(first) == sorted(second) == pytest.approx([row["label"] for row in rows])
    assert list(first) != list(second)


def test_sample_weights_exclude_padding(make_tiny_config, synthetic_datasets):
    dataset = mabsa_tf.make_dataset(make_tiny_config("chifn"), synthetic_datasets["posts"], "dev", sample_weights=True)
    inputs, labels, weights = next(iter(dataset))
    assert np.min(inputs["word_mask"]) == np.min(labels["tag_logits"]) == 0
    np.testing.assert_array_equal(weights["tag_logits"], inputs["word_mask"])
