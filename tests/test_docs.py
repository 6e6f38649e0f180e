"""The examples in the docs run, and the reference leaves nothing out."""

import re
import shlex
from pathlib import Path
from typing import get_args

import pytest
import yaml

import otel_promises as promises
from otel_promises import semconv
from otel_promises._analysis.findings.catalogue import FIXES
from otel_promises._cli import cli
from otel_promises._model.diagnosis import Kind
from otel_promises._review.catalogue import BREACHES
from tests.support.commands import python, run
from tests.support.pages import assert_shows
from tests.support.places import ROOT
from tests.support.servers import serving

PAGES = {page.name: page.read_text("utf-8") for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
# A block, and the block of its output if one follows at once.
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```(?:\n\n```output\n(.*?)^```)?", re.S | re.M)
BLOCKS = [
    pytest.param(language, code, output, id=f"{name} {language} {number}")
    for name, text in PAGES.items()
    for number, (language, code, output) in enumerate(BLOCK.findall(text))
    if language != "text" and name not in ("walkthrough.md", "extending.md")  # which have tests of their own
    if language != "console" or name not in ("complaint.md", "settings.md")  # as have these
]


def quoted(text):
    return set(re.findall(r"[\w.-]+", " ".join(re.findall(r"`([^`\n]+)`", text))))


@pytest.mark.parametrize(("language", "code", "output"), BLOCKS)
def test_an_example_runs(language, code, output):
    run("demo")
    Path("example").write_text(code)
    if language == "python":
        printed = python(code).stdout
        if output:
            assert_shows(output, printed)
    elif language == "console":
        Path("examples").symlink_to(ROOT / "examples")
        for command, shown in re.findall(r"^\$ otel-promises (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
            assert_shows(shown, run(*shlex.split(command), status=int("FAILED: " in shown)).output)
    elif language == "sh":
        for line in code.splitlines():
            run(*shlex.split(line)[1:])
    elif language == "sql":
        queries = code.split(";")[:-1]
        assert [query for query in queries if not promises.connect().execute(query).fetchall()] == []
        assert len(queries) >= 10
    else:
        run("promises", "last", {"toml": "--settings", "yaml": "--manifest"}[language], "example")


def test_the_readme_shows_what_the_demo_prints_and_its_commands_run():
    screen = run("demo", "--store", "traces").stdout.splitlines()
    shown = re.search(r"```text\n(.*?)```", PAGES["README.md"], re.S)[1].splitlines()
    assert [line for line in shown if line not in screen] == []
    for command in re.findall(r"\| `otel-promises (.*?)` \|", PAGES["README.md"]):
        if command.startswith("serve"):
            with serving(*command.split()[1:]) as server:
                assert "10 runs" in server.get("/").text
        else:
            run(*shlex.split(command))


def test_the_readme_shows_what_a_coding_session_gives():
    name, *shown = re.search(r"\$ otel-promises diagnose (examples/.*?)```", PAGES["README.md"], re.S)[1].splitlines()
    screen = run("diagnose", ROOT / name).stdout.splitlines()
    assert [line for line in shown if line not in screen] == []


def test_every_command_and_option_is_documented():
    options = {
        option for command in cli.commands.values() for p in command.params for option in p.opts if option[0] == "-"
    }
    assert {*cli.commands, *options} - quoted("".join(PAGES.values())) == set()


@pytest.mark.parametrize("name", cli.commands)
def test_a_commands_help_has_an_example_that_it_can_parse(name):
    examples = re.findall(rf"otel-promises {name}\b(.*)", run(name, "--help").stdout.partition("Example")[2])
    known = {option for parameter in cli.commands[name].params for option in parameter.opts}
    assert examples
    assert {word for example in examples for word in shlex.split(example) if word.startswith("--")} <= known


def test_every_code_and_attribute_is_documented():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "otel_promises").rglob("*.py"))
    written = set(re.findall(r'(?:Blank|Gap|\.warn)\(\s*"(\w+)"', source))
    assert len(written) > 12
    assert {*get_args(Kind), *FIXES, *written} - quoted(PAGES["diagnosis.md"]) == set()
    assert set(BREACHES) - quoted(PAGES["promises.md"]) == set()
    assert {value for name, value in vars(semconv).items() if name.isupper()} - quoted(PAGES["instrument.md"]) == set()


def test_every_view_and_column_is_documented():
    run("demo")
    connection = promises.connect()
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#)", PAGES["sql.md"], re.S | re.M))
    views = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
    assert set(sections) == {*views, "walk_back"}
    for name, text in sections.items():
        columns = connection.sql("FROM walk_back('')" if name == "walk_back" else f"FROM {name}").columns
        assert quoted("".join(re.findall(r"^\|[^|]*", text, re.M))) == set(columns), name


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        name, text = page.name, page.read_text("utf-8")
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = page.parent / target if target else page
            assert path.exists(), (name, target)
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ], (name, anchor)


@pytest.mark.parametrize("name", ["fan-out-jaeger", "fan-out-tempo", "file-exporter"])
def test_a_collector_file_uses_exactly_the_parts_that_it_defines(name):
    config = yaml.safe_load((ROOT / "collector-config" / f"{name}.yaml").read_text())
    for part in ("receivers", "processors", "exporters"):
        assert {used for pipeline in config["service"]["pipelines"].values() for used in pipeline[part]} == set(
            config[part]
        )
