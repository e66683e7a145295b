"""Write api.md from the docstrings of the public names. It reads the source, and imports none of it."""

import ast
from collections.abc import Iterator
from pathlib import Path

import griffe

PAGE = Path(__file__).with_name("api.md")
_PACKAGE_DIRECTORY = PAGE.parents[1] / "mabsa_tf"
_SUBPACKAGES = ("layers", "models", "backbones", "modalities", "tasks")
_HEADER = "# API reference\n\n`make docs` generates this page from the docstrings."
_LIST_SECTIONS = ("parameters", "attributes")


def _format_parameters(function: griffe.Function) -> str:
    names = []
    for parameter in function.parameters:
        if parameter.kind is griffe.ParameterKind.keyword_only and "*" not in names:
            names.append("*")
        prefix = {"variadic keyword": "**", "variadic positional": "*"}.get(getattr(parameter.kind, "value", ""), "")
        default = "" if prefix or parameter.default is None else f"={parameter.default}"
        names.append(f"{prefix}{parameter.name}{default}")
    return ", ".join(name for name in names if name not in ("self", "cls"))


def _format_docstring(docstring: griffe.Docstring) -> Iterator[str]:
    for section in docstring.parse("google", warnings=False, returns_multiple_items=False, returns_named_value=False):
        if section.kind.value in _LIST_SECTIONS:
            yield "\n".join(f"- `{item.name}`: {' '.join(item.description.split())}" for item in section.value)
        elif section.kind.value == "text":
            yield section.value
        elif section.kind.value == "admonition":
            yield f"{section.title}:\n\n```\n{section.value.contents}\n```"
        else:
            yield f"**{section.kind.value.title()}:** {' '.join(item.description for item in section.value)}"


def _format_object(name: str, item: griffe.Object, level: int) -> Iterator[str]:
    yield f"{'#' * level} {name}"
    function = item if isinstance(item, griffe.Function) else item.members.get("__init__")
    if isinstance(function, griffe.Function):
        yield f"`{name}({_format_parameters(function)})`"
    yield from _format_docstring(item.docstring) if item.docstring else ()
    for method_name, method in item.functions.items() if item.is_class else ():
        if method.docstring and not method_name.startswith("_"):
            yield from _format_object(f"{name}.{method_name}", method, level + 1)


def _list_root_exports() -> Iterator[str]:
    for node in ast.parse((_PACKAGE_DIRECTORY / "__init__.pyi").read_bytes()).body:
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def render_api_reference() -> str:
    """Render the page. An object that several modules export appears under the first."""
    package = griffe.load(_PACKAGE_DIRECTORY.name, search_paths=[_PACKAGE_DIRECTORY.parent], allow_inspection=False)
    exports = {"mabsa_tf": list(_list_root_exports())}
    exports |= {f"mabsa_tf.{one}": [f"{one}.{name}" for name in package[one].exports] for one in _SUBPACKAGES}
    blocks, seen = [_HEADER], set()
    for module, paths in exports.items():
        blocks.append(f"## {module}")
        for alias in sorted((package[path] for path in paths), key=lambda one: one.name.lower()):
            item = alias.final_target if alias.is_alias else alias
            if not item.is_attribute and item.path not in seen:
                seen.add(item.path)
                blocks += _format_object(alias.name, item, 3)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_api_reference(), encoding="utf-8")
