"""A judge's model behind an OpenAI-compatible endpoint."""

import re
from dataclasses import dataclass, replace
from typing import Any

from otel_promises._judge.models import UnreachableError
from otel_promises._judge.replies import NoReplyError, Reply, read_completion
from otel_promises._judge.requests import Request
from otel_promises._model.errors import InputError
from otel_promises._remote.http_client import Client, parse_headers
from otel_promises._text import loose_json

_SMALL_REPLY_TOKENS = 4096
# Providers count their rate limits by the minute.
_PATIENCE = 18
_TOO_LONG = re.compile(rb"(?i)context.{0,12}(?:length|size|window)|too (?:long|many tokens)|exceeds the maximum")
# No tokenizer gets this many bytes into a token, so a lower count means that the server dropped text.
_MAX_BYTES_PER_TOKEN = 10
_MIN_BYTES_TO_COMPARE = 30_000
_CONTEXT_SIZES = frozenset(2**power - less for power in range(11, 19) for less in (0, 1))
_USUAL_BYTES_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class _Capabilities:
    """The parameters that an endpoint takes, as learned from its refusals."""

    takes_schema: bool = True
    # Ollama knows only this name. OpenAI's reasoning models refuse it, and name the other.
    cap_name: str = "max_tokens"
    max_reply_tokens: int = 2**31

    def adjust(self, complaint: bytes) -> "_Capabilities":
        """Return what to try after this refusal; an equal object if there is nothing else."""
        if b"max_completion_tokens" in complaint and self.cap_name == "max_tokens" and b"too large" not in complaint:
            return replace(self, cap_name="max_completion_tokens")
        is_about_size = _TOO_LONG.search(complaint) or re.search(
            rb"(?i)max_?(?:completion_|output_?)?tokens", complaint
        )
        if is_about_size:
            return replace(self, max_reply_tokens=_SMALL_REPLY_TOKENS)
        return replace(self, takes_schema=False)


class Endpoint:
    """A `Model` that is reached by HTTP. It adapts its parameters to what the server accepts."""

    def __init__(self, url: str, name: str, key: str | None, timeout_seconds: float) -> None:
        headers = parse_headers([f"Authorization: Bearer {key}"] if key else [])
        base = url.rstrip("/").removesuffix("/chat/completions")
        self._client = Client(base, headers, timeout_seconds, retries_slow=False, patience=_PATIENCE)
        self._capabilities = _Capabilities()
        self.name = name
        self.address: str | None = self._client.name

    def ask(self, request: Request, max_reply_tokens: int) -> Reply:
        capabilities = self._capabilities
        while True:
            body = request.build_body() | {capabilities.cap_name: min(max_reply_tokens, capabilities.max_reply_tokens)}
            if not capabilities.takes_schema:
                del body["response_format"]
            try:
                answer = self._client.request("POST", "/chat/completions", json=body)
            except InputError as error:
                raise UnreachableError(str(error)) from None
            if answer.status not in (400, 422) or capabilities == (capabilities := capabilities.adjust(answer.body)):
                break
        if answer.status == 413 or (answer.status != 200 and _TOO_LONG.search(answer.body)):
            raise NoReplyError(
                f"the request is too long for the model; lower --judge-request-tokens ({answer.excerpt})"
            )
        completion = loose_json.parse(answer.body.decode(errors="replace")) if answer.status == 200 else None
        if (reply := read_completion(completion)) is None:
            failure = NoReplyError if b"content_filter" in answer.body else UnreachableError
            raise failure(str(self._client.make_unexpected_error(answer, "a chat completion")))
        self._capabilities = capabilities
        _require_whole_prompt(request, completion, reply)
        return reply


def _require_whole_prompt(request: Request, completion: Any, reply: Reply) -> None:
    """Raise if the server's token count shows that it cut the prompt, as Ollama does without an error."""
    size = len(request.prompt.encode())
    match completion:
        case {"usage": {"prompt_tokens": int(read)}} if read > 0:
            fills_a_context = read in _CONTEXT_SIZES and size > read * _USUAL_BYTES_PER_TOKEN
            if fills_a_context or size > max(read * _MAX_BYTES_PER_TOKEN, _MIN_BYTES_TO_COMPARE):
                raise NoReplyError(
                    f"the server read only {read:,} of about {request.tokens:,} tokens; raise its context size, or "
                    "lower --judge-request-tokens",
                    reply.tokens or 0,
                )
