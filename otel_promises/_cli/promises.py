"""The `promises` command."""

import click

from otel_promises._cli.common import CommandState, get_page_width, say, show, show_json, with_state


@click.command("promises")
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@click.option("--manifest", metavar="FILE", help="Hold the run against these agents, promises and expectations.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON a run.")
@click.option("--mermaid", is_flag=True, help="Only the promise graph, as a Mermaid flowchart.")
@with_state
def command(state: CommandState, names: tuple[str, ...], manifest: str | None, as_json: bool, mermaid: bool) -> None:
    """Say why the system let a fault through, in promise terms.

    The review has four steps: the graph, the bindings, assessment and withdrawal.

    \b
    Examples:
      otel-promises promises last
      otel-promises promises last --manifest promises.yaml --json
    """
    from otel_promises._api.reviews import reviews
    from otel_promises._config import manifest_file
    from otel_promises._model.diagnosis import to_plain
    from otel_promises._report import review

    if as_json and mermaid:
        raise click.UsageError("give --json or --mermaid, not both")
    declared = manifest_file.load(manifest) if manifest else None
    groups, count = state.read_groups(names), 0
    results = state.sources.diagnosed(groups)
    for count, found in enumerate(
        reviews(groups, results, lambda: state.sources.stored_acts(names), declared, state.settings.manifest), 1
    ):
        if as_json:
            show_json(to_plain(found))
        else:
            show(
                ("\n" if count > 1 else "")
                + (review.render_mermaid(found) if mermaid else review.render(found, get_page_width()))
            )
    if groups and not count:
        say(f"warning: {', '.join(names[:3])}: no agent run and no offer")
