"""A scan's recon-all results, from FreeSurfer 5.3 to 8 or from FastSurfer."""

from collections.abc import Iterable
from os.path import lexists
from pathlib import Path

import numpy as np

from bids_app.errors import UnusableScanError, naming
from bids_app.io.exports import MANIFEST
from bids_app.io.images import load_volume
from bids_app.io.placeholders import require_content
from bids_app.io.scan import Scan
from bids_app.schema import labels
from bids_app.volume import Volume

LABEL_FILES = ("mri/aparc+aseg.mgz", "mri/aparc.DKTatlas+aseg.deep.mgz")  # the second: FastSurfer without surfaces
ATLASES = ("aparc", "aparc.DKTatlas.mapped")
FASTSURFER_TIME_POINTS = "base-tps.fastsurfer"
NOT_IN_DKT = (1001, 1032, 1033, 2001, 2032, 2033)  # bankssts, frontalpole and temporalpole
WHOLE_CORTEX = ("Cortex", "Left-Cerebral-Cortex", "Right-Cerebral-Cortex")
GLOBAL_VOLUMES = {
    "eTIV": "ICV",
    "ICV": "ICV",
    "CortexVol": "Cortex",
    "lhCortexVol": "Left-Cerebral-Cortex",
    "rhCortexVol": "Right-Cerebral-Cortex",
    "lhCorticalWhiteMatterVol": "lhCerebralWhiteMatterVol",
    "rhCorticalWhiteMatterVol": "rhCerebralWhiteMatterVol",
    "CorticalWhiteMatterVol": "CerebralWhiteMatterVol",
} | {name: name for name in labels.WHOLE_BRAIN}


def find_subject_dirs(subjects_dir: Path, scans: Iterable[Scan]) -> dict[Scan, Path]:
    """The folder named for each T1w scan or else, for a visit's first among these, for its session or subject.

    Other runs and sessions have other head positions, so they never take its labels.
    """
    found, visits = {}, set()
    for scan in sorted((scan for scan in scans if scan.suffix == "T1w"), key=lambda scan: scan.relative):
        names = [scan.prefix.name, *(() if scan.relative.parent in visits else _visit_names(scan))]
        visits.add(scan.relative.parent)
        if folder := next(filter(_is_of_a_scan, (subjects_dir / name for name in names)), None):
            found[scan] = folder
    return found


def lies_on_scan(subject_dir: Path) -> bool:
    """Whether its volumes and surfaces do. Those of a longitudinal run lie in the space of the person's template."""
    if any(".long." in folder.name for folder in (subject_dir, subject_dir.resolve())):
        return False
    listings = subject_dir.parent.glob(f"*/{FASTSURFER_TIME_POINTS}")  # FastSurfer's time points have plain names
    return not any(subject_dir.name in path.read_text(errors="replace").split() for path in listings)


def compared_files(subject_dir: Path) -> list[Path]:
    """Those on which a comparison depends."""
    return [*filter(None, [_label_file(subject_dir)]), *sorted(subject_dir.glob("stats/*.stats"))]


def read_labels(subject_dir: Path) -> tuple[Volume | None, list[str]]:
    """Its label map, if it has one that lies on the scan; and notes on what cannot be compared."""
    if not lies_on_scan(subject_dir):
        return None, [f"No Dice against FreeSurfer: the volumes of {subject_dir.name} lie in its template's space."]
    if not (path := _label_file(subject_dir)):
        return None, [f"No Dice against FreeSurfer: {subject_dir.name} has no {LABEL_FILES[0]}."]
    with naming(path):
        ids = load_volume(path)
    note = f"{subject_dir.name} has DKT parcels, as FastSurfer makes, so parcels and lobes are not compared."
    return ids, [note] if is_dkt(ids.data) else []


def is_dkt(ids: np.ndarray) -> bool:
    """Whether parcels are DKT's. It has Desikan-Killiany's names and ids but three, and other borders."""
    found = set(np.unique_values(ids[ids >= min(labels.PARCEL_NAMES)]).tolist())
    return bool(found & labels.PARCEL_NAMES.keys()) and found.isdisjoint(NOT_IN_DKT)


def read_stats(subject_dir: Path) -> dict[tuple[str, str], float]:
    """Volumes, thickness and areas by (region, measure), under our names, from whichever stats files exist."""
    values: dict[tuple[str, str], float] = {}
    if aseg := _read_table(subject_dir / "stats" / "aseg.stats"):
        measures, rows = aseg
        values |= {(row["StructName"].removesuffix("-Proper"), "volume"): float(row["Volume_mm3"]) for row in rows}
        values |= {(region, "volume"): measures[name] for name, region in GLOBAL_VOLUMES.items() if name in measures}
    parcels = _read_parcels(subject_dir)
    regions = labels.CORTICAL_REGIONS
    if is_dkt(np.array(list(parcels))):
        regions = {name: [number for number in regions[name] if number not in NOT_IN_DKT] for name in WHOLE_CORTEX}
    for region, ids in regions.items():
        if all(number in parcels for number in ids):
            columns = "GrayVol", "ThickAvg", "NumVert", "SurfArea"
            volume, thickness, vertices, area = np.array([[float(parcels[n][own]) for n in ids] for own in columns])
            values.setdefault((region, "volume"), float(volume.sum()))
            values[region, "thickness"] = float(np.average(thickness, weights=vertices))
            values[region, "area"] = float(area.sum())
    return values


def _visit_names(scan: Scan) -> list[str]:
    visit = f"{scan.subject}_{scan.session}"
    names = [visit, f"{visit}.long.{scan.subject}"] if scan.session else []
    return [*names, scan.subject] if len(list((scan.root / scan.subject).glob("ses-*"))) <= 1 else names


def _is_of_a_scan(folder: Path) -> bool:
    """The template, or base, of a longitudinal run is of none, and our own export is not FreeSurfer's."""
    marks = "base-tps", FASTSURFER_TIME_POINTS, MANIFEST
    return folder.is_dir() and not any((folder / name).exists() for name in marks)


def _label_file(subject_dir: Path) -> Path | None:
    return next(filter(lexists, (subject_dir / name for name in LABEL_FILES)), None)


def _read_parcels(subject_dir: Path) -> dict[int, dict[str, str]]:
    """Each parcel's row, by its id, from the first atlas that has stats."""
    for atlas in ATLASES:
        rows = {
            f"ctx-{hemisphere}-{row['StructName']}": row
            for hemisphere in ("lh", "rh")
            if (table := _read_table(subject_dir / "stats" / f"{hemisphere}.{atlas}.stats"))
            for row in table[1]
        }
        if rows:
            return {number: rows[name] for number, name in labels.PARCEL_NAMES.items() if name in rows}
    return {}


def _read_table(path: Path) -> tuple[dict[str, float], list[dict[str, str]]] | None:
    """The `# Measure` values by their short names, and the rows."""
    if not lexists(path):
        return None
    with naming(path):
        require_content(path)
    lines = path.read_text(errors="replace").splitlines()
    try:
        fields = [[field.strip() for field in line.split(",")] for line in lines if line.startswith("# Measure")]
        [columns] = [line.split()[2:] for line in lines if line.startswith("# ColHeaders")]
        rows = [
            dict(zip(columns, line.split(), strict=True)) for line in lines if line.strip() and not line.startswith("#")
        ]
        return {line[1]: float(line[-2]) for line in fields}, rows
    except ValueError:
        raise UnusableScanError(f"{path} is not a complete FreeSurfer stats file") from None
