from unittest.mock import MagicMock

import huggingface_hub
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

from mabsa_tf import MabsaError
from mabsa_tf.utils.downloads import fetch_pretrained_files, get_revision


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (RemoteEntryNotFoundError("404", response=MagicMock()), r"repository 'org/encoder' has no tokenizer\.json"),
        (LocalEntryNotFoundError("Connection refused"), r"\(Connection refused\)\. Check the name and the network"),
    ],
)
def test_missing_file_is_distinguished_from_network_error(error, message, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", MagicMock(side_effect=error))
    with pytest.raises(MabsaError, match=message):
        fetch_pretrained_files("hf://org/encoder", "tokenizer.json")


def test_missing_local_directory_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", MagicMock(side_effect=ValueError("invalid name")))
    with pytest.raises(MabsaError, match=r"absent' is (neither|not) a local directory"):
        fetch_pretrained_files(str(tmp_path / "absent"), "config.json")


def test_only_cached_checkpoint_has_revision(tmp_path):
    assert get_revision(tmp_path / "models--org--encoder" / "snapshots" / "abc123") == "abc123"
    assert get_revision(tmp_path / "snapshots" / "monday") is None
