import pytest
from synthetic_data import read_json_lines, write_json_lines

import mabsa_tf


@pytest.mark.parametrize(
    ("preset", "metric"), [pytest.param("chifn", "joint_f1", marks=pytest.mark.slow), ("lg-bert", "acc2")]
)
def test_student_learns_from_unlabelled_rows(
    preset, metric, get_trained_model, make_tiny_config, synthetic_datasets, tmp_path
):
    teacher = get_trained_model(preset)
    source, media = synthetic_datasets[teacher.config.task], teacher.config.modalities[0]
    rows = {split: read_json_lines(source / f"{split}.jsonl") for split in ("train", "dev", "test")}
    # One labelled row could teach only one polarity.
    for split, kept in (rows | {"train": rows["train"][:1]}).items():
        write_json_lines(tmp_path / f"{split}.jsonl", kept)
    unlabelled = [{"text": row["text"] + " again", media: row[media]} for row in rows["train"]]
    metrics = mabsa_tf.train(
        make_tiny_config(f"{preset}-fast", epochs=14, patience=14, max_pieces=16),
        tmp_path,
        out=tmp_path / "student",
        teacher=teacher.directory.path,
        unlabelled=write_json_lines(tmp_path / "unlabelled.jsonl", [*unlabelled, rows["test"][0]]),
        options=mabsa_tf.ReadOptions(media_root=source),
    )
    assert metrics["test"][metric] > 0.8
    assert 80 < metrics["train"]["rows"] <= 97  # not the test row
