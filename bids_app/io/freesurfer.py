"""A scan's recon-all results, from FreeSurfer 5.3 to 8."""

from pathlib import Path

import numpy as np

from bids_app.errors import UnusableScanError
from bids_app.io.scan import Scan
from bids_app.schema import labels

GLOBAL_VOLUMES = {
    "eTIV": "ICV",
    "ICV": "ICV",
    "CortexVol": "Cortex",
    "lhCortexVol": "Left-Cerebral-Cortex",
    "rhCortexVol": "Right-Cerebral-Cortex",
    "lhCerebralWhiteMatterVol": "Left-Cerebral-White-Matter",
    "rhCerebralWhiteMatterVol": "Right-Cerebral-White-Matter",
    "lhCorticalWhiteMatterVol": "Left-Cerebral-White-Matter",
    "rhCorticalWhiteMatterVol": "Right-Cerebral-White-Matter",
}


def find_subject_dir(subjects_dir: Path, scan: Scan) -> Path | None:
    """The folder named for the scan itself or else, for a visit's first scan, for its session or subject.

    Other runs and sessions have other head positions, so they never take its labels.
    """
    names = [scan.prefix.name]
    siblings = (Scan(scan.root, path.relative_to(scan.root)) for path in scan.path.parent.glob("sub-*_T1w.nii*"))
    if not any(other.is_magnitude and other.relative < scan.relative for other in siblings):
        if scan.session:
            visit = f"{scan.subject}_{scan.session}"
            names += [visit, f"{visit}.long.{scan.subject}"]
        if len(list((scan.root / scan.subject).glob("ses-*"))) <= 1:
            names.append(scan.subject)
    return next((subjects_dir / name for name in names if (subjects_dir / name).is_dir()), None)


def read_stats(subject_dir: Path) -> dict[tuple[str, str], float]:
    """Volumes and thickness by (region, measure), under our names, from whichever stats files exist."""
    values: dict[tuple[str, str], float] = {}
    if aseg := _read_table(subject_dir / "stats" / "aseg.stats"):
        measures, rows = aseg
        values |= {(row["StructName"].removesuffix("-Proper"), "volume"): float(row["Volume_mm3"]) for row in rows}
        values |= {(region, "volume"): measures[name] for name, region in GLOBAL_VOLUMES.items() if name in measures}
    parcels: dict[str, dict[str, str]] = {}
    for hemisphere in ("lh", "rh"):
        if aparc := _read_table(subject_dir / "stats" / f"{hemisphere}.aparc.stats"):
            parcels |= {f"ctx-{hemisphere}-{row['StructName']}": row for row in aparc[1]}
    for region, ids in labels.CORTICAL_REGIONS.items():
        if all(labels.NAMES[number] in parcels for number in ids):
            volume, thickness, vertices = np.array(
                [
                    [float(parcels[labels.NAMES[number]][column]) for number in ids]
                    for column in ("GrayVol", "ThickAvg", "NumVert")
                ]
            )
            values.setdefault((region, "volume"), float(volume.sum()))
            values[region, "thickness"] = float(np.average(thickness, weights=vertices))
    return values


def _read_table(path: Path) -> tuple[dict[str, float], list[dict[str, str]]] | None:
    """The `# Measure` values by their short names, and the rows."""
    if not path.exists():
        return None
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
