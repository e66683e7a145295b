"""The routes, over HTTP on loopback."""

import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from stub_models import (
    TIMEOUT_SECONDS,
    encode_base64,
    make_extended_model,
    make_png,
    make_post_model,
    make_utterance_model,
    run_server,
)
from synthetic_data import CASES, find_free_port

from mabsa_tf.cli.main import main
from mabsa_tf.serving import app, limits

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(tiny_bert):
    models = {
        "posts": make_post_model(tiny_bert),
        "stars": make_utterance_model(tiny_bert, score_range=[0, 12]),
        "emotions": make_utterance_model(tiny_bert, labels=["anger", "joy"], audio="features", audio_width=2),
        "extended": make_extended_model(tiny_bert),
    }
    with run_server(models) as url, httpx2.Client(base_url=url, trust_env=False, timeout=TIMEOUT_SECONDS) as client:
        yield client


def predict(client, name, *inputs, **options):
    return client.post(f"/models/{name}/predict", json={"inputs": inputs, **options})


def make_request(*inputs):
    return {"json": {"inputs": inputs}}


def test_concurrent_clients_each_get_their_own_result(client):
    def request_prediction(index):
        if index % 2:
            return predict(client, "stars", {"id": index, "text": "bad " * (index % 7) + "we"})
        image = encode_base64(make_png()) if index % 4 else None
        return predict(client, "posts", {"id": index, "text": "we " * index + "paris", "image": image})

    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(request_prediction, range(48)))
    for index, response in enumerate(responses):
        (result,) = response.json()["results"]
        assert result["id"] == index
        if index % 2:
            assert result["score"] == 6 - index % 7
        else:
            expected = [(3 * index, "positive" if index % 4 else "negative")]
            assert [(aspect["start"], aspect["polarity"]) for aspect in result["aspects"]] == expected


def test_response_has_the_engine_and_requested_probabilities(client):
    result = {"id": None, "text": "we", "label": "joy", "confidence": 0.5622, "warnings": []}  # the sigmoid of 0.25
    item = {"text": "we", "audio_features": [[1, 2.5]], "image": None}
    assert predict(client, "emotions", item).json() == {"results": [result], "engine": "reference"}
    (result,) = predict(client, "emotions", item, probabilities=True).json()["results"]
    assert result["probabilities"] == {"anger": 0.4378, "joy": 0.5622}


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ({"content": b'{"inputs": [', "headers": JSON}, 400, "Invalid JSON"),
        ({"content": b'"\xff"', "headers": JSON}, 400, "Invalid JSON"),
        ({"content": b"", "headers": JSON}, 400, "Invalid JSON"),
        ({"content": b"[" * 65 + b"]" * 65, "headers": JSON}, 400, "limit of 64 levels"),
        ({"content": b"[" * 64 + b"]" * 64, "headers": JSON}, 422, "expected a JSON object"),
        ({"content": b'{"inputs": [{"text": "\\ud83d", "id": NaN}]}', "headers": JSON}, 422, "inputs.0.id"),
        ({"data": {"text": "paris"}}, 415, "application/json"),
        ({"content": b" " * (2**24 + 1), "headers": JSON}, 413, "16 MiB"),
        ({"content": (b" " * 2**20 for _ in range(17)), "headers": JSON}, 413, "16 MiB"),
        ({"content": b"[" + b"[]," * 1_000_001 + b"0]", "headers": JSON}, 413, "2,000,000 JSON values"),
        (make_request({"id": 1}), 422, "inputs.0.text' is missing"),
        (make_request(*[{"text": "paris"}] * 257), 422, "at most 256"),
        (make_request(*[{"text": "x" * 100_001}] * 2), 422, "200,000 characters"),
        (make_request({"text": "paris"}, {"text": " "}), 422, "input 1: the text is empty"),
        (make_request({"text": "paris"}, {"text": "\u200b"}), 422, "input 1: the text is empty"),
        (make_request({"text": "paris", "targets": [{"start": 2, "end": 9}]}), 422, "outside the text"),
        ({"content": (CASES / "targets-request.json").read_bytes(), "headers": JSON}, 422, "1,000 aspects or targets"),
        (make_request(*[{"text": "a " * 1000, "targets": ["a"]}] * 11), 422, "10,000 targets, counting each mention"),
        (make_request({"text": "a", "targets": ["a," * 400] * 30}), 422, "10,000 targets;"),
        (make_request({"text": "a" * 100_000, "targets": ["a"] * 101}), 422, "text length times target strings"),
        (make_request({"text": "paris", "audio": "AAAA"}), 422, "unknown field 'audio'"),
        (make_request({"text": "paris", "photo": "a.jpg"}), 422, "unknown field 'photo'"),
        (make_request({"text": "paris", "polarity": "positive"}), 422, "unknown field 'polarity'"),
        (make_request({"text": "paris", "image": "pictures/a.jpg"}), 422, "no path or URL"),
        (make_request({"text": "paris", "image": {"path": "a.jpg"}}), 422, "no path or URL"),
    ],
)
def test_invalid_request_gets_a_short_json_error(client, arguments, status, cause):
    response = client.post("/models/posts/predict", **arguments)
    assert (response.status_code, len(response.text) < 600) == (status, True), response.text[:600]
    assert cause in response.json()["detail"]


def test_brackets_and_escapes_in_a_text_are_not_nesting(client):
    texts = ["\\", "[" * 100, '\\"' + "{" * 100]
    results = predict(client, "posts", *({"text": text} for text in texts)).json()["results"]
    assert [result["text"] for result in results] == texts


@pytest.mark.parametrize(
    ("name", "limit", "cause"), [("MAX_BODY_BYTES", 1000, "in its response"), ("MAX_WORK_SECONDS", 0, "of work")]
)
def test_response_size_and_work_are_limited(client, monkeypatch, name, limit, cause):
    monkeypatch.setattr(limits, name, limit)
    response = predict(client, "posts", {"text": "paris " * 20})
    assert (response.status_code, cause in response.text) == (422, True)


def test_unknown_host_is_rejected(client):
    assert client.get("/models", headers={"Host": "example.invalid"}).status_code == 400


def test_path_that_is_also_base64_is_not_opened(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "abcd").write_bytes(make_png())
    response = predict(client, "posts", {"text": " "}, {"text": "paris", "image": "abcd"}, on_error="keep")
    empty, unreadable = response.json()["results"]
    assert "cannot be read" in unreadable["warnings"][0]
    assert "empty" in empty["error"]


def test_registered_modality_and_head_are_served(client):
    item = {"text": "we", "attachment": encode_base64(b"abc"), "attachment_scale": 2}
    assert predict(client, "extended", item).json()["results"][0]["urgency"] == 7
    explanation = client.post("/models/extended/explain", json=item).json()
    assert explanation["without_modalities"] == {"attachment": {"urgency": 1}}
    assert "unknown field 'gold_urgency'" in predict(client, "extended", item | {"gold_urgency": 1}).text
    assert "no path or URL" in predict(client, "extended", item | {"attachment_preview": "a.png"}).text


def test_models_route_describes_each_model(client):
    assert client.get("/health").json() == {"status": "ok"}
    models = client.get("/models").json()
    assert [(one["name"], one["media"], one["labels"], one["score_range"]) for one in models] == [
        ("posts", "image", ["negative", "neutral", "positive"], None),
        ("stars", "audio", None, [0, 12]),
        ("emotions", "audio_features", ["anger", "joy"], None),
        ("extended", "attachment", None, None),
    ]
    assert set(models[0]["fields"]) == {"text", "id", "group", "image", "caption", "targets"}
    response = client.post("/models/other/explain", json={"text": "paris"})
    assert (response.status_code, "only posts, stars" in response.text) == (404, True)


def test_openapi_document_has_every_schema_that_it_references(client):
    response = client.get("/openapi.json")
    schemas, operation = response.json()["components"]["schemas"], response.json()["paths"]["/models/{name}/explain"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', response.text)) <= schemas.keys()
    references = operation["post"]["requestBody"]["content"]["application/json"]["schema"]["anyOf"]
    fields = [schemas[one["$ref"].rpartition("/")[2]]["properties"] for one in references]
    assert ["attachment" in one for one in fields] == [False, False, True]
    assert {"aspects", "label", "probabilities", "warnings"} < schemas["Result"]["properties"].keys()


def test_overload_gets_503(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PENDING_ROWS", 1)
    refused, *served = (predict(client, "stars", *[{"text": "we"}] * count) for count in (2, 1, 1))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert [response.status_code for response in served] == [200, 200]


def test_serve_listens_on_loopback_by_default(tmp_path, monkeypatch, capsys):
    shutil.unpack_archive(CASES.with_name("format_v1") / "features.tar.xz", tmp_path)
    addresses, port, path = [], find_free_port(), str(tmp_path / "features")
    monkeypatch.setattr(app.uvicorn.Server, "run", lambda _, sockets: addresses.append(sockets[0].getsockname()))
    assert (main(["serve", path, "--port", str(port), "--device", "cpu"]), addresses) == (0, [("127.0.0.1", port)])
    assert f"Serving features at http://127.0.0.1:{port}" in capsys.readouterr().err
    assert main(["serve", path, path]) == 1
    assert "Two models are named" in capsys.readouterr().err


def test_busy_port_fails_before_the_models_load(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert main(["serve", str(tmp_path / "absent"), "--port", str(port)]) == 1
    stderr = capsys.readouterr().err
    assert (f"port {port}: address already in use" in stderr, "Serving" in stderr) == (True, False)
