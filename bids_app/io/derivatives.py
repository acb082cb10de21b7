"""The files at the top of the BIDS-Derivatives folder. What users add to them stays."""

import json
from pathlib import Path

import pandas as pd

from bids_app import __version__
from bids_app.errors import UsageError
from bids_app.io.atomic import write_json, write_text
from bids_app.io.tables import write_table
from bids_app.schema import labels, outputs
from bids_app.schema.legends import colour_of

DESCRIPTION = "dataset_description.json"


def describe_dataset(output_dir: Path, bids_dir: Path) -> None:
    """Write the top-level files, unless the folder is some other dataset's."""
    raw = bids_dir.resolve()
    earlier = json.loads((output_dir / DESCRIPTION).read_bytes()) if is_our_dataset(output_dir) else {}
    if is_among_subjects(output_dir, bids_dir) or (not earlier and (output_dir / DESCRIPTION).exists()):
        raise UsageError(f"{output_dir} holds another dataset. Choose a new folder, such as derivatives/bids_app")
    description = {"Name": "bids_app morphometry", "BIDSVersion": "1.10.0", "DatasetType": "derivative"} | earlier
    description |= {
        "GeneratedBy": [
            tool | {"Version": __version__} if tool["Name"] == "bids_app" else tool
            for tool in earlier.get("GeneratedBy", [{"Name": "bids_app"}])
        ],
        "DatasetLinks": earlier.get("DatasetLinks", {}) | {"raw": raw.as_uri()},
    }
    if description != earlier:
        write_json(output_dir / DESCRIPTION, description)
    ignore = output_dir / ".bidsignore"
    listed = ignore.read_text("utf-8").splitlines() if ignore.exists() else []
    if missing := [pattern for pattern in outputs.NOT_IN_BIDS if pattern not in listed]:
        write_text(ignore, "".join(f"{line}\n" for line in [*listed, *missing]))
    _name_labels(output_dir / outputs.LABEL_TABLE)


def is_among_subjects(folder: Path, dataset: Path) -> bool:
    """Whether it is the dataset itself, or lies in one of its subjects."""
    folder, root = folder.resolve(), dataset.resolve()
    return folder.is_relative_to(root) and (folder == root or folder.relative_to(root).parts[0].startswith("sub-"))


def is_our_dataset(folder: Path) -> bool:
    return "bids_app" in generators(folder)


def generators(folder: Path) -> list[str]:
    """The tools that a dataset's description says made it."""
    try:
        return [tool["Name"] for tool in json.loads((folder / DESCRIPTION).read_bytes())["GeneratedBy"]]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _name_labels(path: Path) -> None:
    """Give each of our ids its name and, unless it has one, its colour. Other rows and columns stay."""
    names = {str(index): name for index, name in labels.NAMES.items()}
    try:
        table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False) if path.exists() else pd.DataFrame()
        rows = table.set_index("index").to_dict("index") if len(table) else {}
    except (ValueError, KeyError):
        raise UsageError(f"{path}: expected a table with one row for each `index`. Mend or remove it") from None
    named = rows | {
        index: {"name": name, "color": colour_of(int(index))} | rows.get(index, {}) | {"name": name}
        for index, name in names.items()
    }
    if named != rows:
        write_table(pd.DataFrame([{"index": index} | row for index, row in named.items()]), path)
