"""The `diff` command."""

import click

from otel_promises._cli.common import CommandState, get_page_width, show, show_json, with_state
from otel_promises._model.errors import InputError


@click.command("diff")
@click.argument("names", metavar="RUN RUN", nargs=2)
@click.option("--json", "as_json", is_flag=True, help="The comparison as one line of JSON.")
@with_state
def command(state: CommandState, names: tuple[str, str], as_json: bool) -> None:
    """Name the first point where two runs part.

    \b
    Example:
      otel-promises diff 67669eb6 last
    """
    from otel_promises._diff import compare
    from otel_promises._model.diagnosis import to_plain
    from otel_promises._report import comparison

    sides = [list(state.diagnose([name])) for name in names]
    if state.failed:
        return
    for name, found in zip(names, sides, strict=True):
        if len(found) != 1:
            raise InputError(f"{name}: holds {len(found)} runs, and diff takes one; import it, and give a run's id")
    (a,), (b,) = sides
    compared = compare(a.run, b.run, a.diagnosis, b.diagnosis)
    if as_json:
        show_json(to_plain(compared))
    else:
        show(comparison.render(compared, a, b, get_page_width()))
