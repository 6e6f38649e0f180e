"""The three agents of pipeline.py. Each reads one request from standard input and answers on standard output."""

import json
import re
import sys

from opentelemetry import context, propagate

import otel_promises as promises
from otel_promises import Promise

# The prefix 10.5555 is reserved for examples, so none of these is a real paper.
CATALOGUE = [
    {"doi": "10.5555/shade.2019.114", "finding": "Canopy lowers street temperature"},
    {"doi": "10.5555/shade.2021.387", "finding": "Cooling is strongest in the afternoon"},
]
INVENTED = [
    {"doi": "10.5555/canopy.2020.952", "finding": "Trees halve the demand for cooling"},
    {"doi": "10.5555/canopy.2022.608", "finding": "Young trees cool as well as old ones"},
]


@promises.tool
def search_papers(topic):
    return CATALOGUE


@promises.tool
def resolve_doi(doi):
    return {"doi": doi, "resolves": any(paper["doi"] == doi for paper in CATALOGUE)}


def researcher(task, tokens, mended):
    survey = promises.offer(
        "survey", by="researcher", to="reviewer", body="survey the literature, with a DOI for each claim"
    )
    papers = search_papers("street trees and heat") + ([] if mended else INVENTED)
    return "\n".join(f"- {paper['finding']} (doi {paper['doi']})" for paper in papers), {"survey": survey.token}


def reviewer(task, tokens, mended):
    survey = Promise.from_token(tokens["survey"])
    check = promises.offer("fact-check", by="reviewer", to="writer", body="verify each claim against its cited source")
    if mended:
        survey.accept(by="reviewer")
        resolved = [resolve_doi(doi)["resolves"] for doi in re.findall(r"10\.5555/[\w.]+", task)]
        survey.assess(kept=all(resolved), by="reviewer", criterion="each DOI resolves")
        return "Each citation resolves.", {"fact-check": check.token}
    # The two argue over the form of the notes until the reviewer gives up, and nobody tells the writer.
    for _ in range(3):
        survey.refuse(by="reviewer", reason="send a list of claims, not notes")
    check.withdraw(reason="the notes never came as a list of claims")
    return "I have seen the notes.", {"fact-check": check.token}


def writer(task, tokens, mended):
    check = Promise.from_token(tokens["fact-check"])
    if mended:
        check.accept(by="writer", body="each claim is verified against its source")
        check.assess(kept=True, by="writer", criterion="the review covers the notes that I was sent")
        report = promises.offer("report", by="writer", to="editor", body="a report that cites only reviewed notes")
    else:
        check.accept(by="writer", body="tidy up the wording")
        report = promises.offer("report", by="writer", to="editor")
        report.assess(kept=True, by="writer", reason="all checks passed")
    return f"Street trees cool cities.\n{task}", {"report": report.token}


name, request = sys.argv[1], json.load(sys.stdin)
promises.instrument(store="traces")
context.attach(propagate.extract(request["context"]))
with promises.record(name, task=request["task"]) as run:
    agent = {"researcher": researcher, "reviewer": reviewer, "writer": writer}[name]
    text, tokens = agent(request["task"], request["tokens"], request["mended"])
    run.answer(text)
print(json.dumps({"text": text, "tokens": tokens}))
