"""That no request stalls another. Gates order the events, so no test depends on a duration."""

import json
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import httpx2
import numpy as np
import pytest
from stub_models import (
    TIMEOUT_SECONDS,
    Gate,
    encode_base64,
    make_extended_model,
    make_png,
    make_post_model,
    make_utterance_model,
    run_server,
)
from synthetic_data import CASES

import mabsa_tf
from mabsa_tf.serving import app
from mabsa_tf.serving.batcher import Batcher
from mabsa_tf.serving.jobs import Scheduler

SHORT_REQUEST = {"inputs": [{"text": "we"}]}
LONG_REQUEST = {"inputs": [{"text": "we saw paris " * 1000}]}  # 130 windows


@pytest.fixture
def scheduler(monkeypatch):
    scheduler = Scheduler()
    monkeypatch.setattr(app, "Scheduler", lambda: scheduler)
    return scheduler


@contextmanager
def connect_client(model):
    """Yield a client, and a function that posts from another thread."""
    with (
        run_server({"stub": model}) as url,
        httpx2.Client(base_url=url, trust_env=False, timeout=TIMEOUT_SECONDS) as client,
        ThreadPoolExecutor() as pool,
    ):
        yield client, lambda route, body: pool.submit(client.post, f"/models/stub/{route}", json=body)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_pending_slices_share_a_batch_and_fail_alone():
    batcher, invert = Batcher(), Gate(lambda items: [1 / item for item in items])
    first = batcher.submit(invert, [1])
    invert.wait_until_reached()
    second, third = batcher.submit(invert, [2, 4]), batcher.submit(invert, [0])
    invert.open()
    assert (first.result()[0], second.result()[0], type(third.exception())) == ([1], [0.5, 0.25], ZeroDivisionError)
    assert invert.calls[:2] == [([1],), ([2, 4, 0],)]


@pytest.mark.parametrize(("route", "body"), [("predict", LONG_REQUEST), ("explain", {"text": "we saw paris " * 20})])
def test_short_request_runs_between_the_slices_of_a_long_one(route, body, tiny_bert, scheduler):
    model = make_utterance_model(tiny_bert)
    model.forward = gate = Gate(model.forward)
    with connect_client(model) as (client, post):
        long_response = post(route, body)
        gate.wait_until_reached()
        assert client.get("/health").status_code == 200
        short_response = post("predict", SHORT_REQUEST)
        wait_until(lambda: scheduler.batcher._pending)
        gate.open()
        assert short_response.result().status_code == long_response.result().status_code == 200
    has_short_text = [3 in batch["piece_mask"].sum(axis=1) for (batch,) in gate.calls]
    assert has_short_text.index(True) == 1 < len(has_short_text) - 2


def test_long_text_is_parsed_in_slices_on_the_model_thread(tiny_bert):
    model, calls = make_post_model(tiny_bert), []

    def compute_adjacencies(sentences):
        calls.append((threading.get_ident(), len(sentences)))
        return [np.zeros((len(words), len(words)), np.uint8) for words in sentences]

    model.codec.parser = SimpleNamespace(compute_adjacencies=compute_adjacencies)
    model.forward = Gate(model.forward, lambda _: calls.append((threading.get_ident(), 0)))
    with connect_client(model) as (_, post):
        (result,) = post("predict", LONG_REQUEST).result().json()["results"]
    assert [aspect["start"] for aspect in result["aspects"]] == list(range(7, 13_000, 13))
    assert (len({thread for thread, _ in calls}), max(count for _, count in calls)) == (1, 32)


def test_slow_media_decoding_blocks_no_other_request(tiny_bert):
    model = make_extended_model(tiny_bert)
    (modality,) = model.codec.modalities
    modality.encode = gate = Gate(modality.encode, lambda record, *_: record.attachment == b"slow")
    with connect_client(model) as (_, post):
        slow = post("predict", {"inputs": [{"text": "we", "attachment": encode_base64(b"slow")}]})
        gate.wait_until_reached()
        fast = post("predict", {"inputs": [{"text": "we", "attachment": encode_base64(b"a")}]}).result()
        gate.open()
        assert [response.json()["results"][0]["urgency"] for response in (fast, slow.result())] == [2, 5]


def test_disconnected_client_work_is_dropped(tiny_bert, scheduler):
    model, jobs, run_job = make_utterance_model(tiny_bert), [], scheduler.run_job
    model.forward = gate = Gate(model.forward)
    scheduler.run_job = lambda work: run_job(lambda job: jobs.append(job) or work(job))
    body = json.dumps(LONG_REQUEST)
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    with connect_client(model) as (client, _):
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
            connection.sendall(f"POST /models/stub/predict HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
            gate.wait_until_reached()
        wait_until(lambda: jobs[0].is_cancelled)
        gate.open()
        wait_until(lambda: not scheduler._pending_rows)
    assert len(gate.calls) == 1


def test_explanation_uses_the_saved_model_whose_loading_blocks_no_prediction(tiny_bert):
    model = make_post_model(tiny_bert)
    model.engine_name = "onnx-int8"
    model.get_engine = gate = Gate(model.get_engine, lambda name=None: name == "reference")
    with connect_client(model) as (_, post):
        explained = post("explain", {"text": "paris", "image": encode_base64(make_png())})
        gate.wait_until_reached()
        assert post("predict", SHORT_REQUEST).result().json()["engine"] == "onnx-int8"
        gate.open()
        fields = explained.result().json()
    assert (fields["engine"], fields["looks"][0]["regions"][0]) == ("reference", [0, 0, 0.7, 0])


def test_internal_error_gets_json_and_the_server_continues(tiny_bert):
    model = make_utterance_model(tiny_bert)
    forward, model.forward = model.forward, partial(divmod, 0)
    with connect_client(model) as (client, post):
        failed = client.post("/models/stub/predict", json=SHORT_REQUEST, headers={"Connection": "close"})
        model.forward = forward
        assert post("predict", SHORT_REQUEST).result().status_code == 200
    assert (failed.status_code, "its log" in failed.json()["detail"]) == (500, True)


@pytest.mark.parametrize(
    ("name", "engine", "expected"),
    [("aspects", "auto", "reference"), ("features", "auto", "reference"), ("features", "optimized", "onnx-int8")],
)
def test_served_explanation_equals_that_of_explain(name, engine, expected, tmp_path):
    shutil.unpack_archive(CASES.with_name("format_v1") / f"{name}.tar.xz", tmp_path)
    model = mabsa_tf.Model(tmp_path / name, engine, "cpu")
    media = {"image": make_png(), "targets": ["paris"]} if name == "aspects" else {"audio_features": [[1, 2, 3, 4, 5]]}
    item = {"text": "we saw paris " * 12, **media}
    with connect_client(model) as (_, post):
        encoded = {key: encode_base64(value) if key == "image" else value for key, value in item.items()}
        served = post("explain", encoded).result().json()
    explanation = model.explain(item)
    assert served == explanation.to_dict() | {"html": explanation.to_html()}
    assert served["engine"] == expected
