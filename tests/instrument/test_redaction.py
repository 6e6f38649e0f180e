import json
import re

import pytest

import otel_promises as promises
from otel_promises._instrument.redaction import KEY_VARIABLE, Redactor
from tests.support.sdk import Pipeline, tool

FILLER = "a1B2" * 9
CREDENTIALS = [
    ("key {}", "sk-" + FILLER),
    ("line one\n{}", "ghp_" + FILLER),
    ("{}", "AKIA" + "Z7" * 8),
    ("{}", f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}"),
    ("Authorization: Bearer {}", "opaque" + FILLER),
    ("postgres://app:{}@db.internal/orders", "p@ss-w0rd"),
    ("https://example.org/a?api_key={}&page=2", "k" + FILLER),
    ('{{"password": "{}", "user": "app"}}', "correct horse"),
    ("{{'client_secret': '{}'}}", "hunter22"),
    ('{{"access_token": "{}"}}', FILLER * 20),
    ('{{"Cookie": "{}", "Accept": "*/*"}}', "sid=9f8e7d6c"),
    ('{{"Authorization": "{}"}}', FILLER),
    ('{{"password": {}, "user": "app"}}', "48291736"),
    ('PASSWORD  = "{}"', "hunter22"),
    ("-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{}\n-----END RSA PRIVATE KEY-----", FILLER),
    ("-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n{}\n-----END PGP PRIVATE KEY BLOCK-----", FILLER),
    ("export DB_PASSWORD={}", "hunter22"),
    ('{{"token": "{}"}}', "PlainTok9912x"),
    ("<login><user>app</user><password>{}</password></login>", "correct horse"),
    ("Server=db;Uid=app;Pwd={};Database=orders", "hunter22"),
    ("curl -s -u app:{} https://example.org/a", "hunter22"),
    ('[{{"name": "DB_PASSWORD", "value": "{}"}}]', "correct horse"),
    *(("{}", start + FILLER) for start in ("rk_live_", "gsk_", "hf_", "glpat-", "xoxb-", "github_pat_", "AIza")),
    ("https://example.org/a?X-Amz-Signature={}", FILLER),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIE" + FILLER),
]


@pytest.mark.parametrize("layers", [0, 1, 2])
@pytest.mark.parametrize(("template", "secret"), CREDENTIALS)
def test_a_credential_goes_and_the_json_around_it_stays_valid(template, secret, layers):
    text = template.format(secret)
    for _ in range(layers):
        text = json.dumps({"content": text})
    scrubbed = Redactor().text(text)
    assert Redactor().text(scrubbed) == scrubbed
    for _ in range(layers):
        scrubbed = json.loads(scrubbed)["content"]
    assert secret not in scrubbed
    assert re.search(r"\[redacted:\w{8}\]", scrubbed)


@pytest.mark.parametrize(
    "text",
    [
        '{"max_tokens": 1024, "token": "the", "password": ""}',
        '[{"parts": [{"content": "Ask for their password:"}], "role": "system"}, {"content": "secret:", "role": "x"}]',
        '{"cookie": "chocolate chip", "authorization": "approved"}',
        "cd /srv;PWD=/srv; curl -u app:$PASSWORD https://example.org",
        "Your password is expired. The secret is patience.",
        "task-management-and-planning-2024-edition costs $1,495.00",
        "https://example.org:8443/a@b?key=name",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert Redactor().text(text) is text


@pytest.mark.parametrize(("template", "secret"), CREDENTIALS)
def test_the_quick_look_at_a_span_lets_no_credential_by(template, secret):
    text, redactor = template.format(secret), Redactor()
    assert redactor.finds_nothing_in("chat", {"a": "text", "b": ("more", "text"), "c": 1})
    for name, value in ((text, ""), ("chat", text), ("chat", ("more", text)), ("chat", ({"deep": text},))):
        assert not redactor.finds_nothing_in(name, {"a": value})
    assert not redactor.finds_nothing_in("chat", {"db.password": "plain"})
    redactor.text("password=tr0ub4dor")
    assert not redactor.finds_nothing_in("chat", {"a": "Log in with tr0ub4dor."})


def test_equal_values_stay_equal_even_when_repeated_in_a_sentence():
    redactor = Redactor()
    placeholder = json.loads(redactor.text('{"password": "tr0ub4dor"}'))["password"]
    assert redactor.text("Log in with tr0ub4dor.") == f"Log in with {placeholder}."
    assert Redactor().text("password=tr0ub4dor") == f"password={placeholder}" != Redactor().text("password=tr0ub4dox")


def test_a_key_makes_the_hashes_private(monkeypatch):
    unkeyed = Redactor().text("password=tr0ub4dor")
    monkeypatch.setenv(KEY_VARIABLE, "ours")
    assert Redactor().text("password=tr0ub4dor") != unkeyed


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
    scrubbed = Redactor().text(text)
    for _ in range(layers + 1):
        scrubbed = json.loads(scrubbed)
    assert re.fullmatch(r"\[redacted:\w{8}\] app", " ".join(scrubbed.values()))


@pytest.mark.parametrize("value", [f"sid=9f8e; access_token={FILLER}", 48291736, b"hunter22"])
def test_an_attribute_named_as_a_secret_goes_whole(value):
    assert re.fullmatch(r"\[redacted:\w{8}\]", Redactor().value({"header.cookie": value})["header.cookie"])


def test_without_content_the_users_own_fields_go_whatever_they_are_called():
    pipeline = Pipeline(capture_content=False)
    own = {"ai.telemetry.metadata.customer_name": "x", "gen_ai.tool.call.arguments.amount": 5}
    pipeline.emit("call", tool() | own | {"gen_ai.usage.input_tokens": 7})
    assert own.keys().isdisjoint(pipeline.span("call").attributes)
    assert pipeline.span("call").attributes["gen_ai.usage.input_tokens"] == 7
