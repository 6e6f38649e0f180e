"""The `serve` command."""

import logging
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_promises._cli.common import CommandState, say, with_state
from otel_promises._cli.judging import JudgeOptions, make_judge, with_judge

if TYPE_CHECKING:
    from otel_promises._judge.background import BackgroundJudge
    from otel_promises._service import DiagnosedRun

_PORT = click.IntRange(0, 65535)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, set $OTEL_PROMISES_TOKEN.")
@click.option(
    "--port", type=_PORT, metavar="PORT", default=4318, show_default=True, help="OTLP over HTTP; 0 picks one."
)
@click.option("--grpc-port", type=_PORT, metavar="PORT", default=4317, show_default=True, help="OTLP over gRPC.")
@click.option("--no-grpc", is_flag=True, help="Listen for HTTP alone.")
@click.option("--no-web", is_flag=True, help="Serve no web page: those who may send spans cannot then read them.")
@click.option(
    "--allow-host", "names", metavar="NAME", multiple=True, help="A further name by which the page is reached."
)
@click.option("--tls-cert", type=_FILE, help="A PEM certificate chain, for both listeners.")
@click.option("--tls-key", type=_FILE, help="Its private key.")
@click.option(
    "--settle",
    type=click.FloatRange(0, 86400),
    metavar="SECONDS",
    default=5,
    show_default=True,
    help="Diagnose a run once no span of it has come for this long.",
)
@click.option("--publish", "endpoint", metavar="ENDPOINT", help="Send each verdict by OTLP into its trace.")
@click.option(
    "--protocol", type=click.Choice(("http", "grpc")), help="For --publish. Default: grpc on port 4317, else http."
)
@click.option("--header", "headers", metavar="NAME:VALUE", multiple=True, help="For --publish.")
@with_judge(default_tokens=1_000_000, is_daily=True)
@click.option(
    "--judge-runs",
    metavar="suspect|all|none|N%",
    default="suspect",
    show_default=True,
    help="Which runs the judge reads unasked. The run's page has a button for the others.",
)
@with_state
def command(
    state: CommandState,
    host: str,
    port: int,
    grpc_port: int,
    no_grpc: bool,
    no_web: bool,
    names: tuple[str, ...],
    tls_cert: Path | None,
    tls_key: Path | None,
    settle: float,
    endpoint: str | None,
    protocol: str | None,
    headers: tuple[str, ...],
    judge_runs: str,
    judging: JudgeOptions,
) -> None:
    """Receive traces and logs by OTLP, diagnose each run, and show them on a web page.

    \b
    Examples:
      otel-promises serve
      otel-promises serve --port 14318 --no-grpc --publish http://localhost:4318
    """
    from otel_promises._receiver import server
    from otel_promises._receiver.background_analyzer import BackgroundAnalyzer
    from otel_promises._remote import http_client, publishing
    from otel_promises._store.loaded_runs import keep_long_runs
    from otel_promises._web import app
    from otel_promises._web.access import Access

    # Our own messages have a handler already, and the libraries' warnings are about their clients.
    logging.getLogger("otel_promises").propagate = False
    logging.basicConfig(format="error: %(message)s", level=logging.ERROR)
    publisher = endpoint and publishing.Publisher(
        state.store, endpoint, protocol, http_client.parse_headers(headers), 10
    )

    judge = _make_background_judge(state, judging, judge_runs) if judging.is_on else None
    told: set[str] = set()

    def handle_settled(found: "list[DiagnosedRun]") -> None:
        # A published verdict cannot be taken back, so a run that the judge will read comes here again afterwards.
        announce(judge.take(found) if judge else found)

    def announce(found: "list[DiagnosedRun]") -> None:
        lines = [line for each in found for line in _describe_problems(each)]
        for line in lines:
            if line not in told:  # the same runs come again for as long as publishing fails
                say(line)
        told.clear()
        told.update(lines)
        if publisher:
            # A run that pauses looks settled, and its verdict so far would stay in the trace for good.
            ended = (one for one in found if one.run.termination not in ("incomplete", "paused"))
            publisher.publish(filter(publishing.can_be_published, ended))

    def announce_ready(http: str, grpc: str | None) -> None:
        page = "" if no_web else f"; the web page is at {http}"
        say(f"receiving OTLP at {http}{f' and by gRPC at {grpc}' if grpc else ''}, into {state.store.name}{page}")

    token = os.environ.get(server.TOKEN_VARIABLE, "").strip() or None
    listening = server.ListenOptions(host, port, None if no_grpc else grpc_port, token, tls_cert, tls_key)
    analyzer = BackgroundAnalyzer(
        state.store, state.settings, settle, handle_settled, only_problems=not (publisher or judge)
    )
    pages = None if no_web else app.create_app(state.store, state.settings, Access(token, host, names), judge)
    if judge:
        judge.start(judging.jobs, analyzer.note_arrival)
    with keep_long_runs():
        server.serve(state.store, analyzer, listening, pages, announce_ready)
    if judge:
        announce(judge.list_waiting())


def _make_background_judge(state: CommandState, options: JudgeOptions, which: str) -> "BackgroundJudge":
    from otel_promises._judge.background import BackgroundJudge, DailyBudget

    share = re.fullmatch(r"(100|\d?\d(?:\.\d+)?)%", which)
    if not share and which not in ("suspect", "all", "none"):
        raise click.UsageError("--judge-runs takes suspect, all, none, or a share of all runs such as 5%")
    judge = make_judge(state, options)
    judge.budget = DailyBudget(judge.budget.cap, state.store)
    return BackgroundJudge(judge, float(share[1]) / 100 if share else which)


def _describe_problems(found: "DiagnosedRun") -> list[str]:
    """The run's fault, and each rule of the user's own that raised on it."""
    from otel_promises._model.diagnosis import RULE_FAILED
    from otel_promises._report.text import ID_CHARS

    run = f"run {found.run.run_id[:ID_CHARS]}"
    lines = [f"warning: {run}: {each.message}" for each in found.diagnosis.findings if each.code == RULE_FAILED]
    if fault := found.diagnosis.poisoned_step:
        finder = "" if fault.found_by == "rules" else f", found by the {fault.found_by.replace(':', ' ', 1)}"
        lines.append(f"poisoned: {run}, step {fault.step}, {fault.kind}{finder}")
    return lines
