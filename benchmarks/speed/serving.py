"""A real `serve` on loopback, and a client for it."""

import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

http = httpx.Client(trust_env=False, timeout=600, follow_redirects=True)


@dataclass(frozen=True)
class Server:
    pid: int
    url: str

    def send(self, requests: Iterable[bytes]) -> int:
        """Returns the bytes sent."""
        size = 0
        for body in requests:
            size += len(body)
            headers = {"Content-Type": "application/x-protobuf"}
            http.post(f"{self.url}/v1/traces", content=body, headers=headers).raise_for_status()
        return size

    def page(self, path: str) -> bytes:
        while (reply := http.get(self.url + path)).status_code == 503:
            time.sleep(0.1)
        return reply.raise_for_status().content


@contextmanager
def serving(store: Path, settle: float = 3600) -> Iterator[Server]:
    """By default it diagnoses nothing until a page asks."""
    options = ["--store", str(store), "--port", "0", "--grpc-port", "0", "--settle", str(settle)]
    command = [sys.executable, "-m", "otel_promises", "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            if not (address := re.search(r"http://\S+", said := process.stderr.readline())):
                raise RuntimeError(said + process.stderr.read())
            yield Server(process.pid, address[0])
        finally:
            process.kill()
