"""Two clusters are started: one by `map_on_ray` itself, and one that the other tests share."""

import ipaddress
import os
import select
import signal
import socket
from contextlib import closing
from itertools import count, islice
from pathlib import Path

import psutil
import pytest
import ray
import threadpoolctl

from mabsa_tf import MabsaError
from mabsa_tf.utils import ray_cluster
from mabsa_tf.utils.ray_cluster import map_on_ray

# The tests' functions are local, so that they are pickled by value: workers cannot import this module.


@pytest.fixture(scope="module", autouse=True)
def proxy():
    """A listener at which any HTTP request of Ray's would arrive."""
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.MonkeyPatch.context() as monkeypatch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy") or name == "RAY_ADDRESS"]:
            monkeypatch.delenv(name)
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{listener.getsockname()[1]}")
        yield listener


def test_private_cluster(proxy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    environment, other_processes = dict(os.environ), set(psutil.Process().children(recursive=True))

    def make_function():
        import numpy  # noqa: F401  (loads BLAS)

        with Path("process_ids.txt").open("a") as file:
            file.write(f"{os.getpid()}\n")
        thread_counts = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        state = (thread_counts, os.environ["CUDA_VISIBLE_DEVICES"], Path.home(), os.environ["RAY_AUTH_MODE"])
        return lambda item: (item**2, os.getpid(), state)

    with closing(map_on_ray(lambda: range(40), make_function, 2)) as results:
        first_results = list(islice(results, 10))
        assert os.environ["HOME"] == environment["HOME"]
        ray_processes = set(psutil.Process().children(recursive=True)) - other_processes
        addresses = [
            ipaddress.ip_address(connection.laddr.ip)
            for process in (psutil.Process(), *ray_processes)
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        squares, process_ids, states = zip(*first_results, *results, strict=True)

    assert squares == tuple(number * number for number in range(40))
    assert len(set(process_ids) - {os.getpid()}) == 2
    assert sorted(map(int, Path("process_ids.txt").read_text().split())) == sorted(set(process_ids))
    assert all(state == ({1}, "-1", Path.home(), "token") for state in states)
    assert len(addresses) > 3
    assert [address for address in addresses if not address.is_loopback] == []
    assert not select.select([proxy], [], [], 0)[0]
    assert not ray.is_initialized()
    assert {name: os.environ.get(name) for name in environment} == environment
    assert "RAY_AUTH_TOKEN" not in os.environ


def test_invalid_worker_count_is_rejected():
    with pytest.raises(MabsaError, match="positive integer"):
        next(map_on_ray(list, lambda: str, 0))


def test_ray_address_selects_the_cluster(monkeypatch):
    def refuse_connection(address, **options):
        raise ConnectionError(f"no cluster at {address}")

    monkeypatch.setenv("RAY_ADDRESS", "cluster.invalid:6379")
    monkeypatch.setattr(ray, "init", refuse_connection)
    with pytest.raises(MabsaError, match=r"Ray failed \(no cluster at cluster.invalid:6379\)"):
        next(map_on_ray(list, lambda: str, 1))


@pytest.mark.slow
class TestOnSharedCluster:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def cluster(cls, proxy):
        with ray_cluster._run_private_cluster(2):
            yield

    def test_killed_worker_is_restarted_and_reading_is_bounded(self):
        items = count()
        with closing(map_on_ray(lambda: items, lambda: lambda item: (item, os.getpid()), 1)) as results:
            _, process_id = next(results)
            os.kill(process_id, signal.SIGKILL)
            numbers, process_ids = zip(*islice(results, 19), strict=True)
        assert numbers == tuple(range(1, 20))
        assert process_ids[-1] != process_id
        assert next(items) <= 20 + ray_cluster.MAX_PENDING_ITEMS_PER_WORKER

    def test_retries_are_bounded(self, tmp_path, monkeypatch):
        monkeypatch.setattr(ray_cluster, "MAX_ITEM_RETRIES", 1)
        attempts = tmp_path / "attempts.txt"

        def crash(item):
            with attempts.open("a") as file:
                file.write("attempt\n")
            os._exit(1)

        with pytest.raises(MabsaError, match="Ray failed"):
            list(map_on_ray(lambda: [0], lambda: crash, 1))
        assert len(attempts.read_text().split()) == 2

    @pytest.mark.parametrize(
        ("stage", "error", "expected_results"),
        [
            ("read", MabsaError("row 3 is invalid"), [0, 1, 2]),
            ("apply", FileNotFoundError(2, "No such file", "a.txt"), [0, 1, 2]),
            ("make", MabsaError("the model is missing"), []),
        ],
    )
    def test_error_is_raised_after_the_earlier_results(self, stage, error, expected_results):
        def raise_in(current_stage, item=3):
            if current_stage == stage and item == 3:
                raise error
            return item

        def make_function():
            raise_in("make")
            return lambda item: raise_in("apply", item)

        results = []
        with pytest.raises(type(error)) as raised:
            results.extend(map_on_ray(lambda: (raise_in("read", item) for item in range(6)), make_function, 1))
        assert (results, str(raised.value)) == (expected_results, str(error))

    def test_programming_error_keeps_its_type(self):
        with pytest.raises(TypeError, match="has no len"):
            list(map_on_ray(lambda: [1], lambda: len, 1))

    def test_small_cluster_is_rejected(self):
        with pytest.raises(MabsaError, match="cluster's 2 cores"):
            next(map_on_ray(list, lambda: str, 3))
