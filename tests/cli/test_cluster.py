"""A real Dask cluster on the loopback address, started as the guide says."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from commands import EXECUTABLE, run, wait_until
from distributed import Client

from invdim import Graphs, InvariantFeatures, InvdimError, InvdimWarning, dimensions, errors
from invdim.executors import as_finished, check_executor

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
LINE = "table graphs --max-degree 64 --format bfile"


@pytest.fixture
def dask(tmp_path):
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOCAL]
        started.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_cluster_gives_the_same_digits_when_it_loses_a_worker(dask, tmp_path):
    file = tmp_path / "scheduler.json"
    scheduler = dask("scheduler", "--port", 0, "--scheduler-file", file)
    wait_until(lambda: file.exists() and file.read_text().strip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    workers = [dask("worker", address, "--no-nanny", "--nthreads", 1, "--name", n) for n in "ab"]
    command = [*EXECUTABLE, *LINE.split(), "--no-cache", "--scheduler", address]
    with Client(address, set_as_default=False) as client, ThreadPoolExecutor() as background:
        client.wait_for_workers(2, timeout=60)
        X = np.random.default_rng(0).normal(size=(5, 4, 4))
        features = InvariantFeatures(Graphs(), 2).fit(X)
        assert np.array_equal(features.transform(X, executor=client), features.transform(X))
        assert dimensions(Graphs(), 30, cache=False, executor=client) == dimensions(Graphs(), 30)
        with pytest.warns(InvdimWarning) as heard:
            list(as_finished(check_executor(client), errors.warn, ["careful"] * 6, 6))
        assert len(heard) == 6
        with Client(address, set_as_default=False) as closed:
            pass
        with pytest.raises(InvdimError, match="takes no more work"):
            dimensions(Graphs(), 30, cache=False, executor=closed)
        with pytest.raises(InvdimError, match="takes no more work"):
            features.transform(X, executor=closed)

        def when_all_are_busy(process):
            result = background.submit(
                subprocess.run, command, capture_output=True, text=True, timeout=90
            )
            wait_until(lambda: all(client.processing().values()))
            process.kill()
            return result.result()

        survived = when_all_are_busy(workers[0])
        assert (survived.returncode, survived.stdout) == (0, run(LINE).stdout)
        cut_off = when_all_are_busy(scheduler)
        assert (cut_off.returncode, cut_off.stdout) == (1, "")
        assert "lost" in cut_off.stderr
        assert "Traceback" not in cut_off.stderr


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("invdim.cli.workers._CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert (
            f"No Dask scheduler answers at '{address}'"
            in run(f"{LINE} --scheduler {address}", 1).stderr
        )


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[cluster]"' in run(f"{LINE} --scheduler tcp://127.0.0.1:0", 1).stderr


def test_a_malformed_address_is_named():
    assert "No Dask scheduler" in run(f"{LINE} --scheduler foo://127.0.0.1:0", 1).stderr
