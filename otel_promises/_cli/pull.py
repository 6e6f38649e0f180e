"""The `pull` command."""

import signal
import time
from contextlib import suppress
from datetime import UTC, datetime

import click

from otel_promises._cli.common import CommandState, say, with_state
from otel_promises._cli.filters import TimeType
from otel_promises._model.errors import InputError

_DEFAULT_WINDOW_SECONDS = 3600
# Each round of --follow looks back this far, for traces that were slow to show or have grown.
_OVERLAP_SECONDS = 120


@click.command("pull")
@click.argument("backend", metavar="jaeger|tempo", type=click.Choice(("jaeger", "tempo")))
@click.argument("url")
@click.argument("trace_ids", metavar="[TRACE_ID]...", nargs=-1)
@click.option("--service", "services", metavar="NAME", multiple=True, help="Default: every service.")
@click.option("--query", metavar="TRACEQL", help="For Tempo.")
@click.option("--since", type=TimeType(), help="An age (30m, 2h, 7d) or a time. Default: an hour before the end.")
@click.option("--until", type=TimeType(), help="Default: now.")
@click.option("--follow", is_flag=True, help="Keep pulling new traces.")
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 86400),
    metavar="SECONDS",
    default=10,
    show_default=True,
    help="Between the rounds of --follow.",
)
@click.option("--tenant", metavar="ID", help="Sent as X-Scope-OrgID to Tempo, and as X-Tenant to Jaeger.")
@click.option("--header", "headers", metavar="NAME:VALUE", multiple=True, help="Such as 'Authorization: Bearer …'.")
@click.option(
    "--timeout",
    type=click.FloatRange(0.01, 3600),
    metavar="SECONDS",
    default=30,
    show_default=True,
    help="For each request.",
)
@with_state
def command(
    state: CommandState,
    backend: str,
    url: str,
    trace_ids: tuple[str, ...],
    services: tuple[str, ...],
    query: str | None,
    since: datetime | None,
    until: datetime | None,
    follow: bool,
    interval: float,
    tenant: str | None,
    headers: tuple[str, ...],
    timeout: float,
) -> None:
    """Store traces from Jaeger or Tempo, by id or by search.

    \b
    Examples:
      otel-promises pull jaeger http://localhost:16686 --service shop --since 2h
      otel-promises pull tempo http://localhost:3200 --query '{ span.promise.outcome = "broken" }' --follow
    """
    from otel_promises._formats import fields
    from otel_promises._formats.problems import Problem
    from otel_promises._remote.http_client import Client, parse_headers
    from otel_promises._remote.pulling.jaeger import Jaeger
    from otel_promises._remote.pulling.puller import Puller
    from otel_promises._remote.pulling.tempo import Tempo
    from otel_promises._report.text import pluralize

    if trace_ids and (services or query or since or until or follow):
        raise click.UsageError("give trace ids or a search, not both")
    if (query and backend == "jaeger") or (follow and until):
        raise click.UsageError("--follow has no --until" if follow and until else "--query is TraceQL, for Tempo alone")
    tenancy = [f"{'X-Scope-OrgID' if backend == 'tempo' else 'X-Tenant'}: {tenant}"] if tenant else []
    client = Client(url, parse_headers([*tenancy, *headers]), timeout)
    source = (
        Jaeger(client, services)
        if backend == "jaeger"
        else Tempo(client, services, query, lambda text: state.report(Problem(text, fatal=False)))
    )
    puller = Puller(source, state.store, state.report)

    def tell(traces: int, spans: int) -> None:
        say(f"pulled {pluralize(spans, 'span')} of {pluralize(traces, 'trace')} into {state.store.name}")

    if trace_ids:
        tell(*puller.pull_by_id([fields.parse_trace_id(trace_id) for trace_id in trace_ids]))
        return
    end = _to_seconds(until) if until else int(time.time()) + 1
    start = max(_to_seconds(since) if since else end - _DEFAULT_WINDOW_SECONDS, 1)
    if start >= end:
        raise click.UsageError("--since must be before --until, and in the past")
    traces, spans = puller.pull_between(start, end)
    tell(traces, spans)
    if not traces and not follow and not until:
        say(f"a new trace can take {source.lag_seconds} s to show in a search; by its id it can be pulled at once")
    if follow:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while follow:
            time.sleep(interval)
            now = int(time.time()) + 1
            try:
                traces, spans = puller.pull_between(max(end - source.lag_seconds - _OVERLAP_SECONDS, start), now)
            except InputError as error:  # the window stays open until a round gets through
                say(f"warning: {error}")
                continue
            end = now
            if traces:
                tell(traces, spans)


def _to_seconds(moment: datetime) -> int:
    return int(moment.replace(tzinfo=UTC).timestamp())
