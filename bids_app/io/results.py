"""A scan's stages read as one, for reports and the group level."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bids_app.io.status import Status, read_records, status_path
from bids_app.io.tables import read_own_table
from bids_app.schema import outputs
from bids_app.schema.flags import NEEDS_THICKNESS, NO_SURFACES, Flag
from bids_app.schema.lesions import GLIOMA, KINDS, WMH

COUNTED = Flag(
    "tumour_counted",
    "The tumour was found or changed later, so what was left out of the white-matter lesions may be wrong. "
    "Run --lesions wmh glioma again.",
)


@dataclass(frozen=True)
class Results:
    """`status` is the first stage's, with the flags, notes, QC measures and outputs of the current later ones."""

    output_dir: Path
    prefix: Path
    status: Status

    @property
    def has_surfaces(self) -> bool:
        return self.file(outputs.surface("L", "white")) is not None

    def file(self, ending: str) -> Path | None:
        """An output, if a current record vouches for it."""
        for own in (ending, outputs.FORMER.get(ending, ending)) if self.status.measured else ():
            name = outputs.output_path(self.prefix, own)
            if name.as_posix() in self.status.outputs and (self.output_dir / name).exists():
                return self.output_dir / name
        return None

    def figures(self, extension: str) -> list[Path]:
        """In the order of their stages. A scan that failed may have those of its head."""
        failed, start = self.status.state == "failed", f"{self.prefix.name}_"
        endings = [Path(name).name.removeprefix(start) for name in self.status.outputs if name.endswith(extension)]
        shown = [own for own in endings if self.status.measured or (failed and outputs.is_head_figure(own))]
        return [path for own in shown if (path := self.output_dir / outputs.output_path(self.prefix, own)).exists()]

    def is_current(self, ending: str, record: str) -> bool:
        """Whether an output of the stage with this record may be used. Without such a record, it may."""
        return bool(self.file(ending)) or not status_path(self.output_dir, self.prefix, record).exists()

    def path(self, ending: str) -> Path:
        """As `file`, for a step that will say itself that the file is missing."""
        return self.file(ending) or self.output_dir / outputs.output_path(self.prefix, ending)

    def table(self, ending: str) -> pd.DataFrame | None:
        return read_own_table(path, text=("rater", "reference")) if (path := self.file(ending)) else None


def read_results(output_dir: Path, prefix: Path, record: str = "T1w") -> Results | None:
    """Those of the first stage with this record, and of the stages that follow it."""
    records = read_records(output_dir, prefix, record)
    if not (whole := records.pop(record, None)):
        return None
    placed = {outputs.output_path(prefix, kind.regions).as_posix() for kind in KINDS.values()}
    for regions in placed.intersection(whole.outputs):
        t1ws = whole.provenance["t1w_sha256"].items()
        meshed = whole.provenance.get("t1w_surfaces", ())
        if any(_labels(output_dir, prefix.with_name(name)) != (identity, name in meshed) for name, identity in t1ws):
            note = "The lesion's regions are those of earlier T1w results, and are not used. Ask for the lesion again."
            whole = replace(whole, outputs=[own for own in whole.outputs if own != regions], notes=[*whole.notes, note])
    if record == WMH.record and whole.measured and _has_other_tumour(whole, output_dir, prefix):
        whole = whole.flagged([*whole.flags, COUNTED])
    current = {record: whole.identity}
    for name, later in records.items() if whole.measured else ():
        if not later.provenance["follows"].items() <= current.items():
            note = f"The outputs of the {name} stage are from earlier results or inputs, and are not used."
            whole = replace(whole, notes=whole.notes + [note] * bool(later.outputs))
        elif later.measured:
            current[name] = later.identity
            whole = replace(
                whole.flagged(whole.flags + later.flags),
                notes=whole.notes + later.notes,
                quality=whole.quality | later.quality,
                outputs=list(dict.fromkeys(whole.outputs + later.outputs)),
            )
        elif later.error == NEEDS_THICKNESS:
            whole = replace(whole, notes=[*whole.notes, NO_SURFACES])
        else:
            flag = Flag("step_failed", f"The {name} stage gave nothing: {later.error or 'it has not finished'}.")
            whole = whole.flagged([*whole.flags, flag])
    return Results(output_dir, prefix, whole)


def has_tumour(output_dir: Path, flair: Path) -> bool:
    glioma = read_results(output_dir, flair, GLIOMA.record)
    volumes = glioma.table(GLIOMA.volumes) if glioma else None
    return volumes is not None and bool(volumes["value"].any())


def _has_other_tumour(wmh: Status, output_dir: Path, flair: Path) -> bool:
    """Whether the scan's tumour is not the one that was left out, which may have been corrected to none."""
    glioma = read_results(output_dir, flair, GLIOMA.record)
    if not glioma or glioma.status.identity == wmh.provenance["options"][GLIOMA.record]:
        return False
    return has_tumour(output_dir, flair) or any(flag.code == "tumour_excluded" for flag in wmh.flags)


def _labels(output_dir: Path, t1w: Path) -> tuple[str, bool] | None:
    """What decides a T1w scan's label image."""
    results = read_results(output_dir, t1w)
    return (results.status.identity, results.has_surfaces) if results else None
