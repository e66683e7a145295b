import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import datasets
import pandas as pd
import polars as pl
import pytest
from synthetic_data import read_json_lines, write_json_lines

import mabsa_tf

TEXTS = ["we saw paris today", "the lakers again"]


def test_predict_raises_by_default_and_predict_iter_is_lazy(get_trained_model):
    model = get_trained_model("chifn")
    with pytest.raises(mabsa_tf.MabsaError, match="input 1: the text is empty"):
        model.predict(["paris", "\u200b"])
    assert [bool(result.error) for result in model.predict([None, "paris"], on_error="keep")] == [True, False]
    assert model.predict([]) == []
    assert next(model.predict_iter(iter(lambda: "paris", None))).text == "paris"


def test_other_columns_do_not_affect_prediction(get_trained_model):
    others = {"brand": "Nike", "label": "?", "sentiment": 4, "speaker": "a"}
    result = get_trained_model("chifn").predict({"text": "we saw paris today", **others})[0].to_dict()
    assert [aspect["text"] for aspect in result["aspects"]] == ["paris"]
    assert others.items() <= result.items()


def test_long_text_is_read_to_its_end(get_trained_model):
    text = "we saw paris today " * 200
    assert [aspect.start for aspect in get_trained_model("chifn").predict(text)[0].aspects] == list(
        range(7, len(text), 19)
    )


@pytest.mark.parametrize("make_table", [pd.DataFrame, pl.DataFrame, datasets.Dataset.from_dict])
def test_table_gives_one_result_for_each_row(get_trained_model, make_table):
    model = get_trained_model("chifn")
    results = model.predict(make_table({"text": TEXTS, "shop": ["a", "b"]}))
    assert [result.aspects for result in results] == [result.aspects for result in model.predict(TEXTS)]
    frame = results.to_frame()
    assert isinstance(frame, pl.DataFrame if make_table is pl.DataFrame else pd.DataFrame)
    assert (list(frame["text"]), list(frame["shop"])) == (TEXTS, ["a", "b"])


def test_pandas_index_is_kept(get_trained_model):
    frame = pd.DataFrame({"text": TEXTS, "image": [None, float("nan")]}, index=[7, 3])
    assert list(get_trained_model("chifn").predict(frame).to_frame().index) == [7, 3]


def test_probabilities_cover_every_class(get_trained_model):
    (aspect,) = get_trained_model("chifn").predict(TEXTS[0], probabilities=True)[0].aspects
    assert list(aspect.probabilities) == ["negative", "neutral", "positive"]
    assert sum(aspect.probabilities.values()) == pytest.approx(1, abs=1e-3)
    assert aspect.probabilities[aspect.polarity] == aspect.confidence


def test_library_prints_nothing(get_trained_model, synthetic_datasets, capsys):
    model = get_trained_model("chifn")
    capsys.readouterr()
    model.evaluate(synthetic_datasets["posts"])
    assert tuple(capsys.readouterr()) == ("", "")


def test_model_pickles_as_its_path_for_a_process_pool(get_trained_model):
    model = get_trained_model("chifn")
    assert len(pickle.dumps(model)) < 1000
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(model.predict, TEXTS).result(300) == model.predict(TEXTS)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_gets_an_immediate_error(get_trained_model):
    model, context = get_trained_model("chifn"), multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def predict_in_child():
        try:
            model.predict(TEXTS)
        except mabsa_tf.MabsaError as error:
            sender.send(str(error))

    child = context.Process(target=predict_in_child, daemon=True)
    child.start()
    assert receiver.poll(60)
    assert "forkserver" in receiver.recv()
    child.join()


def test_training_rows_are_left_out_of_a_changed_file(get_trained_model, synthetic_datasets, tmp_path):
    model, source = get_trained_model("chifn"), synthetic_datasets["posts"]
    rows = read_json_lines(source / "train.jsonl")[:30] + read_json_lines(source / "test.jsonl")
    path = write_json_lines(tmp_path / "all.jsonl", sorted(rows, key=lambda row: row["text"]))
    metrics = model.evaluate(path, options=mabsa_tf.ReadOptions(media_root=source))
    assert (metrics["rows"], metrics["training_rows"]) == (24, 30)
    assert metrics["joint_f1"] == model.evaluate(source)["joint_f1"]
