from typing import Annotated

from typer import Argument

import mabsa_tf


def show_presets(name: Annotated[str | None, Argument(metavar="[PRESET]")] = None) -> None:
    """List the presets, or print one's settings."""
    import yaml

    if name:
        print(yaml.safe_dump(mabsa_tf.get_preset(name).model_dump(mode="json"), sort_keys=False), end="")
    else:
        for preset, description in mabsa_tf.list_presets().items():
            print(f"{preset:<20}{description}")
