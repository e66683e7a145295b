"""The directory for state that belongs to this machine and user."""

import os
import re
import shutil
from pathlib import Path

from platformdirs import user_cache_dir

FEATURES, RUNS, OUTPUTS = "features", "runs", "outputs"
# The first release kept features here, readable by all users.
_UNPROTECTED_FEATURES = re.compile(r"(piece_states|regions)-[0-9a-f]{24}")


def get_cache_directory(name: str) -> Path:
    """Get the subdirectory `name` of the cache, which only its owner can read."""
    root = Path(os.environ.get("MABSA_TF_CACHE") or user_cache_dir("mabsa_tf"))
    root.mkdir(0o700, parents=True, exist_ok=True)
    for path in root.iterdir():
        if _UNPROTECTED_FEATURES.fullmatch(path.name):
            shutil.rmtree(path, ignore_errors=True)
    # MABSA_TF_CACHE may name a directory with other contents, whose mode is not ours to change.
    if {path.name for path in root.iterdir()} <= {FEATURES, RUNS, OUTPUTS}:
        root.chmod(0o700)
    (root / name).mkdir(0o700, exist_ok=True)
    (root / name).chmod(0o700)
    return root / name
