"""The `publish` command."""

import click

from otel_promises._cli.common import CommandState, say, with_state


@click.command("publish")
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@click.option("--endpoint", metavar="URL", help="An OTLP receiver. Default: $OTEL_EXPORTER_OTLP_ENDPOINT.")
@click.option(
    "--protocol", type=click.Choice(("http", "grpc")), help="Default: by the port, else $OTEL_EXPORTER_OTLP_PROTOCOL."
)
@click.option("--header", "headers", metavar="NAME:VALUE", multiple=True, help="Such as 'X-Scope-OrgID: team-a'.")
@click.option(
    "--timeout",
    type=click.FloatRange(0.01, 3600),
    metavar="SECONDS",
    help="For each request. Default: 10.",
)
@click.option("--again", is_flag=True, help="Also send verdicts that this endpoint has had before.")
@with_state
def command(
    state: CommandState,
    names: tuple[str, ...],
    endpoint: str | None,
    protocol: str | None,
    headers: tuple[str, ...],
    timeout: float | None,
    again: bool,
) -> None:
    """Send each verdict by OTLP into its own trace.

    To publish a whole store, give its folder as the RUN.

    \b
    Example:
      otel-promises publish last --endpoint http://localhost:4318
    """
    from otel_promises._remote import http_client, publishing, stock_exporter
    from otel_promises._report.text import pluralize

    if not (endpoint or stock_exporter.read_variable("ENDPOINT")):
        raise click.UsageError("name an OTLP receiver with --endpoint or OTEL_EXPORTER_OTLP_ENDPOINT")
    publisher = publishing.Publisher(state.store, endpoint, protocol, http_client.parse_headers(headers), timeout)
    found = list(state.diagnose(names))
    traced = list(filter(publishing.can_be_published, found))
    if len(traced) < len(found):
        say(f"warning: skipped {pluralize(len(found) - len(traced), 'transcript')}, which no back end has a trace of")
    if traced:
        sent = publisher.publish(traced, again=again)
        before = f"; {len(traced) - len(sent)} had been published already" if len(sent) < len(traced) else ""
        say(f"published {pluralize(len(sent), 'verdict')} to {publisher.name}{before}")
