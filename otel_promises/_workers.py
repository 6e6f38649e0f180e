"""A batch of work spread over the machine's cores, once it has proved long enough to be worth it.

The workers are plain child processes. `multiprocessing` would import the user's script again in each of them.
"""

import os
import pickle
import queue
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from otel_promises._model.errors import InputError

WORKERS_VARIABLE = "OTEL_PROMISES_WORKERS"
# About twice what it takes to start a worker.
ALONE_SECONDS = 0.7

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, with few items in memory at a time. What does not pickle is done in this process."""
    waiting, count, spent = iter(items), count_workers(), 0.0
    for item in waiting:
        if count > 1 and spent >= ALONE_SECONDS:
            yield from _map_in_workers(function, chain([item], waiting), count)
            return
        began = time.monotonic()
        result = function(item)
        spent += time.monotonic() - began
        yield result


def count_workers() -> int:
    if given := os.environ.get(WORKERS_VARIABLE, "").strip():
        if not given.isdecimal() or not int(given):
            raise InputError(f"{WORKERS_VARIABLE} must be a number of processes, 1 or more")
        return int(given)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container sees all of the host's cores, and may use few of them
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


def start_python(module: str, function: str) -> "subprocess.Popen[bytes]":
    """A child that imports what this process imports, and calls the function."""
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import {function}; {function}()"
    command = [sys.executable, "-I", "-c", code, *map(str, sys.path)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def run_worker() -> None:
    """Run in the child process: answer pickled requests until the parent closes the pipe or dies."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a rule of the user's own may print
    with suppress(EOFError):
        while True:
            function, item = pickle.load(sys.stdin.buffer)
            replies.write(pickle.dumps(function(item)))
            replies.flush()


def _map_in_workers(function: Callable[[Item], Result], items: Iterator[Item], count: int) -> Iterator[Result]:
    started: list[subprocess.Popen[bytes]] = []
    idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()

    def ask(item: Item) -> Any:
        request = pickle.dumps((function, item))
        try:
            child = idle.get_nowait()
        except queue.Empty:
            started.append(child := start_python(__name__, "run_worker"))
        assert child.stdin and child.stdout
        child.stdin.write(request)
        child.stdin.flush()
        result = pickle.load(child.stdout)
        idle.put(child)
        return result

    def get_result(item: Item, asked: "Future[Result]") -> Result:
        # Whatever stopped the worker, doing the item here either works or raises where the caller can see it.
        return function(item) if asked.exception() else asked.result()

    pending: deque[tuple[Item, Future[Result]]] = deque()
    threads = ThreadPoolExecutor(count)
    try:
        for item in items:
            if getattr(sys, "frozen", False):  # a bundled program has no Python to start
                yield function(item)
                continue
            pending.append((item, threads.submit(ask, item)))
            if len(pending) > 3 * count:
                yield get_result(*pending.popleft())
        while pending:
            yield get_result(*pending.popleft())
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for child in started:
            child.kill()
        threads.shutdown()
        for child in started:
            with suppress(OSError), child:
                child.kill()
