"""HTML from templates. Every value is escaped, and a page fetches nothing."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from mabsa_tf.errors import MabsaError, format_count
from mabsa_tf.reporting.formatting import format_score, format_value, get_class_color, get_prediction_fields
from mabsa_tf.utils.outputs import check_replaceable, write_output

if TYPE_CHECKING:
    import jinja2


@functools.cache
def _get_environment() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    for function in (format_count, format_score, format_value, get_class_color, get_prediction_fields):
        environment.globals[function.__name__] = function
    return environment


def render(template: str, **values: object) -> str:
    """Render a template.

    Args:
        template: A file name in `templates/`.
        **values: The template's variables.

    Returns:
        The text. A lone surrogate, which UTF-8 cannot encode, becomes a question mark.
    """
    return _get_environment().get_template(template).render(values).encode(errors="replace").decode()


def check_page_path(path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Check that a page may be written, before the work that it reports on. Nothing is created.

    Args:
        path: The page's file.
        overwrite: Whether it may replace a file that is not an earlier output.

    Returns:
        `path`, as a Path.
    """
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise MabsaError(f"Cannot write a page to {path}; give a file name that ends in .html.")
    if not (parent := next(one for one in path.absolute().parents if one.exists())).is_dir():
        raise MabsaError(f"Cannot write a page to {path}: {parent} is not a directory.")
    check_replaceable(path, overwrite)
    return path


def write_page(path: str | os.PathLike[str], overwrite: bool, template: str, title: str, **values: object) -> None:
    """Write a self-contained page atomically.

    Args:
        path: The page's file.
        overwrite: Whether it may replace a file that is not an earlier output.
        template: The template of the page's body.
        title: The page's heading.
        **values: The template's variables.
    """
    with write_output(check_page_path(path, overwrite), overwrite) as temporary_path:
        temporary_path.write_text(render("page.html", title=title, body=template, **values), encoding="utf-8")
