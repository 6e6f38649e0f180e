"""Lists what a user's program can depend on, one item a line, by looking at the running product.

`python -m tests.public_surface` adds what is new to public_surface.txt. It never removes a line.
"""

import ast
import asyncio
import dataclasses
import inspect
import json
import os
import re
import shlex
import sys
import tempfile
import textwrap
from contextlib import chdir
from pathlib import Path

import click
from opentelemetry.sdk.trace import TracerProvider

import otel_promises as promises
from otel_promises import semconv
from otel_promises._cli import cli
from tests.support.chats import OPEN_CALL, user
from tests.support.commands import run
from tests.support.servers import http, serving

LIST = Path(__file__).with_suffix(".txt")
PACKAGE = Path(promises.__file__).parent
PROTOCOLS = ("__enter__", "__aenter__", "__bool__", "__call__")
SILENT_JUDGE = shlex.join([sys.executable, "-c", """print('{"faults": []}')"""])
# {first} is the store's first run, and `last` is poisoned.
JSON_COMMANDS = (
    "diagnose last --judge-command {judge}",
    "diff {first} last",
    "doctor",
    "promises last",
    "prune --older-than 30d --dry-run",
    "runs",
    "stats",
    "eval",
)
ADDRESSES = (
    "GET /",
    "GET /runs",
    "GET /causes",
    "GET /ledger",
    "GET /compare?run={first}&run=last",
    "GET /runs/last",
    "GET /runs/last/report",
    "GET /runs/last/steps/4",
    "GET /runs/last/steps/4/text",
    "GET /runs/last/steps/4/span",
    "GET /sql",
    "GET /healthz",
    "POST /runs/{first}/judge",
    "POST /runs/{first}/label",
    "POST /sql",
    "POST /sign-in",
    "POST /v1/traces",
    "POST /v1/logs",
    "POST /v1/metrics",
)
PAGE_FILTERS = """
    verdict kind tool open suspect_tool finding warning user conversation model attribute service agent version since
    until q
"""


def list_arguments(name, function):
    yield f"python {name}(){' async' * inspect.iscoroutinefunction(function)}"
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, parameter in enumerate(parameters, 1):
        is_positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        bare = parameter.replace(annotation=parameter.empty)
        yield f"python {name}({bare}){f' in place {position}' * is_positional}"


def list_members(name, cls):
    yield f"python {name}"
    attributes = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls)))):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            attributes.add(node.attr)
    ours = [base for base in cls.__mro__ if base.__module__.startswith("otel_promises")]
    for member in {member for base in ours for member in vars(base)}:
        if member[0] != "_" or member in PROTOCOLS:
            if inspect.isroutine(value := getattr(cls, member)):
                yield from list_arguments(f"{name}.{member}", value)
            else:
                attributes.add(member)
    yield from (f"python {name}.{attribute}" for attribute in attributes if attribute[0] != "_")
    if name.endswith("Processor"):  # the library builds the other classes
        yield from list_arguments(name, cls.__init__)


def list_python():
    for name in promises.__all__:
        value = getattr(promises, name)
        if inspect.isclass(value):
            yield from list_members(name, value)
        elif callable(value):
            yield from list_arguments(name, value)
        else:
            yield f"python {name}"
    yield from (f"python semconv.{name} = {value}" for name, value in vars(semconv).items() if name.isupper())


def list_options():
    for name, command in {"otel-promises": cli, **cli.commands}.items():
        yield f"command {name}"
        arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
        for parameter in command.params:
            if parameter in arguments:
                spellings = [f"argument {arguments.index(parameter) + 1}{' and more' * (parameter.nargs != 1)}"]
            else:
                spellings = parameter.opts + parameter.secondary_opts
            for spelling in spellings:
                yield f"command {name} {spelling}{' (required)' * parameter.required}"
                yield from (f"command {name} {spelling} {choice}" for choice in getattr(parameter.type, "choices", ()))


def list_variables():
    for path in PACKAGE.rglob("*.py"):
        yield from (f"variable {name}" for name in re.findall(r'"(OTEL_PROMISES_\w+)"', path.read_text("utf-8")))


def list_schema(node, path, definitions):
    if "$ref" in node:
        yield from list_schema(definitions[node["$ref"].rpartition("/")[2]], path, definitions)
    yield from (f"{path} = {value}" for value in node.get("enum", ()) if value is not None)
    for key, child in node.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from list_schema(child, f"{path}.{key}", definitions)
    for child in (*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ()), node.get("items")):
        if child:
            yield from list_schema(child, path, definitions)


def list_keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from list_keys(item, path)
    elif isinstance(value, dict):
        for key, child in value.items():
            yield f"{path}.{key}"
            yield from list_keys(child, f"{path}.{key}")


def list_json(first):
    schema = json.loads((PACKAGE / "diagnosis.schema.json").read_text("utf-8"))
    yield from list_schema(schema, "json diagnose", schema["$defs"])
    for command in JSON_COMMANDS:
        words = shlex.split(command.format(first=first, judge=shlex.quote(SILENT_JUDGE)))
        for line in run(*words, "--json").stdout.splitlines():
            yield from list_keys(json.loads(line), f"json {words[0]}")


def list_columns():
    connection = promises.connect()
    views = {name: name for (name,) in connection.execute("SHOW TABLES").fetchall()}
    for name, source in (views | {"walk_back": "walk_back('last')"}).items():
        for column, type_, *_ in connection.execute(f"DESCRIBE FROM {source}").fetchall():
            yield f"sql {name}.{column} {type_}"


def list_routes(first):
    with serving("--judge-command", SILENT_JUDGE, "--judge-runs", "none") as server:
        everything = server.get("/").text
        assert first[:8] in everything
        for name in PAGE_FILTERS.split():
            # No run fits this value, so a page that still lists one has ignored the filter.
            if first[:8] not in server.get("/", params={name: "zzz"}).text:
                yield f"route GET /?{name}="
        for address in ADDRESSES:
            method, path = address.format(first=first).split()
            reply = server.get(path) if method == "GET" else http.post(server.url + path)
            if reply.status_code not in (404, 405):
                yield f"route {address.format(first='RUN').replace('last', 'RUN')}"


def list_mcp_tools():
    from mcp import Client, StdioServerParameters

    async def ask():
        command = StdioServerParameters(command=sys.executable, args=["-m", "otel_promises", "mcp"])
        async with Client(command) as client:
            return (await client.list_tools()).tools

    for tool in asyncio.run(ask()):
        yield from (f"mcp {tool.name}({argument})" for argument in tool.input_schema["properties"])


def fill_store():
    """The demo, and what it lacks to fill each list in the JSON: a declared promise, a suspect run and a gap."""
    handle = promises.instrument(store=".otel-promises", tracer_provider=TracerProvider(shutdown_on_exit=False))
    with promises.record("shop", task="Hello?") as first:
        promises.offer("greet", by="shop").assess(kept=True, by="auditor")
        first.answer("Hello.")
    handle.shutdown()
    run("import", "-", stdin=json.dumps(OPEN_CALL))
    run("import", "-", stdin=json.dumps([user("Hello?"), {"role": "narrator", "content": "Silence."}]))
    run("demo")
    return first.run_id


def list_surface():
    """Makes a store in the working directory."""
    first = fill_store()
    promises.label("last", "wrong", step=4)
    parts = list_python(), list_options(), list_variables(), list_json(first), list_columns(), list_routes(first)
    return {line for part in (*parts, list_mcp_tools()) for line in part}


def read_list():
    return set(LIST.read_text("utf-8").splitlines())


if __name__ == "__main__":
    for variable in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[variable]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        listed, found = read_list(), list_surface()
    LIST.write_text("".join(f"{line}\n" for line in sorted(listed | found)), "utf-8")
    for line in sorted(listed ^ found):
        print("added:" if line in found else "LOST:", line)
