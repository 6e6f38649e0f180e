"""Compares the commands on a page of the docs with what they print."""

import re
import subprocess
from pathlib import Path

_ID = re.compile(r"\b[0-9a-f]{12,32}\b")


def assert_shows(shown, printed):
    """Ids, times and line breaks may differ, and a line of `...` stands for lines left out."""

    def normalize(text):
        return " ".join(re.sub(rf"{_ID.pattern}|\d\d-\d\d \d\d:\d\d", "ID", text).split())

    parts = re.split(r"^ *\.\.\.$", shown, flags=re.M)
    assert re.fullmatch(".*".join(re.escape(normalize(part)) for part in parts), normalize(printed)), printed


def follow(text):
    """Save each block that starts with a file's name, and run each command in a shell, with the real runs' ids."""
    real_ids, count = {}, 0
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M):
        if name := re.match(r"# (\S+\.(?:toml|py))\n", block):
            Path(name[1]).write_text(block, "utf-8")
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M) if language == "console" else ():
            typed = _ID.sub(lambda found: real_ids[found[0]], command)
            done = subprocess.run(typed, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            assert done.returncode == 0, done.stdout
            assert_shows(shown, done.stdout)
            if first := _ID.search(shown):
                real_ids[first[0]] = _ID.search(done.stdout)[0]
            count += 1
    assert count
