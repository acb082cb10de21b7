"""The Boutiques descriptor of the command, from its parser.

Usage: python scripts/describe_for_boutiques.py > boutiques.json
"""

import json
from typing import Any

from bids_app import __version__
from bids_app.cli.options import Option
from bids_app.cli.parser import EXIT_CODES, build_parser

# Boutiques mounts only inputs of type File, which must exist. Export to a folder inside OUT.
UNMOUNTED = {"work_dir", "export_freesurfer"}
NOT_IN_A_RUN = {"version", "demo", "compile"}


def describe_input(option: Option) -> dict[str, Any]:
    action, levels = option.action, " and ".join(option.levels)
    example = action.type("1") if callable(action.type) else ""
    is_path = hasattr(example, "is_dir") and action.dest not in UNMOUNTED
    entry: dict[str, Any] = {
        "id": action.dest,
        "name": action.dest.replace("_", " "),
        "description": f"{action.help} ({levels})" if levels else action.help,
        "type": "Flag"
        if action.nargs == 0
        else "Number"
        if isinstance(example, int | float)
        else "File"
        if is_path
        else "String",
        "optional": bool(action.option_strings),
        "value-key": f"[{action.dest.upper()}]",
    }
    if action.option_strings:
        entry["command-line-flag"] = option.flag
    if isinstance(example, int):
        entry["integer"] = True
    if action.choices:
        entry["value-choices"] = list(action.choices)
    if action.nargs in ("+", 2):
        entry |= {"list": True} | ({"min-list-entries": 2, "max-list-entries": 2} if action.nargs == 2 else {})
    return entry


def describe() -> dict[str, Any]:
    parser = build_parser()
    inputs = [describe_input(option) for option in parser.options if option.action.dest not in NOT_IN_A_RUN]
    return {
        "name": "bids_app",
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join(["bids_app", *(entry["value-key"] for entry in inputs)]),
        "container-image": {"type": "docker", "image": "bids_app", "entrypoint": True},
        "inputs": inputs,
        "output-files": [{"id": "results", "name": "results", "path-template": "[OUTPUT_DIR]", "optional": True}],
        "error-codes": [{"code": code, "description": meaning} for code, meaning in EXIT_CODES.items()],
        "tags": {"domain": ["neuroinformatics", "mri"], "application-type": "bids"},
    }


if __name__ == "__main__":
    print(json.dumps(describe(), indent=2))
