"""Every page in Chromium at a phone's width, with text that would run if it were not escaped."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from stub_models import (
    encode_base64,
    make_extended_model,
    make_png,
    make_post_model,
    make_utterance_model,
    run_server,
)
from synthetic_data import write_file

from mabsa_tf.data.records import Span
from mabsa_tf.errors import MabsaError
from mabsa_tf.evaluation.error_analysis import write_error_report
from mabsa_tf.evaluation.scoring import compute_pooled_metrics, decode_scored_rows
from mabsa_tf.reporting.metric_descriptions import METRIC_DESCRIPTIONS
from mabsa_tf.reporting.pages import check_page_path
from mabsa_tf.reporting.summary import Summary

MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"
TEXT = f"we saw paris {MARKUP} {'w' * 80}"
LABELS = [f'"><img src=x onerror=window.ran=1>{"c" * 20}{index}' for index in range(100)]
PHONE_WIDTH = 390
_OFFLINE_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE_FLAGS)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": PHONE_WIDTH, "height": 800}), []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: "Security Policy" in message.text and errors.append(message.text))
    expect.set_options(timeout=60_000)
    page.set_default_timeout(60_000)
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def url(tiny_bert):
    models = {
        "posts": make_post_model(tiny_bert),
        "stars": make_utterance_model(tiny_bert, score_range=[1, 5]),
        "features": make_utterance_model(tiny_bert, audio="features", audio_width=2),
        "extended": make_extended_model(tiny_bert),
    }
    with run_server(models) as url:
        yield url


def assert_fits_viewport(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH


def assert_escaped_and_fitting(page, root="body"):
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert_fits_viewport(page)
    # Labels and weights interrupt the text, so they are removed first.
    text = page.locator(root).evaluate(
        "root => (root.querySelectorAll('small').forEach(label => label.remove()), root.textContent)"
    )
    assert MARKUP in text
    assert page.locator(f"{root} :is(script, img)").count() == 0


def select_model(page, name):
    page.get_by_label("Model").select_option(name)


def choose_file(page, modality, content):
    file = {"name": "chosen.bin", "mimeType": "application/octet-stream", "buffer": content}
    page.get_by_label(f"Drop or choose the {modality} file").set_input_files(file)


def submit_text(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    page.get_by_role("button", name="Explain").click()


@pytest.mark.parametrize(
    ("make_model", "overrides", "labels"),
    [
        (make_post_model, {}, [{"aspects": [Span(13, 13 + len(MARKUP), "neutral"), Span(7, 12, "negative")]}]),
        (
            make_post_model,
            {"labels": LABELS, "predicts_polarity": True},
            [{"aspects": [Span(7, 12, name)], "polarity": name} for name in LABELS],
        ),
        (make_utterance_model, {"score_range": [1, 5]}, [{"label": 5}, {"label": 1}]),
        (make_utterance_model, {"labels": LABELS[:2]}, [{"label": name} for name in LABELS[:2]]),
    ],
    ids=["polarities", "100 classes", "scores", "utterance classes"],
)
def test_saved_pages_escape_text_and_fit_a_phone(make_model, overrides, labels, page, tiny_bert, tmp_path):
    model, summary = make_model(tiny_bert, **overrides), Summary()
    item = {"id": MARKUP, "text": TEXT} | ({"image": make_png()} if model.config.task == "posts" else {})
    records = [model.codec.record_class(**item, **one) for one in labels]
    rows = decode_scored_rows(model.codec, model.predict_records(records, "Evaluating"))
    metrics = compute_pooled_metrics(model.codec, {MARKUP: rows, "d" * 60: rows})
    assert metrics.keys() - {"data_sets"} <= METRIC_DESCRIPTIONS.keys()
    write_error_report(tmp_path / "evaluation.html", "m" * 60, model.codec, rows, metrics, overwrite=False)
    explanation = model.explain(item)
    explanation.save(tmp_path / "explanation.html")
    summary.add_result(explanation.result.to_dict())
    summary.save(tmp_path / "summary.html", MARKUP, "1 row.")
    for name in ("explanation", "summary", "evaluation"):
        page.goto((tmp_path / f"{name}.html").as_uri())
        assert_escaped_and_fitting(page)
    expect(page.get_by_role("row").filter(has_text="media_share")).to_contain_text("Fraction of rows")

    invalid = {"text": TEXT + "\ud83d", "targets": 7, "audio_end": -1}
    results = model.predict([item, invalid], on_error="keep", probabilities=True)
    page.goto("about:blank")
    for displayed in (results, *results, explanation):
        page.set_content(displayed._repr_html_())
        assert_escaped_and_fitting(page)


def test_check_page_path_creates_nothing(tmp_path):
    assert check_page_path(str(tmp_path / "new" / "page.html")) == tmp_path / "new" / "page.html"
    assert not list(tmp_path.iterdir())
    with pytest.raises(MabsaError, match="is not a directory"):
        check_page_path(write_file(tmp_path / "file", "x") / "page.html")


def test_dropped_image_is_explained_at_its_aspect_ratio(page, url):
    page.goto(url)
    transfer = page.evaluate_handle(
        """content => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([Uint8Array.from(atob(content), one => one.charCodeAt())], "a.png"));
            return transfer;
        }""",
        encode_base64(make_png(256, 128)),
    )
    page.locator(".upload").first.dispatch_event("drop", {"dataTransfer": transfer})
    submit_text(page, TEXT)
    expect(page.locator("figcaption")).to_contain_text("With the image: positive 0.80")
    expect(page.locator("#result")).to_contain_text("its confidence")
    box = page.locator(".image").bounding_box()
    assert box["width"] / box["height"] == pytest.approx(2, abs=0.01)
    assert_escaped_and_fitting(page, "#result")


def test_switching_the_model_clears_the_result_and_shows_the_scale(page, url):
    page.goto(url)
    choose_file(page, "image", make_png())
    submit_text(page, "good paris")
    expect(page.locator("figcaption")).to_be_visible()
    select_model(page, "stars")
    expect(page.locator("#result")).to_be_empty()
    expect(page.get_by_text("scores from 1 (most negative) to 5")).to_be_visible()
    submit_text(page, "good")
    expect(page.locator("#result")).to_contain_text("Score 4.33 on a scale from 1")


def test_response_for_the_previous_model_is_discarded(page, url):
    page.goto(url)
    page.route("**/explain", lambda _: None)  # never completed
    with page.expect_request("**/explain"):
        submit_text(page, "paris")
    with page.expect_event("requestfailed"):
        select_model(page, "stars")
    expect(page.locator("#result")).to_be_empty()
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_role("button", name="Explain")).to_be_enabled()


def test_after_back_only_a_visible_file_is_sent(page, url):
    page.goto(url)
    select_model(page, "extended")
    choose_file(page, "attachment", b"abc")
    page.get_by_role("link", name="API reference").click()
    page.wait_for_url("**/docs")
    page.go_back()
    expect(page.get_by_label("Model")).to_have_value("extended")
    expect(page.get_by_label("Drop or choose the attachment file")).to_be_visible()
    with page.expect_request("**/extended/explain") as request:
        submit_text(page, "we")
    assert ("attachment" in request.value.post_data_json) == page.get_by_role("button", name="Remove").is_visible()


def test_form_has_the_fields_of_each_modality(page, url):
    page.goto(url)
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    page.get_by_label("targets").fill("saw")
    submit_text(page, "we saw paris")
    expect(page.locator("mark")).to_contain_text("saw")
    select_model(page, "features")
    page.get_by_role("textbox", name="audio_features").fill("[[1, 2]]")
    submit_text(page, "we")
    expect(page.locator("#result")).to_contain_text("Score +0.25")
    select_model(page, "extended")
    choose_file(page, "attachment", b"abc")
    page.get_by_label("attachment_scale").fill("2")
    submit_text(page, "we")
    expect(page.locator("#result")).to_contain_text("urgency: 7.0000")
    expect(page.locator("#result")).to_contain_text("Without the attachment")
    assert_fits_viewport(page)


def test_limits_are_visible_and_checked_before_uploading(page, url, tmp_path):
    page.goto(url)
    requests = []
    page.on("request", lambda request: request.method == "POST" and requests.append(request))
    expect(page.locator("#length")).to_have_text("0 of 1,000 characters")
    submit_text(page, "😡" * 1001)
    expect(page.get_by_role("alert")).to_have_text("The text has 1,001 characters. The limit is 1,000.")
    page.get_by_label("the image file (up to 11.9 MiB)").set_input_files(
        write_file(tmp_path / "a.png", bytes(13 << 20))
    )
    submit_text(page, "paris")
    expect(page.get_by_role("alert")).to_have_text("Too large: a.png (13.0 MiB). The limit is 11.9 MiB.")
    assert not requests


@pytest.mark.parametrize(
    ("handle_route", "message"),
    [
        (lambda route: route.abort(), "The server cannot be reached."),
        (lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), "(HTTP 502)"),
        (lambda route: route.continue_(), "the text is empty"),
    ],
)
def test_errors_are_readable(handle_route, message, page, url):
    page.goto(url)
    page.route("**/explain", handle_route)
    submit_text(page, "\u200b")
    expect(page.get_by_role("alert")).to_contain_text(message)


def test_api_reference_is_readable_and_fetches_only_from_the_server(page, url):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    page.get_by_role("link", name="API reference").click()
    for text in ("POST /models/{name}/predict", "attachment file in base64", "probabilities boolean", "over 16 MiB"):
        expect(page.locator("body")).to_contain_text(text)
    assert_fits_viewport(page)
    assert all(one.startswith((url, "data:")) for one in requested)
