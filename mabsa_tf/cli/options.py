"""The options that several commands share."""

import runpy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.tensorflow_startup import configure_training_allocator, start_tensorflow

if TYPE_CHECKING:
    from mabsa_tf.data.rows import ReadOptions, Row
    from mabsa_tf.inference.model import Model

EXIT_PARTIAL_FAILURE = 3
DEFAULT_ENCODING = "utf-8-sig"


Columns = Annotated[
    list[str] | None, Option("--column", metavar="FIELD=NAME", help="Such as text=Message or text=a.b.")
]
MediaRoot = Annotated[Path | None, Option("--media-root", metavar="DIRECTORY", help="Where media paths start from.")]
Encoding = Annotated[str, Option("--encoding", metavar="NAME", help="The encoding of text files.")]
Format = Annotated[str | None, Option("--format", metavar="NAME", help="The reader, in place of detection.")]
Exhaustive = Annotated[
    bool | None, Option("--exhaustive/--no-exhaustive", help="Whether each row labels all its aspects.")
]
LabelSettings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="labels=[negative,positive] or score_range=[1,5].")
]

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model directory.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a file that is not an unchanged earlier output.")]
Engine = Annotated[Literal["auto", "reference", "optimized"], Option(help="reference is the SavedModel.")]
Device = Annotated[Literal["auto", "cpu", "gpu"], Option()]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", metavar="FILE", help="Python code that registers components.")
]

Images = Annotated[list[str] | None, Option("--image", metavar="FILE", help="The image of --text.")]
AudioFiles = Annotated[
    list[str] | None, Option("--audio", metavar="FILE", help="The audio of --text, or of a transcript.")
]
Targets = Annotated[list[str] | None, Option("--target", metavar="WORDS", help="Classify only these words of --text.")]
Fields = Annotated[list[str] | None, Option("--field", metavar="NAME=VALUE", help="Any other field of --text.")]


def parse_pairs(arguments: list[str] | None, flag: str) -> dict[str, str]:
    pairs = {}
    for key, equals, value in (argument.partition("=") for argument in arguments or ()):
        if not equals or not key.strip():
            raise BadParameter(f"expected KEY=VALUE. Received: {key + equals + value!r}.", param_hint=flag)
        pairs[key.strip()] = value
    return pairs


def parse_settings(arguments: list[str] | None) -> dict[str, Any]:
    import yaml

    try:
        return {key: yaml.safe_load(value) for key, value in parse_pairs(arguments, "--set").items()}
    except yaml.YAMLError as error:
        raise MabsaError(f"A value of --set is not valid YAML: {error}") from None


def get_single_value(values: list[str] | None, flag: str) -> str | None:
    if values and len(values) > 1:
        raise BadParameter(f"a row takes one file. Received: {', '.join(values)}.", param_hint=flag)
    return values[0] if values else None


def make_read_options(
    columns: list[str] | None,
    media_root: Path | None,
    encoding: str,
    format_name: str | None,
    exhaustive: bool | None = None,
    label_settings: list[str] | None = None,
) -> ReadOptions:
    from mabsa_tf.data.rows import ReadOptions

    if media_root and not media_root.is_dir():
        raise MabsaError(f"The media directory {media_root} does not exist. Check the path.")
    label_set = parse_settings(label_settings)
    if unknown := label_set.keys() - {"labels", "score_range"}:
        raise BadParameter(f"this command takes labels and score_range. Received: {unknown.pop()}.", param_hint="--set")
    mapping = parse_pairs(columns, "--column")
    return ReadOptions(mapping, media_root, encoding, format=format_name, exhaustive=exhaustive, **label_set)


def make_text_row(model: Model, text: str, images: Images, audio: AudioFiles, targets: Targets, fields: Fields) -> Row:
    files = {"image": get_single_value(images, "--image"), "audio": get_single_value(audio, "--audio")}
    return model.make_row(
        "--text", {"text": text, "targets": targets or None, **files, **parse_pairs(fields, "--field")}
    )


def run_plugins(plugins: list[Path] | None) -> None:
    """Only the command line names code to run; a settings file or a model directory never can."""
    for plugin in plugins or ():
        if not plugin.is_file():
            raise MabsaError(f"The plugin {plugin} does not exist. Give the path of a Python file.")
        configure_training_allocator(has_images=True)  # the plugin starts TensorFlow before the data is known
        start_tensorflow()
        runpy.run_path(str(plugin), run_name=plugin.stem)
