import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import otel_promises as promises
from benchmarks.scrubbing_cases import CREDENTIALS, FILLER, ORDINARY
from otel_promises._instrument import credentials
from otel_promises._instrument.redaction import KEY_VARIABLE, Redactor, is_plainly_clean
from tests.support.sdk import Pipeline, tool


@pytest.mark.parametrize("layers", [0, 1, 2])
@pytest.mark.parametrize(("template", "secret"), CREDENTIALS)
def test_a_credential_goes_and_the_json_around_it_stays_valid(template, secret, layers):
    text = template.format(secret)
    for _ in range(layers):
        text = json.dumps({"content": text})
    scrubbed = Redactor().scrub_text(text)
    assert Redactor().scrub_text(scrubbed) == scrubbed
    for _ in range(layers):
        scrubbed = json.loads(scrubbed)["content"]
    assert secret not in scrubbed
    assert re.search(r"\[redacted:\w{8}\]", scrubbed)


@pytest.mark.parametrize("layers", [0, 1])
@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_untouched(text, layers):
    text = json.dumps({"content": text}) if layers else text
    assert Redactor().scrub_text(text) is text


@pytest.mark.parametrize(("template", "secret"), CREDENTIALS)
def test_the_quick_look_at_a_span_lets_no_credential_by(template, secret):
    text = template.format(secret)
    assert is_plainly_clean("chat", {"a": "text", "b": ("more", "text"), "c": 1})
    for name, value in ((text, ""), ("chat", text), ("chat", ("more", text)), ("chat", ({"deep": text},))):
        assert not is_plainly_clean(name, {"a": value})
    assert not is_plainly_clean("chat", {"db.password": "plain"})


def test_equal_values_stay_equal_even_when_repeated_in_a_sentence():
    redactor = Redactor()
    placeholder = json.loads(redactor.scrub_text('{"password": "tr0ub4dor"}'))["password"]
    assert redactor.scrub_text("Log in with tr0ub4dor.") == f"Log in with {placeholder}."
    assert (
        Redactor().scrub_text("password=tr0ub4dor")
        == f"password={placeholder}"
        != Redactor().scrub_text("password=tr0ub4dox")
    )


def test_a_key_makes_the_hashes_private(monkeypatch):
    unkeyed = Redactor().scrub_text("password=tr0ub4dor")
    monkeypatch.setenv(KEY_VARIABLE, "ours")
    assert Redactor().scrub_text("password=tr0ub4dor") != unkeyed


def test_everything_exported_is_scrubbed_and_users_can_add_patterns():
    pipeline, key = Pipeline(redact=[r"EMP-\d+"]), "sk-" + FILLER
    attributes = tool(result="EMP-4411") | {"list": [key], "http.request.header.authorization": ["opaque"]}
    with pytest.raises(ValueError, match="sk-"), pipeline.open(f"call {key}", attributes):
        raise ValueError(key)
    assert not re.search(f"{key}|EMP-4411|opaque", pipeline.spans[0].to_json())


def test_scrubbing_can_be_switched_off():
    pipeline = Pipeline(redact=False)
    pipeline.emit("tool", tool(result="sk-" + FILLER))
    assert FILLER in pipeline.spans[0].to_json()


def test_a_scrubbed_run_is_still_grounded(handle):
    with promises.record("admin", task="Make a login.") as run:
        promises.tool(name="create_login")(lambda: {"user": "U-5521", "password": "Xk29-77Qp"})()
        run.answer("User U-5521 has the password Xk29-77Qp.")
    handle.flush()
    assert promises.diagnose("last")[0].verdict == "grounded"
    assert "Xk29" not in str(promises.connect().execute("FROM spans").fetchall())


@pytest.mark.parametrize("password", ["ends in \\", 'has a " in it', 48291736])
@pytest.mark.parametrize("layers", [0, 1, 2])
def test_an_awkward_password_goes_and_its_neighbour_stays(password, layers):
    text = json.dumps({"password": password, "user": "app"})
    for _ in range(layers):
        text = json.dumps(text)
    scrubbed = Redactor().scrub_text(text)
    for _ in range(layers + 1):
        scrubbed = json.loads(scrubbed)
    assert re.fullmatch(r"\[redacted:\w{8}\] app", " ".join(scrubbed.values()))


@pytest.mark.parametrize("value", [f"sid=9f8e; access_token={FILLER}", 48291736, b"hunter22"])
def test_an_attribute_named_as_a_secret_goes_whole(value):
    assert re.fullmatch(r"\[redacted:\w{8}\]", Redactor().scrub_value({"header.cookie": value})["header.cookie"])


def test_a_secret_is_struck_from_its_own_run_and_from_no_other():
    pipeline = Pipeline()
    with pipeline.open("first run"):
        pipeline.emit("field", tool(result='{"password": "oak-2024"}'))
        pipeline.emit("sentence", tool(result="Log in with oak-2024, not cloak-2024."))
    pipeline.emit("second run", tool(result="The oak-2024 range is out."))
    said, later = (pipeline.span(name).attributes["gen_ai.tool.call.result"] for name in ("sentence", "second run"))
    assert re.fullmatch(r"Log in with \[redacted:\w{8}\], not cloak-2024.", said)
    assert later == "The oak-2024 range is out."


def test_a_number_that_was_a_password_goes_from_words_and_leaves_json_valid():
    scrubbed = json.loads(Redactor().scrub_text('{"password": 48291736, "n": 48291736, "note": "use 48291736"}'))
    assert scrubbed["note"] == f"use {scrubbed['password']}"


def history(contents):
    return json.dumps([{"role": "tool", "content": content} for content in contents])


@pytest.mark.parametrize("patterns", [[], [r"EMP-\d+"]])
def test_repeated_history_is_not_searched_again(monkeypatch, patterns):
    searched, search = [], credentials.find_starts

    def counted(searcher, text, start, end):
        searched.append(end - start)
        return search(searcher, text, start, end)

    monkeypatch.setattr(credentials, "find_starts", counted)
    contents = ["password=tr0ub4dor EMP-1", *(f"line {n} " * 400 for n in range(100))]
    redactor = Redactor(patterns)
    redactor.scrub_text(history(contents[:-1]))
    searched.clear()
    assert "tr0ub4dor" not in redactor.scrub_text(history(contents))
    assert 0 < sum(searched) < len(history(contents)) / 10


@given(st.lists(st.tuples(st.integers(0, 5000), st.sampled_from(CREDENTIALS)), min_size=4, max_size=12))
def test_a_growing_history_is_scrubbed_as_if_it_were_new(messages):
    # Text is cut into chunks at "role", so here a cut falls inside a credential's match.
    contents = [
        f"{'x ' * size}{template.format(secret)} --role-password=pw{size}x" for size, (template, secret) in messages
    ]
    redactor = Redactor()
    for count in range(1, len(contents) + 1):
        scrubbed = redactor.scrub_text(history(contents[:count]))
        assert scrubbed == Redactor().scrub_text(history(contents[:count]))
        assert not re.search(r"pw\d+x", scrubbed)
