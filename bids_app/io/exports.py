"""Moving exported files into a user's folder, where only files that we wrote, and that are unchanged, are replaced."""

import json
import shutil
from os.path import lexists
from pathlib import Path

from bids_app.errors import UnusableScanError
from bids_app.io.atomic import atomic, write_json
from bids_app.io.checksum import checksum

MANIFEST = "scripts/bids_app.json"


def is_whole(folder: Path) -> bool:
    manifest = _manifest(folder)
    return bool(manifest.get("finished")) and all((folder / name).exists() for name in manifest["files"])


def deliver(staged: Path, folder: Path, source: str | None, mesh: str | None) -> None:
    """`source` is a checksum of the scan, and `mesh` of its surfaces. Earlier files stay while they fit those."""
    earlier = _manifest(folder)
    had: dict[str, list[str | None]] = earlier.get("files", {})
    if not earlier and folder.is_dir() and any(path.is_file() for path in folder.rglob("[!.]*")):
        raise UnusableScanError(f"{folder} holds files that bids_app did not export. Export to another folder")
    if earlier and earlier["source"] != source:
        raise UnusableScanError(f"{folder} is an export of another scan. Remove it, or export to another folder")
    new = {path.relative_to(staged).as_posix(): [checksum([path])] for path in staged.rglob("*") if path.is_file()}
    stale = [] if earlier.get("mesh") == mesh else sorted(had.keys() - new.keys())
    for name in (*new, *stale):
        if lexists(folder / name) and checksum([folder / name]) not in had.get(name, []) + new.get(name, []):
            raise UnusableScanError(f"{folder / name} is your own or was edited, and is not replaced. Move it away")
    either = {name: had.get(name, []) + new.get(name, []) for name in had | new}
    write_json(folder / MANIFEST, {"source": source, "mesh": earlier.get("mesh"), "finished": False, "files": either})
    for name in new:
        with atomic(folder / name) as partial:
            shutil.copyfile(staged / name, partial)
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    files = {name: own for name, own in (had | new).items() if name not in stale and (folder / name).exists()}
    write_json(folder / MANIFEST, {"source": source, "mesh": mesh, "finished": True, "files": files})


def _manifest(folder: Path) -> dict:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        inside = all(not Path(name).is_absolute() and ".." not in Path(name).parts for name in manifest["files"])
        return manifest if inside and "source" in manifest else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
