"""What the parts share: a figure with its target, and fair ways to time things."""

import gc
import os
import re
import resource
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    # What the value was worked out from.
    detail: str
    at_most: float | None = None
    at_least: float | None = None
    unit: str = "×"

    def __str__(self) -> str:
        verdict = ""
        if self.at_most is not None:
            verdict = f" ({'meets' if self.value <= self.at_most else 'MISSES'} at most {self.at_most:g})"
        if self.at_least is not None:
            verdict = f" ({'meets' if self.value >= self.at_least else 'MISSES'} at least {self.at_least:g})"
        return f"{self.name}: {self.value:,.{0 if self.value >= 100 else 2}f}{self.unit}{verdict}; {self.detail}"


@dataclass(frozen=True)
class Options:
    scratch: Path
    spans: int
    rounds: int
    transcripts: Path | None
    phoenix: Path | None


@dataclass(frozen=True)
class Ran:
    seconds: float
    cpu_seconds: float
    # The peaks of the process and of its children, added up.
    peak_megabytes: float


def cpu_seconds(
    works: Sequence[Callable[[], object]], rounds: int, choose: Callable[[list[float]], float] = statistics.median
) -> list[float]:
    """One time for each. They take turns, so that a busy moment of the machine cannot favour one."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for place, work in enumerate(works):
            gc.collect()
            began = time.process_time()
            work()
            times[place].append(time.process_time() - began)
    return list(map(choose, times))


def python(*arguments: object, **environment: str) -> Ran:
    peaks: dict[int, float] = {}
    ended, began = threading.Event(), time.perf_counter()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | environment)

    def watch() -> None:
        while not ended.wait(0.1):
            peaks.update((pid, max(peak_megabytes(pid), peaks.get(pid, 0))) for pid in _family(child.pid))

    threading.Thread(target=watch, daemon=True).start()
    errors, seconds = child.communicate()[1], time.perf_counter() - began
    ended.set()
    if child.returncode:
        raise RuntimeError(errors.decode())
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Ran(seconds, sum(after[:2]) - sum(before[:2]), sum(peaks.values()))


def command(*arguments: object, **environment: str) -> Ran:
    return python("-m", "otel_promises", *arguments, **environment)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def peak_megabytes(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", _proc(pid, "status"))
    return int(found[1]) / 1024 if found else 0


def cpu_seconds_of(pid: int) -> float:
    """So far, with the children that it has waited for."""
    return sum(map(int, _proc(pid, "stat").rpartition(")")[2].split()[11:15])) / os.sysconf("SC_CLK_TCK")


def _family(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    children = (int(child) for thread in threads for child in _proc(pid, f"task/{thread}/children").split())
    return [pid, *(member for child in children for member in _family(child))]


def _proc(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""
