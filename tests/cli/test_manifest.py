import json
from pathlib import Path

import pytest

from tests.support.commands import json_lines, run
from tests.support.traces import priced, saved

AGENT = "agents:\n  - id: shop\n"
PROMISING = AGENT + "    promises:\n      - id: quote\n        body: give the price\n"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "m.yaml: empty"),
        ("agents: [", "m.yaml:1: not valid YAML"),
        ("- 1", "m.yaml:1: the manifest must be a mapping"),
        ("agents:\n  - role: x", "m.yaml:2: an agent needs `id`"),
        (AGENT + "    acepts: []", "m.yaml:3: unknown key `acepts` in an agent (did you mean `accepts`?)"),
        (AGENT + "  - id: shop", "m.yaml:3: a second agent has the id `shop`"),
        (AGENT + "    accepts: [quote]", "m.yaml:3: `accepts` names the unknown promise `quote`"),
        (PROMISING + "    accepts: [quote]", "m.yaml:6: `shop` accepts its own promise"),
        (PROMISING + "        target: shopp", "m.yaml:6: `target` names the unknown agent `shopp`"),
        (PROMISING + "        expires: soon", "m.yaml:6: `expires` must be"),
        (PROMISING + "expectations:\n  - {id: e, about: quote, severity: dire}", "m.yaml:7: `severity` names"),
        ("agents: " + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_bad_manifest_names_its_line(text, error):
    Path("m.yaml").write_text(text)
    (line,) = run("promises", saved(priced().spans), "--manifest", "m.yaml", status=2).stderr.splitlines()
    assert error in line


def test_a_manifest_in_json_is_held_against_a_run_that_declares_nothing():
    manifest = {"agents": [{"id": "shop", "promises": [{"id": "quote", "target": "human", "body": "give the price"}]}]}
    Path("m.json").write_text(json.dumps(manifest, indent="\t"))
    (review,) = json_lines("promises", saved(priced().spans), "--manifest", "m.json")
    assert [finding["code"] for finding in review["findings"]] == ["unassessed"]
    assert review["promises"][0]["source"] == "manifest"
