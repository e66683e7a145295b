"""Tables of named implementations, which users' code can extend."""

from mabsa_tf.errors import MabsaError


class Registry[Entry](dict[str, Entry]):
    """A dict whose failed lookup raises MabsaError. `kind` names an entry in that message."""

    def __init__(self, kind: str, entries: dict[str, Entry] | None = None) -> None:
        super().__init__(entries or {})
        self._kind = kind

    def __missing__(self, name: str) -> Entry:
        raise MabsaError(
            f"No {self._kind} is registered as {name!r}, only {', '.join(self)}. "
            "Import the code that registers it (--plugin FILE)."
        )
