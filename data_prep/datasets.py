"""The files of each benchmark. Every URL names a commit and every file has a checksum."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_GITHUB = "https://raw.githubusercontent.com"
_TOMBERT = f"{_GITHUB}/jefferyYu/TomBERT/e84f32701fd3f7c86ce2ed099b924519186cb886/absa_data"
_TWITTER_IMAGES = f"{_GITHUB}/CopotronicRifat/TwitterDataMABSA/7bac3a58e5d411baa86cd89b1390a063f82ffb98"
_CM_BERT = f"{_GITHUB}/thuiar/Cross-Modal-BERT/aa120b5f229a408ae1425d1e9a9b3ee4b28493b6/data"

_TWITTER_TEXT_SHA256 = {
    "twitter2015/train.tsv": "ae0877588f155de80fc8858513e881562795fe644b59c808d31af3ded06f31fd",
    "twitter2015/dev.tsv": "cb0321455406ff7d41e191724d8f8b5507695fc6b9e35e117ab006f962a2aebe",
    "twitter2015/test.tsv": "60ffbf389c6adf12425af5199821890b17a15e4544a8557a6f5f34051ec62f2a",
    "twitter2017/train.tsv": "27e16edea003f117d26074c83c7128c659d126c5f5821fa0140ba8f24ddfff09",
    "twitter2017/dev.tsv": "ff2120a17c29dd95cf53a325341ea852738fbb9dd934de1fcd060666ae1452e5",
    "twitter2017/test.tsv": "aec7b69e5ac43b7d7bfa9e4804aa5b99cb4d43d3ebc92f3fdc77450129fbbfed",
}
_MOSI_TEXT_SHA256 = {
    "train.tsv": "45ed01aa7225c7864c60575938d546cb40b316fce5017d9cc2400ceb5dc423c7",
    "dev.tsv": "182523735663ed435e224ab88076363765b47afe35ce78cc11c47e2e490aad4c",
    "test.tsv": "20fdfec92624b7e0aaa86330296c045869dd7c473b69f263f437fa7bfb07ba5c",
}
_MOSI_AUDIO, _MOSI_AUDIO_BLOB_ID = "MOSI_cmu_audio_CLS.pickle", "64d8073882422ced57610dda631b40c4391ccccc"


@dataclass(frozen=True)
class RemoteFile:
    url: str
    checksum: str
    algorithm: Literal["sha256", "git-blob"] = "sha256"

    def matches_content(self, content: bytes) -> bool:
        if self.algorithm == "git-blob":
            return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == self.checksum
        return hashlib.sha256(content).hexdigest() == self.checksum


def _list_twitter_files() -> dict[str, RemoteFile]:
    # TomBERT's directory for 2017 has no year in its name.
    text = {
        name: RemoteFile(f"{_TOMBERT}/{name.replace('twitter2017', 'twitter')}", checksum)
        for name, checksum in _TWITTER_TEXT_SHA256.items()
    }
    lines = Path(__file__).with_name("twitter_images.sha256").read_text().splitlines()
    return text | {name: RemoteFile(f"{_TWITTER_IMAGES}/{name}", checksum) for checksum, name in map(str.split, lines)}


def _list_mosi_files() -> dict[str, RemoteFile]:
    text = {name: RemoteFile(f"{_CM_BERT}/text/{name}", checksum) for name, checksum in _MOSI_TEXT_SHA256.items()}
    return text | {_MOSI_AUDIO: RemoteFile(f"{_CM_BERT}/audio/{_MOSI_AUDIO}", _MOSI_AUDIO_BLOB_ID, "git-blob")}


# Each dataset's files, by their path in its directory.
DATASETS = {"twitter": _list_twitter_files(), "mosi": _list_mosi_files()}
