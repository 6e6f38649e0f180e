"""The `mcp` command."""

from importlib.util import find_spec

import click

from otel_promises._cli.common import CommandState, with_state
from otel_promises._model.errors import InputError


@click.command("mcp")
@with_state
def command(state: CommandState) -> None:
    """Serve the store to a coding assistant, by the Model Context Protocol over standard input and output.

    The assistant can list and read runs, trace a claim, run read-only SQL, and hand in an assessment. What it reads
    goes to its model, with credentials scrubbed.

    \b
    Example, as the command in the assistant's list of MCP servers:
      otel-promises mcp --store /path/to/.otel-promises
    """
    if not (find_spec("mcp") and find_spec("mcp.server.mcpserver")):
        raise InputError("the MCP server needs version 2 of the MCP SDK: pip install 'otel-promises[mcp]'")
    from otel_promises._mcp.server import make_server

    make_server(state.store, state.settings).run("stdio")
