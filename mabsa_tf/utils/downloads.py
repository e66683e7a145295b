"""The files of pretrained checkpoints, from a local directory or from Hugging Face."""

from pathlib import Path

from mabsa_tf.errors import MabsaError


def _download_file(name: str, repository: str, file: str) -> str:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        return hf_hub_download(repository, file)
    except RemoteEntryNotFoundError as error:
        raise MabsaError(
            f"The Hugging Face repository '{repository}' has no {file}. Choose a checkpoint that has one, or "
            "convert this one with the `save_pretrained` methods of Transformers and pass that directory."
        ) from error
    except Exception as error:  # the hub and its HTTP client raise many unrelated types
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise MabsaError(
            f"'{name}' is not a local directory, and downloading its {file} from Hugging Face failed ({reason}). "
            "Check the name and the network."
        ) from error


def fetch_pretrained_files(name: str, *files: str) -> Path:
    """Make files of a checkpoint available locally. Cached files need no network.

    Args:
        name: A local directory, or a Hugging Face repository with an optional "hf://" prefix.
        *files: The required file names.

    Returns:
        The directory that contains `files`.
    """
    if Path(name).is_dir():
        if missing := [file for file in files if not Path(name, file).is_file()]:
            raise MabsaError(f"The checkpoint directory {name} has no {', '.join(missing)}.")
        return Path(name)

    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    repository = name.removeprefix("hf://")
    try:
        paths = [try_to_load_from_cache(repository, file) for file in files]
    except HFValidationError:
        raise MabsaError(f"'{name}' is neither a local directory nor the name of a Hugging Face repository.") from None
    if not all(isinstance(path, str) for path in paths):
        paths = [_download_file(name, repository, file) for file in files]
    return Path(str(paths[0])).parent


def get_revision(directory: Path) -> str | None:
    """Get the commit hash of a directory in Hugging Face's cache, or None for any other directory."""
    is_cached = directory.parent.name == "snapshots" and directory.parent.parent.name.startswith("models--")
    return directory.name if is_cached else None
