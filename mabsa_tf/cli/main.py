"""The mabsa-tf command. Each subcommand wraps a library function, and imports nothing heavy until it runs."""

import sys
from collections.abc import Sequence

import typer

from mabsa_tf.cli import check_data, clear_cache, evaluate, explain, optimize, predict, presets, score, serve, train
from mabsa_tf.cli.console import escape_controls, log_to_stderr
from mabsa_tf.errors import MabsaError
from mabsa_tf.utils.tensorflow_startup import configure_cli_process

_EXIT_INTERRUPTED = 130

app = typer.Typer(
    help="Train and run multimodal sentiment models.",
    epilog="Exit codes: 0 done, 1 failed, 2 wrong usage, 3 some rows or media files could not be read.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("presets")(presets.show_presets)
app.command("train")(train.train_model)
app.command("distill")(train.distill_model)
app.command("optimize")(optimize.optimize_model)
app.command("predict")(predict.predict_inputs)
app.command("explain")(explain.explain_prediction)
app.command("serve")(serve.serve_models)
app.command("evaluate")(evaluate.evaluate_model)
app.command("score")(score.score_predictions)
app.command("check-data")(check_data.check_data)
app.command("clear-cache")(clear_cache.clear_cache)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    configure_cli_process()
    try:
        with log_to_stderr():
            app(argv, prog_name="mabsa-tf", windows_expand_args=False)
    except (MabsaError, OSError) as error:
        print(f"Error: {escape_controls(str(error))}", file=sys.stderr)
        return 1
    except SystemExit as exit_request:
        if exit_request.code == _EXIT_INTERRUPTED:
            print("Interrupted. Training and prediction to a file continue with --resume.", file=sys.stderr)
        return int(exit_request.code or 0)
    return 0
