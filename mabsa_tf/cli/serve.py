from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mabsa_tf.cli import options


def serve_models(
    model_paths: Annotated[list[Path], Argument(metavar="MODEL...", help="Model directories.")],
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65_535)] = 8000,
    allowed_hosts: Annotated[
        list[str] | None, Option("--allow-host", metavar="NAME", help="Also accept this Host, as behind a proxy.")
    ] = None,
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    plugins: options.Plugins = None,
) -> None:
    """Serve models with a web page and a JSON API."""
    from mabsa_tf.utils.optional import require_extra

    require_extra("serve", "fastapi", "uvicorn")
    from mabsa_tf.serving.app import serve

    options.run_plugins(plugins)
    serve(model_paths, engine, device, host, port, allowed_hosts or [])
