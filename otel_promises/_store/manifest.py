"""The list of a table's live files. Replacing it is what commits a compaction."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from otel_promises._model.errors import InputError
from otel_promises._store import disk

FORMAT = 1
NAME = "MANIFEST.json"


@dataclass(frozen=True, slots=True)
class Manifest:
    """The content of `MANIFEST.json`. Segments are live unless they are listed in `dead`."""

    format: int = FORMAT
    version: int = 0
    # Compacted files. No key is in two of them.
    base: list[str] = field(default_factory=list)
    # Files that were merged away, each with the version that no longer needs it.
    dead: dict[str, int] = field(default_factory=dict)
    # The last version at which rows were taken out, and not merely moved.
    removed_at: int = 0


def read(folder: Path) -> Manifest:
    path = folder / NAME
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise InputError(
                f"{folder}: the store has format {content['format']}, and this release reads format {FORMAT}; "
                "upgrade otel-promises"
            )
        manifest = Manifest(
            content["format"],
            int(content["version"]),
            list(content["base"]),
            dict(content["dead"]),
            int(content.get("removed_at", 0)),
        )
        if not all(map(_is_inside, (*manifest.base, *manifest.dead))):
            raise ValueError
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: damaged, or not the manifest of a store") from None
    return manifest


def write(folder: Path, manifest: Manifest) -> None:
    """Replace the manifest atomically. The caller holds the table's lock."""
    lease = get_lease_path(folder, manifest.version)
    lease.parent.mkdir(exist_ok=True)
    lease.touch()
    draft = folder / "tmp" / disk.make_name("json")
    draft.parent.mkdir(exist_ok=True)
    disk.write_atomically(folder / NAME, json.dumps(asdict(manifest), indent=1), draft)


def get_lease_path(folder: Path, version: int) -> Path:
    """Return the file that readers of a version lock. That version's data files stay until they release it."""
    return folder / "leases" / str(version)


def _is_inside(name: str) -> bool:
    return Path(name).parent.name in ("seg", "base") and len(Path(name).parts) == 2
