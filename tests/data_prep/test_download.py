import hashlib
import re
import threading
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from data_prep import download
from data_prep.datasets import DATASETS, RemoteFile
from data_prep.download import main

DIRECTORY = Path("data/twitter")
NAMES = list(DATASETS["twitter"])
SERVED_NAMES = {"twitter": NAMES[:8] + NAMES[-2:], "mosi": list(DATASETS["mosi"])}
LAST_PATH = f"/twitter/{NAMES[-1]}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
            return
        is_limited = self.path in self.server.rate_limited and self.server.requests.count(self.path) == 1
        self.send_response(429 if is_limited else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:3] if self.path in self.server.truncated else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve synthetic files on loopback in place of the real ones, and work in an empty directory."""
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.requests, httpd.truncated, httpd.rate_limited = {}, [], set(), set()
        for key, names in SERVED_NAMES.items():
            files = {}
            for name in names:
                remote = DATASETS[key][name]
                if remote.algorithm == "git-blob":  # the checksum is from git hash-object
                    body, checksum = b"hello\n", "ce013625030ba8dba906f756967f9e9ca394464a"
                else:
                    body = f"synthetic {key} {name}\r\n".encode()
                    checksum = hashlib.sha256(body).hexdigest()
                httpd.files[f"/{key}/{name}"] = body
                files[name] = replace(
                    remote, url=f"http://127.0.0.1:{httpd.server_port}/{key}/{name}", checksum=checksum
                )
            monkeypatch.setitem(DATASETS, key, files)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        thread = threading.Thread(target=httpd.serve_forever, args=(0.01,))
        thread.start()
        yield httpd
        httpd.shutdown()
        thread.join()


def read_files(directory):
    paths = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def get_published_files(server, key):
    return {name: server.files[f"/{key}/{name}"] for name in DATASETS[key]}


def write_file(path, body=b"mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(body)


def read_error_line(capsys):
    (line,) = [line for line in capsys.readouterr().err.splitlines() if line and not line.startswith("Downloading")]
    assert line.startswith("error: ")
    return line


def test_urls_are_pinned():
    for remote in (remote for files in DATASETS.values() for remote in files.values()):
        assert re.fullmatch(r"https://raw\.githubusercontent\.com/[\w-]+/[\w-]+/[0-9a-f]{40}/[\w./-]+", remote.url)
        assert re.fullmatch("[0-9a-f]{64}" if remote.algorithm == "sha256" else "[0-9a-f]{40}", remote.checksum)
    assert Counter(name.split("/")[0] for name in NAMES) == {
        "twitter2015": 3,
        "twitter2017": 3,
        "twitter2015_images": 3502,
        "twitter2017_images": 2908,
    }


def test_git_blob_checksum_rejects_other_content():
    empty_blob = RemoteFile("", "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "git-blob")
    assert (empty_blob.matches_content(b""), empty_blob.matches_content(b"x")) == (True, False)


@pytest.mark.parametrize(("key", "media_path"), [("twitter", NAMES[-1]), ("mosi", "MOSI_cmu_audio_CLS.pickle")])
def test_download_includes_media_and_shows_progress(server, capsys, key, media_path):
    assert main([key]) == 0
    assert read_files(Path("data", key)) == get_published_files(server, key)
    assert Path("data", key, media_path).is_file()
    assert list(Path("data").iterdir()) == [Path("data", key)]
    assert "Downloading: 100%" in capsys.readouterr().err


def test_rerun_fetches_only_missing_files(server):
    assert main(["twitter"]) == 0
    server.requests.clear()
    assert main(["twitter"]) == 0
    assert server.requests == []
    (DIRECTORY / NAMES[-1]).unlink()
    assert main(["twitter"]) == 0
    assert server.requests == [LAST_PATH]


def test_rate_limited_request_is_retried(server):
    server.rate_limited.add(LAST_PATH)
    assert main(["twitter"]) == 0
    assert server.requests.count(LAST_PATH) == 2


@pytest.mark.parametrize(
    ("failure", "message"), [("corrupt", "checksum"), ("absent", "HTTP 404"), ("truncated", "connection")]
)
def test_failure_leaves_no_directory_and_resumes(server, capsys, failure, message):
    valid_files = dict(server.files)
    if failure == "truncated":
        server.truncated.add(LAST_PATH)
    else:
        server.files[LAST_PATH] = b"something else" if failure == "corrupt" else None
    assert main(["twitter"]) == 1
    assert message in read_error_line(capsys)
    assert not DIRECTORY.exists()

    server.files, server.requests, server.truncated = valid_files, [], set()
    assert main(["twitter"]) == 0
    assert server.requests == [LAST_PATH]
    assert read_files(DIRECTORY) == get_published_files(server, "twitter")


def test_interruption_leaves_no_directory_and_no_partial_file(server, capsys, monkeypatch):
    def write_partial_file(session, remote, path):
        write_file(path, b"half")
        write_file(path.with_name("stray"))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(download, "fetch_file", write_partial_file)
        assert main(["twitter"]) == 1
    assert "interrupted" in read_error_line(capsys)
    assert not DIRECTORY.exists()

    assert main(["twitter"]) == 0
    assert read_files(DIRECTORY) == get_published_files(server, "twitter")


def test_user_files_survive_failure_and_success(server):
    user_files = {"twitter2015_images/1.jpg": b"a", "twitter2017_images/2.jpg": b"b", "twitter2015/notes.txt": b"c"}
    for name, body in user_files.items():
        write_file(DIRECTORY / name, body)
    last_body = server.files.pop(LAST_PATH)
    assert main(["twitter"]) == 1
    assert read_files(DIRECTORY) == user_files

    server.files[LAST_PATH] = last_body
    assert main(["twitter"]) == 0
    assert read_files(DIRECTORY) == user_files | get_published_files(server, "twitter")


@pytest.mark.parametrize("conflict", ["data", "data/twitter", "data/twitter/twitter2017", f"data{LAST_PATH}"])
def test_conflicting_user_file_is_not_replaced(server, capsys, conflict):
    write_file(Path(conflict))
    assert main(["twitter"]) == 1
    assert f"{conflict} is not" in read_error_line(capsys)
    assert read_files(Path()) == {conflict: b"mine"}
    assert server.requests == []


def test_custom_destination(server):
    assert main(["mosi", "--to", "some where/else"]) == 0
    assert read_files(Path("some where/else")) == get_published_files(server, "mosi")
    assert not Path("data").exists()


def test_write_failure_is_one_line(server, capsys):
    write_file(Path("data/.mosi.partial"))
    assert main(["mosi"]) == 1
    assert "cannot write to data/mosi" in read_error_line(capsys)
