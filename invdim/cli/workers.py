"""The executors behind `--jobs` and `--scheduler`."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

import click

from invdim._support.validation import require, shown
from invdim.cli.output import tell
from invdim.errors import WorkerError

_CONNECT_SECONDS = 4


@contextmanager
def processes(jobs: int | None) -> Iterator[Executor]:
    """Local processes, which start only once there is work."""
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _obey_parent) as pool:
        try:
            yield pool
        finally:  # after Ctrl-C, the pool would wait for the running pieces
            for process in set(multiprocessing.active_children()) - others:
                process.terminate()


def _obey_parent() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """A running Dask cluster."""
    if not address.strip():  # Dask would start a cluster of its own
        raise click.UsageError("--scheduler needs an address, such as tcp://127.0.0.1:8786.")
    distributed = require("distributed", "--scheduler", "'dask[distributed]'", "cluster")
    # Dask logs tracebacks for the faults that we report in a line.
    logging.disable(logging.ERROR)
    click.get_current_context().find_root().call_on_close(lambda: logging.disable(logging.NOTSET))
    try:
        distributed.comm.get_address_host_port(address)  # a client would hang on a malformed one
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(
            f"No Dask scheduler answers at {shown(address)} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        if not client.nthreads():
            tell(f"Waiting for a worker. Start one with: dask worker {address} --nthreads 1")
            client.wait_for_workers(1)
        yield client
