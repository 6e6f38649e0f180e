import json
import subprocess
import sys
import textwrap

from click.testing import CliRunner

from otel_promises._cli import cli


def run(*arguments, stdin=None, status=0):
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def json_lines(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


def query(sql, *arguments):
    return json.loads(run("sql", sql, "--format", "json", *arguments).stdout)


def start(code, *arguments, **options):
    """Python in a process of its own, for what is global or has to be killed."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def python(code, *arguments, **options):
    process = start(code, *arguments, **options)
    out, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return subprocess.CompletedProcess(process.args, 0, out, errors)
