"""Download a benchmark with its images or audio features: python -m data_prep.download twitter|mosi [--to DIRECTORY]"""

import argparse
import shutil
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

from data_prep.datasets import DATASETS, RemoteFile

TIMEOUT_SECONDS = 30
CONNECTION_COUNT = 8
# A host that rate-limits thousands of small requests is retried for about two minutes, or as its Retry-After says.
RETRY_POLICY = Retry(total=7, connect=1, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))


class DownloadError(Exception):
    """A failure that the user can act on, worded as one line."""


def fetch_file(session: requests.Session, remote: RemoteFile, path: Path) -> None:
    """Write a verified copy of `remote` to `path`, unless an earlier run did."""
    if path.is_file() and remote.matches_content(path.read_bytes()):
        return
    try:
        response = session.get(remote.url, timeout=TIMEOUT_SECONDS)
    except requests.RequestException as error:
        raise DownloadError(
            f"cannot download {remote.url} ({type(error).__name__}); check the connection and run this again to resume"
        ) from error
    if not response.ok:
        raise DownloadError(f"cannot download {remote.url}: the server responded with HTTP {response.status_code}")
    if not remote.matches_content(response.content):
        raise DownloadError(f"{remote.url} does not have the expected {remote.algorithm} checksum, and was discarded")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(response.content)


def fetch_files(files: Mapping[str, RemoteFile], directory: Path) -> None:
    executor = ThreadPoolExecutor(CONNECTION_COUNT)
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY_POLICY))
        try:
            fetched = executor.map(lambda name: fetch_file(session, files[name], directory / name), files)
            interval = 0.2 if sys.stderr.isatty() else 30
            list(tqdm(fetched, "Downloading", len(files), unit="file", mininterval=interval, maxinterval=interval))
        finally:
            executor.shutdown(cancel_futures=True)


def find_missing_files(files: Mapping[str, RemoteFile], directory: Path) -> dict[str, RemoteFile]:
    """Select the files that `directory` lacks. Raises DownloadError if one would replace a file of the user's."""
    for parent in {parent for name in files for parent in (directory / name).parents}:
        if parent.exists(follow_symlinks=False) and not parent.is_dir():
            raise DownloadError(f"{parent} is not a directory; move it, or choose another directory with --to")
    missing = {}
    for name, remote in files.items():
        path = directory / name
        if not path.exists(follow_symlinks=False):
            missing[name] = remote
        elif not path.is_file() or not remote.matches_content(path.read_bytes()):
            raise DownloadError(f"{path} is not the published file; move it, or choose another directory with --to")
    return missing


def download_dataset(files: Mapping[str, RemoteFile], directory: Path) -> int:
    """Add the missing `files` to `directory`, and return their count."""
    directory = directory.resolve()
    if not (missing := find_missing_files(files, directory)):
        return 0
    # Make trains on the directory as soon as it exists, so nothing goes in until every file is verified.
    # After a failure the staging directory stays, and the next run resumes from it.
    staging_directory = directory.with_name(f".{directory.name}.partial")
    fetch_files(missing, staging_directory / "files")
    destination = directory if directory.exists() else staging_directory / "complete"
    shutil.rmtree(staging_directory / "complete", ignore_errors=True)
    for name in missing:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (staging_directory / "files" / name).move(destination / name)
    if destination != directory:
        destination.rename(directory)
    shutil.rmtree(staging_directory)
    return len(missing)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m data_prep.download", description="Download a benchmark.")
    parser.add_argument("name", choices=DATASETS)
    parser.add_argument("--to", type=Path, metavar="DIRECTORY", help="default: data/twitter or data/mosi")
    arguments = parser.parse_args(argv)
    files = DATASETS[arguments.name]
    directory = (arguments.to or Path("data") / arguments.name).expanduser()
    try:
        added_count = download_dataset(files, directory)
    except DownloadError as error:
        message = str(error)
    except OSError as error:
        message = f"cannot write to {directory}: {error}"
    except KeyboardInterrupt:
        message = "interrupted; run this again to resume"
    else:
        print(f"The dataset is in {directory} ({added_count} of {len(files)} files added).")
        return 0
    print(f"error: {message}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
