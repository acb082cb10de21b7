"""Status records of formats 1 and 2, which held all of a scan's stages and had no codes. Their wording is fixed."""

import re
from pathlib import PurePosixPath
from typing import Any

from bids_app.schema.flags import FlagCode

Record = dict[str, Any]

# Each later stage's key in the provenance, and the endings of its outputs.
STAGES = {
    "spaces": ("output_spaces", re.compile(r"space-|from-(?!FLAIR_|(T1w_to-)?MNI152NLin2009aSym_)")),
    "freesurfer": ("freesurfer_sha256", re.compile("desc-freesurfer_")),
    "raters": ("raters_sha256", re.compile("label-L_desc-staple_|desc-raters_")),
}
# The flags that a later run replaces, by their first words.
FLAGS: dict[str, FlagCode] = {
    "These are an earlier run's results": "rerun_failed",
    "A lesion touches these regions": "lesion_touches",
    "The session's FLAIR has a lesion": "lesion_unplaced",
}


def split_record(record: Record, prefix: str) -> tuple[Record, dict[str, Record]]:
    """In format 3: the first stage's record, and by name those of the later stages that left files."""
    record["flag_codes"] = [
        next((code for start, code in FLAGS.items() if flag.startswith(start)), "uncoded") for flag in record["flags"]
    ]
    record["error_code"] = record["error"] and "uncoded"
    later = {}
    for stage, (key, pattern) in STAGES.items():
        own = [name for name in record["outputs"] if pattern.match(PurePosixPath(name).name, len(prefix) + 1)]
        options = {key: record["provenance"].pop(key, None)}
        if own:
            record["outputs"] = [name for name in record["outputs"] if name not in own]
            later[stage] = {
                "source": record["source"],
                "state": "done" if record["state"] in ("done", "flagged") else "started",
                "provenance": {"version": record["provenance"]["version"], "options": options},
                "outputs": own,
            }
    if "freesurfer" in later:
        scores = [name for name in record["quality"] if name.startswith("dice_")]
        later["freesurfer"]["quality"] = {name: record["quality"].pop(name) for name in scores}
    return record, later
