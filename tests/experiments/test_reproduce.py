"""The studies behind the manual's tables."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import yaml
from synthetic_data import FILLER, read_json_lines, write_json_lines

import mabsa_tf
from experiments.record import RESULTS_DIRECTORY, merge_results, read_results
from experiments.reproduce import study
from experiments.reproduce.__main__ import main
from experiments.reproduce.metrics import bootstrap_difference, compute_extra_metrics, compute_sufficient_statistics
from experiments.reproduce.results import Results
from experiments.reproduce.runner import Runner
from experiments.reproduce.tables import format_tables, replace_tables
from experiments.reproduce.variants import UnavailableVariantError, drop_images, get_rows, make_folds

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
CLIPS = [{"id": index, "text": f"t{index}", "audio": f"{index}.wav", "group": index % 8} for index in range(40)]
DATASETS = {"clips": {"train": CLIPS[:30], "dev": CLIPS[30:35], "test": CLIPS[35:]}}
ASPECTS = [{"start": 0, "end": 4, "polarity": "neutral"}]
RUNS = {"a": {"preset": "tfn", "seeds": 3}, "b": {"preset": "lmf", "seeds": 2}}
TABLE_ROWS = [{"label": "A", "run": "a"}, {"label": "B", "run": "b", "baseline": "a"}]


def make_post(*spans):
    aspects = [dict(zip(("start", "end", "polarity", "confidence"), span, strict=True)) for span in spans]
    return {"text": "we saw new york today", "aspects": aspects}


def make_results(directory, runs=RUNS, **table):
    tables = {"table": {"metrics": ["mae"], "rows": TABLE_ROWS, **table}} if table else {}
    return Results(study.Study(runs=runs, tables=tables), directory / "study.jsonl")


def format_table_lines(results):
    header, _, *rows = format_tables(results.study, results.read_current())["table"].splitlines()
    return [header, *rows]


def load_published_results(name):
    return Results(study.read_study(name), RESULTS_DIRECTORY / f"{name}.jsonl")


def test_speaker_folds_partition_rows_and_speakers():
    folds = [fold["folds"] for fold in make_folds(DATASETS, {"speaker_folds": 4}, Path())]
    assert sorted(row["id"] for fold in folds for row in fold["test"]) == list(range(40))
    for fold in folds:
        speakers = [{row["group"] for row in rows} for rows in fold.values()]
        assert list(map(len, speakers)) == [5, 1, 2]
        assert len(set.union(*speakers)) == 8


def test_shuffle_permutes_only_the_modality_within_each_split():
    (shuffled,) = make_folds(DATASETS, {"shuffle": "audio"}, Path())
    for split, rows in shuffled["clips"].items():
        assert Counter(row["audio"] for row in rows) == Counter(row["audio"] for row in DATASETS["clips"][split])
        for row, original in zip(rows, DATASETS["clips"][split], strict=True):
            assert row["audio"] != original["audio"]
            assert row | {"audio": ""} == original | {"audio": ""}


def test_subsamples_of_one_year_are_nested():
    years = {"twitter2015": DATASETS["clips"], "twitter": {"train": [], "dev": [], "test": []}}
    (small,), (large,) = (make_folds(years, {"year": 2015, "subsample": n}, Path())[0].values() for n in (5, 10))
    assert (small["train"], len(large["dev"]), small["test"]) == (large["train"][:5], 2, CLIPS[35:])


def test_held_out_partitions_train():
    (splits,) = make_folds(DATASETS, {"held_out": 0.1}, Path())[0].values()
    assert len(splits["test"]) == 3
    assert sorted(row["id"] for row in splits["train"] + splits["test"]) == list(range(30))


def test_captions_variant_requires_caption_files(tmp_path):
    with pytest.raises(UnavailableVariantError, match=r"clips\.json"):
        make_folds(DATASETS, {"captions": "captions"}, tmp_path)


def test_images_variant_drops_or_requires_images():
    datasets = {"posts": {"train": [{"text": "a", "image": "a.jpg"}], "test": [{"text": "b"}]}}
    (text_only,) = make_folds(datasets, {"images": False}, Path())
    assert text_only == {"posts": {"train": [{"text": "a"}], "test": [{"text": "b"}]}}
    (with_images,) = make_folds(datasets, {"images": True}, Path())
    assert get_rows(with_images) == [{"text": "a", "image": "a.jpg"}, {"text": "b"}]
    with pytest.raises(UnavailableVariantError, match="no images"):
        make_folds(text_only, {"images": True}, Path())


def test_text_only_results_stay_valid_on_data_with_images(tmp_path):
    runs = {name: {"preset": "chifn", "variants": {"images": name == "images"}} for name in ("text", "images")}
    results = make_results(tmp_path, runs)
    posts = [{"text": f"post {index}", "image": f"{index}.jpg", "aspects": ASPECTS} for index in range(20)]

    def make_runner(rows):
        return Runner(results, write_json_lines(tmp_path / "posts.jsonl", rows), None, tmp_path / "work")

    text_digest = make_runner(drop_images(posts)).get_data_digest("text")
    results.put("text", 0, {"data": text_digest})
    runner = make_runner(posts)
    assert results.get("text", 0)["data"] == runner.get_data_digest("text") != runner.get_data_digest("images")

    results.put("images", 0, {"data": runner.get_data_digest("images")})
    with pytest.raises(mabsa_tf.MabsaError, match="other data"):
        make_runner([post | {"image": "other.jpg"} for post in posts])


def test_post_level_converts_placeholder_aspect():
    def convert_rows(*rows):
        return get_rows(make_folds({"posts": {"test": list(rows)}}, {"post_level": "we "}, Path())[0])

    post_level_row = {"text": "we won", "polarity": "positive"}
    gold = convert_rows(make_post((0, 2, "negative", 1)) | {"image": "a.jpg"}, post_level_row)
    assert gold == [{"text": "saw new york today", "polarity": "negative", "image": "a.jpg"}, post_level_row]
    assert compute_sufficient_statistics(gold, [post_level_row] * 2) == {"post_accuracy": ["0 1", "1 1"]}
    for row in (make_post(), make_post((0, 2, "negative", 1)) | {"text": "go home"}):
        with pytest.raises(UnavailableVariantError, match="post-level"):
            convert_rows(row)


def test_aspect_statistics_and_extra_metrics():
    gold = [make_post((7, 15, "positive", 1)), make_post((0, 2, "neutral", 1), (7, 15, "neutral", 1))]
    predictions = [make_post((7, 10, "positive", 0.9)), make_post((0, 2, "neutral", 0.8), (7, 15, "negative", 0.6))]
    assert compute_sufficient_statistics(gold, predictions) == {"joint_f1": ["0 2", "2 4"]}
    assert compute_extra_metrics(gold, predictions) == pytest.approx(
        {"token_boundaries": 0.8, "token_tags": 0.6, "token_all_o": 0.5, "confidence": 0.7, "matched_accuracy": 0.5}
    )


def test_statistics_are_summed_by_group():
    gold = [{"label": 1, "group": "a"}, {"label": 0, "group": "b"}, {"label": -2, "group": "a"}]
    predictions = [{"score": 0.5}, {"score": 0.25}, {"score": -1}]
    assert compute_sufficient_statistics(gold, predictions) == {"acc2": ["2 0", "2 1"], "mae": ["1.5 0.25", "2 1"]}


def test_bootstrap_is_paired_and_resamples_seeds():
    def make_statistics(errors):
        return compute_sufficient_statistics([{"label": 0}] * len(errors), [{"score": error} for error in errors])

    random = np.random.default_rng(0)
    errors, gaps = random.uniform(1, 3, 400), random.normal(0.1, 0.05, 400)
    baseline, margin = make_statistics(errors), 1.96 * gaps.std() / 20
    difference = bootstrap_difference([make_statistics(errors + gaps)], [baseline], "mae")
    assert difference == pytest.approx((gaps.mean(), gaps.mean() - margin, gaps.mean() + margin), abs=3e-4)
    difference = bootstrap_difference([make_statistics(errors + gap) for gap in (0.3, -0.1)], [baseline] * 2, "mae")
    assert difference == pytest.approx((0.1, -0.1, 0.3), abs=1e-3)


def test_table_shows_mean_std_and_seed_count(tmp_path):
    results = make_results(tmp_path, split="test")
    for seed, mae in enumerate((0.7, 0.8, 0.9)):
        results.put("a", seed, {"test": {"mae": mae}})
    assert format_table_lines(results) == [
        "| Model | Seeds | `mae` |",
        "| A | 3 | 0.800 ± 0.100 |",
        "| B | not run | |",
    ]


def test_dev_table_uses_no_test_metrics(tmp_path):
    results = make_results(tmp_path, split="dev", metrics=["mae*"], difference="mae")
    for run, seed, mae in [("a", 0, 0.5), ("a", 1, 0.6), ("a", 2, 0.7), ("b", 0, 0.6), ("b", 1, 0.9)]:
        folds = [{"dev": {"mae": value, "data_sets": {"mosi": {"mae": value}}}} for value in (mae - 0.1, mae + 0.1)]
        results.put(run, seed, {"folds": folds, "test": {"mae": 9, "data_sets": {"other": {"mae": 9}}}})
    assert format_table_lines(results) == [
        "| Model | Seeds | dev `mae` mosi | Difference in dev `mae` |",
        "| A | 3 | 0.600 ± 0.100 | |",
        "| B | 2 | 0.750 ± 0.212 | +0.200 ± 0.141 |",
    ]


@pytest.mark.parametrize(
    ("name", "value", "is_current"), [("patience", 99, False), ("removed_setting", 1, False), ("xla", None, True)]
)
def test_result_is_current_only_with_equivalent_settings(name, value, is_current, tmp_path):
    results = make_results(tmp_path)
    recipe = results.make_recipe("a", 0)
    if value is None:  # a result from before the setting existed
        del recipe["settings"][name]
    else:
        recipe["settings"][name] = value
    merge_results(results.path, [{"run": "a", "seed": 0, "recipe": recipe}])
    assert bool(results.get("a", 0)) == is_current


@pytest.mark.parametrize("name", study.list_studies())
def test_published_results_are_current(name):
    results = load_published_results(name)
    current_keys = {(run, seed) for run, by_seed in results.read_current().items() for seed in by_seed}
    assert {(result["run"], result["seed"]) for result in read_results(results.path)} == current_keys != set()


def test_manual_tables_match_published_results():
    manual, names = "".join(page.read_text(encoding="utf-8") for page in DOCS_DIRECTORY.glob("*.md")), []
    for results in map(load_published_results, study.list_studies()):
        tables = format_tables(results.study, results.read_current())
        names += tables
        is_current = replace_tables(manual, tables) == manual
        assert is_current, f"Run: python -m experiments.reproduce {results.path.stem} --tables --publish"
    assert sorted(re.findall(r"<!-- table (\S+) -->", manual)) == sorted(names)


@pytest.mark.slow
def test_study_stores_model_metrics_and_skips_finished_runs(make_tiny_config, tmp_path, monkeypatch, capfd):
    random = np.random.default_rng(0)
    rows = [
        {"id": index, "text": " ".join(random.choice(FILLER, 3)), "label": random.uniform(-3, 3), "group": index % 4}
        for index in range(24)
    ]
    overrides = make_tiny_config("bert-text").model_dump(mode="json", exclude={"seed"})
    run = {"preset": "bert-text", "overrides": overrides, "variants": {"speaker_folds": 2}}
    table = {"metrics": ["mae"], "rows": [{"label": "Folds", "run": "folds"}]}
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump({"runs": {"folds": run}, "tables": {"tiny": table}}))
    monkeypatch.setattr(study, "STUDIES_DIRECTORY", tmp_path)
    command = ["tiny", "--data", str(write_json_lines(tmp_path / "clips.jsonl", rows)), "--out", str(tmp_path / "out")]
    assert main([*command, "--keep-models"]) == 0

    errors = []
    for fold_directory in tmp_path.glob("out/work/*/fold*"):
        test_rows = read_json_lines(fold_directory / "folds" / "test.jsonl")
        predictions = mabsa_tf.load(fold_directory / "model").predict(test_rows)
        errors += [abs(row["label"] - prediction.score) for row, prediction in zip(test_rows, predictions, strict=True)]
    (result,) = read_results(tmp_path / "out" / "results" / "tiny.jsonl")
    assert (len(errors), result["test"]["mae"]) == (24, pytest.approx(np.mean(errors), abs=1e-3))
    assert f"| Folds | 1 | {result['test']['mae']:.3f} |" in capfd.readouterr().out
    assert (tmp_path / "out" / "tiny.png").exists()

    assert main(command) == 0
    assert "Run folds" not in capfd.readouterr().err
    write_json_lines(tmp_path / "clips.jsonl", rows[1:])
    assert main(command) == 1
    assert "other data" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("values", "message"),
    [({"polarity": "positive"}, "post-level label"), ({"aspects": ASPECTS, "image": b"\x89PNG"}, "embeds its media")],
)
def test_study_rejects_unsupported_data_before_training(values, message, tmp_path, capfd):
    rows = [{"text": f"post {index}", **values} for index in range(20)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "posts.parquet")
    assert main(["twitter", "--data", str(tmp_path / "posts.parquet"), "--out", str(tmp_path / "out")]) == 1
    assert message in capfd.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("task", "field"), [("posts", "image"), ("utterances", "audio")])
def test_read_splits_round_trips_native_records(task, field, synthetic_datasets, tmp_path):
    (splits,) = mabsa_tf.read_splits(synthetic_datasets[task]).values()
    dev_rows = read_json_lines(synthetic_datasets[task] / "dev.jsonl")
    assert splits["dev"] == [row | {field: str(synthetic_datasets[task] / row[field])} for row in dev_rows]
    for split, rows in splits.items():
        write_json_lines(tmp_path / f"{split}.jsonl", rows)
    assert mabsa_tf.read_splits(tmp_path) == {tmp_path.name: splits}
