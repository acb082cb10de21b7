"""`--bids-filter-file`, as in fMRIPrep: {"t1w": {"acquisition": "mprage", "run": [1, 2], "ceagent": null}}."""

import json
from collections.abc import Callable
from pathlib import Path

from bids_app.errors import UsageError
from bids_app.io.scan import Scan

OTHER_QUERIES = {"t2w", "bold", "sbref", "fmap", "roi", "dwi", "asl", "pet"}  # so that one file serves several apps


def read_filter(path: Path | None) -> Callable[[Scan], bool]:
    """Whether a scan passes. A value may be a list; null asks for the entity's absence and "*" for its presence."""
    if path is None:
        return lambda scan: True
    from bids.layout import Config, parse_file_entities  # the group level has no other use for pybids

    entities = Config.load("bids").entities
    try:
        queries = {name.lower(): {**query} for name, query in json.loads(path.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UsageError(f'{path}: expected JSON such as {{"t1w": {{"acquisition": "mprage"}}}} ({error})') from None
    if unknown := sorted(queries.keys() - {"t1w", "flair"} - OTHER_QUERIES):
        raise UsageError(f"{path}: {', '.join(unknown)} is no kind of scan. Use t1w or flair")
    if unknown := sorted({*queries.get("t1w", ()), *queries.get("flair", ())} - entities.keys()):
        raise UsageError(f"{path}: {', '.join(unknown)} is no BIDS entity. Use long names, such as acquisition")

    def passes(scan: Scan) -> bool:
        query = queries.get(scan.suffix.lower(), {})
        own = parse_file_entities(f"/{scan.relative.as_posix()}", [entities[name] for name in query])
        return all(
            any(_matches(own.get(name), value) for value in (wanted if isinstance(wanted, list) else [wanted]))
            for name, wanted in query.items()
        )

    return passes


def _matches(own: object, wanted: object) -> bool:
    if own is None or wanted in (None, "*"):
        return (own is None) == (wanted is None)
    if str(own).isdigit() and str(wanted).isdigit() and int in (type(wanted), type(own).__base__):  # run 01 is run 1
        return int(str(own)) == int(str(wanted))
    return str(own).lstrip(".") == str(wanted).lstrip(".")
