"""The `doctor` command."""

import click

from otel_promises._cli.common import CommandState, get_page_width, say, show, show_json, with_state

_RECENT_TRACES = 1000


@click.command("doctor")
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="One line of JSON for each service and instrumentation.")
@with_state
def command(state: CommandState, names: tuple[str, ...], as_json: bool) -> None:
    """Say what the traces lack, and the setting that mends it.

    With no RUN, it reads the latest 1,000 traces of the store.

    \b
    Examples:
      otel-promises doctor
      otel-promises doctor trace.json
    """
    from otel_promises._dialects.coverage import CaptureSurvey
    from otel_promises._report import doctor
    from otel_promises._service import assemble_run
    from otel_promises._store import damage

    survey = CaptureSurvey()
    for records in (
        state.read_groups(names) if names else state.sources.grouped(state.store.read_latest(_RECENT_TRACES))
    ):
        survey.add(records, assemble_run(records))
    for path in () if names else sorted((state.store.table.folder / damage.FOLDER).glob("*.parquet")):
        say(f"warning: {path} was damaged and set aside, so runs may lack spans")
    if as_json:
        for entry in doctor.list_entries(survey):
            show_json(entry)
    elif survey.by_writer or not state.failed:
        show(doctor.render(survey, get_page_width()))
