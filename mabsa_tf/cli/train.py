"""The commands `train` and `distill`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

import mabsa_tf
from mabsa_tf.cli import options
from mabsa_tf.cli.console import print_json, print_metrics

if TYPE_CHECKING:
    from mabsa_tf.configs import Config

Data = Annotated[
    list[Path] | None, Option(metavar="PATH", help="A file or directory. The default is the bundled sample.")
]
Output = Annotated[Path, Option("--out", metavar="MODEL", help="The model directory to write.")]
Predictions = Annotated[Path | None, Option(metavar="FILE", help="Also write the predictions for the test rows.")]
Seed = Annotated[int | None, Option(metavar="N")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
Resume = Annotated[bool, Option("--resume", help="Continue from the last epoch of an interrupted run.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the model at --out.")]


def _load_config(preset: str) -> Config:
    from mabsa_tf.configs import get_preset, read_config

    return (
        read_config(Path(preset)) if Path(preset).suffix.lower() in (".yaml", ".yml", ".json") else get_preset(preset)
    )


def _run_training(config: Config, settings: Settings, seed: Seed, as_json: bool, data: Data, **arguments: Any) -> None:
    config = config.replace(**options.parse_settings(settings) | ({} if seed is None else {"seed": seed}))
    metrics = mabsa_tf.train(config, data or None, **arguments)
    if as_json:
        print_json(metrics)
    elif metrics:  # of several workers, only the chief has them
        split = "test" if "test" in metrics else "dev"
        print_metrics(split, metrics[split], as_json=False)


def train_model(
    out: Output,
    preset: Annotated[
        str | None, Argument(metavar="[PRESET]", help="A preset, or a YAML or JSON settings file.")
    ] = None,
    base_model: Annotated[Path | None, Option("--from", metavar="MODEL", help="A model to fine-tune.")] = None,
    data: Data = None,
    predictions: Predictions = None,
    seed: Seed = None,
    settings: Settings = None,
    device: options.Device = "auto",
    resume: Resume = False,
    overwrite: Overwrite = False,
    plugins: options.Plugins = None,
    as_json: options.AsJson = False,
    columns: options.Columns = None,
    media_root: options.MediaRoot = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    format_name: options.Format = None,
    exhaustive: options.Exhaustive = None,
) -> None:
    """Train a model and write its directory."""
    from mabsa_tf.saving.directory import ModelDirectory

    if bool(preset) == bool(base_model):
        raise BadParameter("give either PRESET or --from.")
    options.run_plugins(plugins)
    config = ModelDirectory(base_model).config if base_model else _load_config(str(preset))
    read_options = options.make_read_options(columns, media_root, encoding, format_name, exhaustive)
    arguments = {"predictions": predictions, "device": device, "resume": resume, "overwrite": overwrite}
    _run_training(
        config, settings, seed, as_json, data, out=out, from_model=base_model, options=read_options, **arguments
    )


def distill_model(
    teacher: Annotated[Path, Argument(metavar="TEACHER", help="A model directory.")],
    out: Output,
    student: Annotated[str | None, Option(metavar="PRESET", help="The default is chifn-fast or lg-bert-fast.")] = None,
    unlabelled: Annotated[Path | None, Option(metavar="FILE", help="More rows, for the teacher to label.")] = None,
    data: Data = None,
    predictions: Predictions = None,
    seed: Seed = None,
    settings: Settings = None,
    device: options.Device = "auto",
    resume: Resume = False,
    overwrite: Overwrite = False,
    plugins: options.Plugins = None,
    as_json: options.AsJson = False,
    columns: options.Columns = None,
    media_root: options.MediaRoot = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    format_name: options.Format = None,
    exhaustive: options.Exhaustive = None,
) -> None:
    """Train a small model on a larger one's predictions."""
    from mabsa_tf.saving.directory import ModelDirectory
    from mabsa_tf.tasks import TASKS

    options.run_plugins(plugins)
    config = _load_config(student or TASKS[ModelDirectory(teacher).config.task].student_preset)
    read_options = options.make_read_options(columns, media_root, encoding, format_name, exhaustive)
    arguments = {"predictions": predictions, "device": device, "resume": resume, "overwrite": overwrite}
    sources = {"teacher": teacher, "unlabelled": unlabelled}
    _run_training(config, settings, seed, as_json, data, out=out, options=read_options, **sources, **arguments)
