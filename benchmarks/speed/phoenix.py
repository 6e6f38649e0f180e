"""Our receiver beside Arize Phoenix's, on the same requests.

Phoenix opens its gRPC port on every address, so both run in a network namespace that has only loopback.
"""

import json
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import httpx

from benchmarks.speed import workload
from benchmarks.speed.measuring import Figure, Options, cpu_seconds_of
from benchmarks.speed.serving import Server, http, serving

# Phoenix gets fewer, since it takes so much longer over each.
_OUR_RUNS, _THEIR_RUNS = 4096, 512
_SETTINGS = {"HOST": "127.0.0.1", "PORT": "6006", "TELEMETRY_ENABLED": "false", "ALLOW_EXTERNAL_RESOURCES": "false"}


def figures(options: Options) -> Iterator[Figure]:
    if not options.phoenix:
        print("phoenix: not measured; --phoenix names the Python that has it")
        return
    alone = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c"]
    inside = [sys.executable, "-m", __name__, str(options.phoenix.absolute()), str(options.scratch)]
    ours, theirs = json.loads(subprocess.check_output([*alone, 'ip link set lo up && exec "$@"', "sh", *inside]))
    detail = f"{ours:,.0f} spans a CPU-second of the server, against {theirs:,.0f}"
    yield Figure("ingest, times the rate of Phoenix", ours / theirs, detail, at_least=50)


def _rate(server: Server, runs: int, wait_for: Callable[[int], None]) -> float:
    """After one run, which loads whatever the server loads late."""
    server.send(workload.requests(1))
    wait_for(workload.SPANS_PER_RUN)
    requests, began = list(workload.requests(runs, first=1)), cpu_seconds_of(server.pid)
    server.send(requests)
    wait_for((runs + 1) * workload.SPANS_PER_RUN)
    return runs * workload.SPANS_PER_RUN / (cpu_seconds_of(server.pid) - began)


def _rate_of_phoenix(python: str, folder: Path) -> float:
    def is_up() -> bool:
        with suppress(httpx.TransportError):
            return http.get(server.url + "/healthz").is_success
        return False

    def stored() -> int:
        """It answers before it has written."""
        with closing(sqlite3.connect(folder / "phoenix.db", timeout=60)) as database:
            return int(database.execute("SELECT count(*) FROM spans").fetchone()[0])

    def until(condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 600
        while not condition():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("Phoenix has stopped, or did not store every span")
            time.sleep(0.2)

    folder.mkdir()
    settings = {f"PHOENIX_{name}": value for name, value in (_SETTINGS | {"WORKING_DIR": str(folder)}).items()}
    command, quiet = [python, "-m", "phoenix.server.main", "serve"], subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | settings, stdout=quiet, stderr=quiet) as process:
        try:
            server = Server(process.pid, f"http://127.0.0.1:{_SETTINGS['PORT']}")
            until(is_up)
            return _rate(server, _THEIR_RUNS, lambda count: until(lambda: stored() >= count))
        finally:
            process.kill()


if __name__ == "__main__":
    with serving(Path(sys.argv[2], "beside-phoenix")) as our_server:
        our_rate = _rate(our_server, _OUR_RUNS, lambda count: None)
    print(json.dumps([our_rate, _rate_of_phoenix(sys.argv[1], Path(sys.argv[2], "phoenix"))]))
