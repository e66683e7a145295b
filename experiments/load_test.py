"""Time the server against batch prediction: python -m experiments.load_test NAME MODEL FILE [SECONDS]

32 clients each send one text at a time. Every result is compared with that of batch prediction.
"""

import asyncio
import json
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from typing import Any

import psutil

import mabsa_tf
from experiments.record import write_result
from mabsa_tf.data.rows import Values

_CLIENT_COUNT, _BATCH_SECONDS = 32, 15
_TOLERANCE = 0.001  # of a score or confidence


def _time_batch_prediction(model: mabsa_tf.Model, texts: list[str]) -> tuple[list[Values], float]:
    start, repeat_count = time.perf_counter(), 0
    while time.perf_counter() - start < _BATCH_SECONDS:
        results, repeat_count = [result.to_dict() for result in model.predict(texts)], repeat_count + 1
    return results, repeat_count * len(texts) / (time.perf_counter() - start)


def _is_close(actual: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(_is_close(actual[name], expected[name]) for name in expected)
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(_is_close, actual, expected, strict=False))
    return abs(actual - expected) <= _TOLERANCE if isinstance(expected, float) else actual == expected


async def _run_client(
    port: int, name: str, expected: list[Values], index: int, deadline: float, counts: Counter[str]
) -> None:
    # An HTTP library's own work would take a large part of the cores that the server is timed on.
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    headers = f"POST /models/{name}/predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    choose = random.Random(index).choice
    while time.perf_counter() < deadline:
        reference = choose(expected)
        item = {"id": f"{index}-{counts['answers']}", "text": reference["text"]}
        body = json.dumps({"inputs": [item]})
        writer.write(f"{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        length = int((await reader.readuntil(b"\r\n\r\n")).split(b"content-length: ")[1].split()[0])
        (actual,) = json.loads(await reader.readexactly(length))["results"]
        counts.update(answers=1, wrong=int(not _is_close(actual, reference | item)))
    writer.close()


async def _run_load(port: int, name: str, expected: list[Values], seconds: float, server: psutil.Process) -> Values:
    counts, start, megabytes = Counter[str](), time.perf_counter(), []
    clients = asyncio.gather(
        *(_run_client(port, name, expected, n, start + seconds, counts) for n in range(_CLIENT_COUNT))
    )
    for _ in range(6):
        await asyncio.sleep(seconds / 6)
        megabytes.append(server.memory_info().rss >> 20)
    await clients
    return {**counts, "rows_per_second": counts["answers"] / (time.perf_counter() - start), "megabytes": megabytes}


def main(name: str, model_directory: str, source: str, seconds: str = "120") -> None:
    model, texts = mabsa_tf.load(model_directory), [row.values["text"] for row in mabsa_tf.read_rows(source)]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with psutil.Popen([sys.executable, "-m", "mabsa_tf", "serve", model_directory, "--port", str(port)]) as server:
        try:
            while not any(connection.status == "LISTEN" for connection in server.net_connections()):
                if server.poll() is not None:
                    raise subprocess.CalledProcessError(server.returncode, server.args)
                time.sleep(0.2)
            expected, before = _time_batch_prediction(model, texts)
            metrics = asyncio.run(
                _run_load(port, model.directory.path.resolve().name, expected, float(seconds), server)
            )
        finally:
            server.terminate()
    batch_rate = (before + _time_batch_prediction(model, texts)[1]) / 2
    metrics |= {"bulk_rows_per_second": batch_rate, "share_of_bulk": metrics["rows_per_second"] / batch_rate}
    write_result(f"serve-{name}", {"engine": model.engine_name, "seconds": float(seconds), **metrics})
    print(metrics)


if __name__ == "__main__":
    main(*sys.argv[1:])
