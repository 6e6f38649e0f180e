"""The data in a tool's result, whichever way it was written down: JSON, XML, a repr, a table or `key: value` lines."""

import csv
import re
from typing import Any
from xml.etree import ElementTree

from otel_promises._text import loose_json

_MAX_NESTED_ENCODINGS = 6
# Each encoding has a depth limit of its own, and their depths add up.
_MAX_DEPTH_OF_AN_ENCODING = 20
_REPR_FIELD = re.compile(r"""\b(\w+)=('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d[\d.]*|True|False)""", re.DOTALL)
_KEY_VALUE = re.compile(r"(\s*)(- |\* )?\**([^\W\d][\w ()/%.-]{0,40}?)\**\s*[:=]\**[ \t]+(\S.*)")
_HEADING = re.compile(r"( +)([A-Za-z][A-Za-z_ ]{0,30}):")
# A printed series: a label, a gap, a number.
_LABELLED_NUMBER = re.compile(r"([^\W\d][\w ]{0,30}?|[257][05]%) {2,}(-?\d[\d.,]*(?:e[-+]\d+)?)")
_QUARTILES = {"25%": "lower quartile", "50%": "median", "75%": "upper quartile"}
_PAIR = re.compile(r'([A-Za-z_][\w.]*+)=("[^"]*+"|(?:[^\s=;|,]|,(?=\d))++(?: [^\s=;|,]++(?!=))*+)')
_PAIRS = re.compile(rf"(?:{_PAIR.pattern}[\s;|,]*+){{2,}}")
_RULE = re.compile(r"[\s|:+=-]+")


def parse_payload(text: str, layer: int = 0) -> Any:
    """Return lists and dicts as far as the text has structure. Prose stays a string."""
    if layer >= _MAX_NESTED_ENCODINGS or len(text) < 2:
        return text
    data = loose_json.parse(text)
    if text.startswith(('"{', '"[')) and isinstance(quoted := loose_json.parse(f"[{text}]"), list):
        data = quoted[0]
    if data is None and text.lstrip()[:1] in ("{", "["):
        data = loose_json.parse_prefix(text)
    if data is None and loose_json.REPR_START.match(text):
        data = _parse_repr(text)
    if data is None and text.lstrip().startswith("<"):
        data = _parse_xml(text)
    if data is None:
        return _parse_lines(text, layer) if "\n" in text.strip() else _parse_line(text, layer)
    return _unwrap(data, layer + 1)


def _unwrap(data: Any, layer: int, depth: int = 0) -> Any:
    """Open the strings inside, and drop envelopes that only say "here is some text"."""
    if isinstance(data, str):
        may_be_structured = "\n" in data or data[:1] in "{["
        return parse_payload(data, layer) if may_be_structured and depth <= _MAX_DEPTH_OF_AN_ENCODING else data
    if isinstance(data, list):
        return _name_rows(data[0], data[1:]) or [_unwrap(item, layer, depth + 1) for item in data] if data else data
    if not isinstance(data, dict):
        return data
    if rows := _name_rows(data.get("columns"), data.get("rows")):
        return {**{key: item for key, item in data.items() if key != "columns"}, "rows": rows}
    if data.get("type") == "text" and "text" in data:
        return _unwrap(data["text"], layer, depth + 1)
    if isinstance(content := data.get("content"), list) and "isError" in data:
        inner = [_unwrap(item, layer, depth + 1) for item in content] or [data.get("structuredContent")]
        inner = inner[0] if len(inner) == 1 else inner
        return {"isError": True, "message": inner} if data["isError"] else inner
    return {str(key): _unwrap(item, layer, depth + 1) for key, item in data.items()}


def _name_rows(header: Any, rows: Any) -> list[dict[str, Any]] | None:
    """Rows as lists under a list of column names, as spreadsheets and database drivers give them."""
    if not isinstance(header, list) or not isinstance(rows, list) or len(header) < 2:
        return None
    is_header = all(
        isinstance(name, str) and re.search(r"[^\W\d]", name) and not re.search(r"\d{2}", name) for name in header
    )
    if (
        is_header
        and len(set(header)) == len(header)
        and all(isinstance(row, list) and len(row) == len(header) for row in rows)
    ):
        return [dict(zip(header, row, strict=True)) for row in rows] if re.search(r"\d", str(rows[:1])) else None
    return None


def _parse_repr(text: str) -> Any:
    """The literal fields of an object's repr, such as `Stock(item='bolt', count=4)`."""
    text = loose_json.close_repr(text) or text
    records: list[dict[str, Any]] = [{}]
    covered = 0
    for field in _REPR_FIELD.finditer(text):
        if (literal := loose_json.parse(f"[{field[2]}]")) is None:
            return None
        if field[1] in records[-1]:
            records.append({})
        records[-1][field[1]] = literal[0]
        covered += len(field[0])
    if any(record.get("type") == "text" and "text" in record for record in records):
        return {"content": records, "isError": records[-1].get("isError", False)}
    # Anything left over that holds a digit would be lost, so such text is read as prose instead.
    if not covered or re.search(r"\d", _REPR_FIELD.sub("", text)):
        return None
    return records[0] if len(records) == 1 else records


def _parse_xml(text: str) -> Any:
    """A page, and a document that could declare entities, are left as text."""
    if "<!" in text or "<html" in text[:200].lower():
        return None
    try:
        root = ElementTree.fromstring(text.strip())
    except (ElementTree.ParseError, ValueError):
        return None
    is_an_error = root.tag.rpartition("}")[2].lower() in ("fault", "error", "errorresponse")
    return {"error": " ".join(root.itertext()).strip() or "error"} if is_an_error else _read_element(root, 0)


def _read_element(element: ElementTree.Element, depth: int) -> Any:
    if depth > _MAX_DEPTH_OF_AN_ENCODING or not (len(element) or element.attrib):
        return " ".join(element.itertext()).strip()
    children: dict[str, list[Any]] = {}
    for child in element:
        children.setdefault(child.tag.rpartition("}")[2], []).append(_read_element(child, depth + 1))
    text = " ".join(filter(None, (element.text, *(child.tail for child in element)))).strip()
    fields = {tag: items[0] if len(items) == 1 else items for tag, items in children.items()}
    return {**element.attrib, **fields, **({"text": text} if text else {})}


def _parse_line(text: str, layer: int) -> Any:
    """Read `a=1; b=2`, or a label in front of JSON as in `Order details: {...}`."""
    if "=" in text and len(text) < 1000 and _PAIRS.fullmatch(text):
        pairs = _PAIR.findall(text)
        if len(dict(pairs)) == len(pairs):
            return {key: given.strip('"') for key, given in pairs}
    label, colon, rest = text.partition(": ")
    if colon and len(label) < 80 and (data := loose_json.parse(rest)) is not None:
        return [label, _unwrap(data, layer + 1)]
    return text


def _parse_lines(text: str, layer: int) -> Any:
    lines = text.strip("\n").splitlines()
    blocks: list[Any] = []
    record: dict[str, str] | None = None
    heading: re.Match[str] | None = None
    at = 0
    while at < len(lines):
        line = lines[at]
        if table := _parse_table(lines, at):
            rows, at = table
            blocks.append(rows)
            record = None
            continue
        at += 1
        if labelled := _LABELLED_NUMBER.fullmatch(line):
            line = f"{_QUARTILES.get(labelled[1], labelled[1])}: {labelled[2]}"
        pair = _KEY_VALUE.fullmatch(line) if len(line) < 400 else None
        if pair and pair[4][0] not in "{[":
            # An indented field belongs to the heading above it, as `memory` does to `Limits:`.
            name = f"{heading[2]}.{pair[3]}" if heading and len(pair[1]) > len(heading[1]) else pair[3]
            heading = heading if name != pair[3] else None
            if record is None or name in record:
                blocks.append(record := {})
            record[name] = pair[4].strip()
        elif (heading := _HEADING.fullmatch(line)) is None:
            record = None
            if line.strip():
                whole = line.lstrip()[0] in "{[" and loose_json.parse(line)
                blocks.append(_unwrap(whole, layer + 1) if whole else _parse_line(line, layer))
    return blocks[0] if len(blocks) == 1 else blocks


def _parse_table(lines: list[str], start: int) -> tuple[list[dict[str, str]], int] | None:
    """The rows of a table whose header is at `start`, and the line after it."""
    header = lines[start]
    if start + 1 >= len(lines) or len(header) > 2000 or not header.strip() or _RULE.fullmatch(header):
        return None
    for split in (_split_at_pipes, _split_at_delimiter, _split_at_gaps):
        names = split(header)
        if len(names) < 2 or any(re.fullmatch(r"-?[\d.,]+", name) or ":" in name or "@" in name for name in names):
            continue
        rows, end = [], start + 1
        while end < len(lines) and lines[end].strip():
            # A printed data frame gives the name of its index a line to itself.
            names_index = (
                split is _split_at_gaps and end == start + 1 and header[0] == " " and len(lines[end].split()) == 1
            )
            if not _RULE.fullmatch(lines[end]) and not names_index:
                cells = split(lines[end])
                # A printed data frame has a column of row labels with no name above it.
                columns = ["name", *names] if split is _split_at_gaps and len(cells) == len(names) + 1 else names
                if len(cells) != len(columns) or len(set(columns)) < len(columns):
                    break
                rows.append(dict(zip(columns, cells, strict=True)))
            end += 1
        wordy = split is _split_at_delimiter and any(len(name.split()) > 3 for name in names)
        if rows and not wordy:
            return rows, end
    return None


def _split_at_pipes(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().strip("|").split("|")] if "|" in line else []


def _split_at_delimiter(line: str) -> list[str]:
    delimiter = next((mark for mark in "\t;," if mark in line), None)
    if delimiter is None or (f"{delimiter} " in line and '"' not in line and delimiter != "\t"):
        return []
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error:
        return []


def _split_at_gaps(line: str) -> list[str]:
    return re.split(r" {2,}", line.strip()) if "  " in line.strip() else []
