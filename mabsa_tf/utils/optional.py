"""Optional dependencies."""

import shlex
import sys
from importlib.metadata import requires
from importlib.util import find_spec

from mabsa_tf.errors import MabsaError


def format_pip_command(extra: str) -> str:
    """Format a command that installs the packages of `extra` by name, so that it works without a checkout."""
    marker = f'extra == "{extra}"'
    requirements = [
        requirement.replace(marker, "").removesuffix(" and ").rstrip("; ")
        for requirement in requires("mabsa-tf") or ()
        if marker in requirement
    ]
    return shlex.join([sys.executable, "-m", "pip", "install", *requirements])


def require_extra(extra: str, *modules: str) -> None:
    """Raise MabsaError unless all `modules`, which `extra` installs, can be imported."""
    if not all(map(find_spec, modules)):
        raise MabsaError(f"This requires the extra '{extra}'. Install it with: {format_pip_command(extra)}")
