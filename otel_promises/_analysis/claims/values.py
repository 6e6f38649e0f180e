"""Finds the values that a step states in its words or passes to a tool."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from otel_promises._analysis.claims.context import Context, read_context
from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.entities import ID_TERMS, describe_field
from otel_promises._model.run import Call
from otel_promises._text import words
from otel_promises._text.markdown import Sentence, split_sentences
from otel_promises._text.quantities import find_spelled_numbers
from otel_promises._text.scanner import find_values
from otel_promises._text.values import Value, read_json_number

Found = tuple[Value, Context]

_QUOTATION = re.compile(r'["“]((?:[^\s"“”]+ ){4,60}[^\s"“”]+)["”]')
_ASSIGNED_NUMBER = re.compile(r"(?m)^\s*(\w+) ?= ?(-?\d[\d_]*(?:\.\d+)?)\s*(?:#.*)?$")
_COMPARED_ID = re.compile(r"(?i)\b(\w{0,40}id) ?= ?'?(\d{3,18})\b")
_FILE_CONTENT = re.compile(r"(?i)(?:file_?)?contents?|file_text|(?:old|new)(?:_?(?:str|string|text))?|patch|diff")
_PATCHES = ("*** Begin Patch", "diff --git", "--- a/")
_PROSE_WORDS = 5
_ARGUMENT_REACH = 300


def find_in_sentence(sentence: Sentence) -> Iterator[Found]:
    """Each value's offsets are made relative to the message."""
    text = sentence.text
    # "One" is far more often a pronoun than a count.
    spelled = [value for value in find_spelled_numbers(text) if value.number > 1]
    found = sorted(find_values(text) + spelled, key=lambda value: value.start) if spelled else find_values(text)
    for index, value in enumerate(found):
        # An id does not end a label: "Q4 revenue was …", "the total of SO-7731 is …".
        left = next((v.end for v in reversed(found[max(index - 2, 0) : index]) if v.kind != "id"), 0)
        right = found[index + 1].start if index + 1 < len(found) else None
        context = read_context(sentence, value.start, value.end, left, right)
        yield replace(value, start=value.start + sentence.start, end=value.end + sentence.start), context
    for quotation in _QUOTATION.finditer(text) if '"' in text or "“" in text else ():
        start, end = quotation.span(1)
        yield (
            Value("quote", quotation[1], sentence.start + start, sentence.start + end),
            read_context(sentence, start, end),
        )


def find_in_call(call: Call, effect: tools.Effect) -> Iterator[Found]:
    if effect == "notes":
        return
    if code := tools.find_code(call):
        yield from _find_in_code(code, effect)
    is_operand = effect == "computes" and tools.is_arithmetic(call)
    edits_file = any(re.search(r"(?i)path|file", name) for name, _ in tools.list_scalars(call.arguments))
    for name, given, siblings in _walk(call.arguments, "", ""):
        if given == code or name in tools.ROUTING_FIELDS or (edits_file and _FILE_CONTENT.fullmatch(name)):
            continue
        if isinstance(given, str) and given.startswith(_PATCHES):
            continue
        if isinstance(given, str) and len(given.split(maxsplit=_PROSE_WORDS)) > _PROSE_WORDS:
            for sentence in split_sentences(given) if effect != "reads" else ():
                for value, context in find_in_sentence(sentence):
                    yield value, replace(context, argument=name)
            continue
        for value in _read_argument(name, given):
            text = str(given)[max(value.start - _ARGUMENT_REACH, 0) : value.end + _ARGUMENT_REACH]
            label = words.find_terms(name) | words.find_terms(text if len(value.text) < len(text) else "")
            before, _, after = text.partition(value.text)
            is_in_a_name = value.kind == "number" and " " in text and len(words.find_terms(before + after)) > 1
            scopes = (siblings, siblings)
            yield value, Context(text, text, before, after, label, scopes, None, name, is_operand, is_in_a_name)


def _walk(arguments: Any, name: str, siblings: str) -> Iterator[tuple[str, Any, str]]:
    """Yield each scalar with its field's name, and the other scalars of the object that holds it."""
    if isinstance(arguments, dict):
        own = " , ".join(str(given)[:80] for given in arguments.values() if isinstance(given, str | int))
        for key, item in arguments.items():
            yield from _walk(item, str(key), f"{key} , {own[:1000]}")
    elif isinstance(arguments, list):
        for item in arguments:
            yield from _walk(item, name, "")
    elif isinstance(arguments, str | int | float) and not isinstance(arguments, bool):
        yield name, arguments, siblings


def _read_argument(name: str, given: str | float) -> list[Value]:
    field = describe_field(name)
    found = find_values(given) if isinstance(given, str) else list(filter(None, [read_json_number(given)]))
    text = str(given).strip()
    is_whole = len(found) == 1 and len(found[0].text) + 1 >= len(text)
    if is_whole and found[0].kind == "number":
        if not ID_TERMS.isdisjoint(words.find_terms(" ".join(words.split_identifier(name)[-1:]))) and not field.unit:
            return [Value("id", text, 0, len(text), (text,), found[0].readings)]
        found[0].unit, found[0].currency = found[0].unit or field.unit, found[0].currency or field.currency
    return found or ([Value("name", text, 0, len(text))] if isinstance(given, str) and words.tokenize(text) else [])


def _find_in_code(code: str, effect: tools.Effect) -> Iterator[Found]:
    """A program chooses its own constants, so only a sum's operands and the figures that it gives a name are claims."""
    if effect == "computes" and tools.ARITHMETIC.fullmatch(code):
        for value in find_values(re.sub(r",(?!\d{3})|[*/+()x-]", " ", code)):
            value.kind = "number" if value.readings else value.kind
            yield value, Context(code[:500], code[:500], is_operand=True)
    elif effect == "writes":
        line = code.lstrip().partition("\n")[0][:1000]
        for value in find_values(line) if "<<" not in line else ():
            option = re.search(r"--([\w-]+)[= ]$", line[: value.start])
            if value.kind in ("id", "email") or (value.kind == "number" and (value.digits > 2 or option)):
                yield (
                    value,
                    Context(line, line, label=words.find_terms(option[1] if option else line[: value.start][-30:])),
                )
    elif effect == "reads":
        for compared in _COMPARED_ID.finditer(code):
            text = compared[2]
            value = Value("id", text, 0, len(text), (text,), ((float(text), 0.5),))
            yield value, Context(compared[0], compared[0], label=words.find_terms(compared[1]), argument=compared[1])
    else:
        for assignment in _ASSIGNED_NUMBER.finditer(code):
            field = describe_field(assignment[1])
            for value in find_values(assignment[2].replace("_", "")):
                value.unit = field.unit
                yield value, Context(assignment[0], assignment[0], "", "", field.label, (), None, assignment[1], True)
