"""The `Model` protocol, and the ways to reach a model other than HTTP: a command, a function and batch files."""

import asyncio
import inspect
import json
import shlex
import shutil
import subprocess
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from otel_promises._judge.replies import NoReplyError, Reply, read_completion
from otel_promises._judge.requests import Request
from otel_promises._model.errors import InputError

# Takes the prompt, and gives the model's reply.
JudgeFunction = Callable[[str], str | Awaitable[str]]


class UnreachableError(NoReplyError):
    """The failure is not about this request, so the next one will probably fail too."""


class Model(Protocol):
    """Anything that can answer a judge's request."""

    name: str
    # What tells this model's cached replies from another's. None if its replies are not cached.
    address: str | None

    def ask(self, request: Request, max_reply_tokens: int) -> Reply:
        """Return the model's reply, or raise `NoReplyError`."""


class Command:
    """A program that reads the prompt on standard input. It is started without a shell."""

    def __init__(self, command: str, name: str | None, timeout_seconds: float) -> None:
        try:
            self._arguments = shlex.split(command)
        except ValueError as error:
            raise InputError(f"--judge-command: {str(error).lower()}") from None
        if not self._arguments or not shutil.which(self._arguments[0]):
            raise InputError(f"--judge-command: no such program: {next(iter(self._arguments), '')!r}")
        self.name = name or Path(self._arguments[0]).name
        self.address: str | None = command
        self._timeout_seconds = timeout_seconds

    def ask(self, request: Request, max_reply_tokens: int) -> Reply:
        program = self._arguments[0]
        try:
            done = subprocess.run(
                self._arguments, input=request.prompt.encode(), capture_output=True, timeout=self._timeout_seconds
            )
        except subprocess.TimeoutExpired:
            raise UnreachableError(f"{program}: no reply within {self._timeout_seconds:g} s") from None
        except OSError as error:
            raise UnreachableError(f"{program}: cannot be started: {(error.strerror or '').lower()}") from None
        if done.returncode:
            said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())[-200:]
            raise UnreachableError(f"{program}: exited with {done.returncode}: {said}")
        return Reply(done.stdout.decode(errors="replace"))


class Function:
    """A function of the caller's, which is named by its `__name__`. An async one gets an event loop of its own."""

    address: str | None = None

    def __init__(self, function: JudgeFunction) -> None:
        if not callable(function):
            raise InputError("`judge` must be a function that takes the prompt and returns the model's reply")
        self.name = _name_function(function)
        self._function = function

    def ask(self, request: Request, max_reply_tokens: int) -> Reply:
        try:
            result: Any = self._function(request.prompt)
            if inspect.isawaitable(result):
                with ThreadPoolExecutor(1) as pool:  # this thread may have a running loop
                    result = pool.submit(asyncio.run, _wait(result)).result()
        except Exception as error:
            raise UnreachableError(f"{self.name} raised {error!r}"[:300]) from error
        if not isinstance(result, str):
            raise UnreachableError(f"{self.name} returned {type(result).__name__}, and not the reply's text")
        return Reply(result)


def bind_to_running_loop(function: JudgeFunction) -> JudgeFunction:
    """The function, for another thread to call. It is awaited on this thread's loop, where its client lives."""
    loop = asyncio.get_running_loop()

    def call(prompt: str) -> str:
        result = function(prompt)
        return asyncio.run_coroutine_threadsafe(_wait(result), loop).result() if inspect.isawaitable(result) else result

    call.__name__ = _name_function(function)
    return call


def _name_function(function: JudgeFunction) -> str:
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


async def _wait(pending: Awaitable[str]) -> str:
    return await pending


class Batch:
    """Replies come from an OpenAI Batch output file. Requests that have none are written as a Batch input file."""

    address: str | None = None

    def __init__(self, name: str, requests: Path | None, replies: Path | None) -> None:
        self.name = name
        self.written: set[str] = set()
        self._requests = requests
        self._lock = threading.Lock()
        self._replies = _read_lines(replies) if replies else {}
        self._by_subject = {custom_id.partition("-")[0]: line for custom_id, line in self._replies.items()}
        if requests:
            _start_requests_file(requests)

    def ask(self, request: Request, max_reply_tokens: int) -> Reply:
        line = self._replies.get(request.id) or self._by_subject.get(request.id.partition("-")[0])
        try:
            if line is None:
                raise NoReplyError("the replies file has none for this run" if self._replies else "no reply yet")
            return _read_batch_reply(line)
        except NoReplyError:
            self.write(request)
            raise

    def write(self, request: Request) -> None:
        line = {"custom_id": request.id, "method": "POST", "url": "/v1/chat/completions", "body": request.build_body()}
        with self._lock:
            if self._requests and request.id not in self.written:
                with self._requests.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(line, ensure_ascii=False) + "\n")
                self.written.add(request.id)


def _start_requests_file(path: Path) -> None:
    try:
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(200)
            if head.strip() and not (head.startswith(b'{"custom_id"') and b'"method": "POST"' in head):
                raise InputError(f"{path}: exists, and is no file of requests; --judge-requests does not replace it")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {(error.strerror or '').lower()}") from None


def _read_lines(path: Path) -> dict[str, dict[str, Any]]:
    """Return the lines by `custom_id`. Of two for one request the later counts, unless it reports an error."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read: {str(getattr(error, 'strerror', error)).lower()}") from None
    replies: dict[str, dict[str, Any]] = {}
    for number, text in enumerate(lines, 1):
        try:
            line = json.loads(text) if text.strip() else None
        except (ValueError, RecursionError):
            line = {}
        match line:
            case None:
                pass
            case {"custom_id": str(custom_id)} if "response" in line or "error" in line:
                replies[custom_id] = replies.get(custom_id, line) if line.get("error") else line
            case _:
                raise InputError(f"{path}, line {number}: not a line of Batch output, with `custom_id` and `response`")
    return replies


def _read_batch_reply(line: dict[str, Any]) -> Reply:
    body = line["response"].get("body") if isinstance(line.get("response"), dict) else None
    if reply := read_completion(body):
        return reply
    raise NoReplyError(f"the batch has no completion for this run: {json.dumps(line.get('error') or body)[:200]}")
