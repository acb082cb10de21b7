"""The surfaces against FreeSurfer's on the test split, and their soundness on every head that gives thickness.

Usage: python benchmarks/surfaces.py OUT
"""

import sys
from pathlib import Path

import meshes
import nibabel as nib
import numpy as np
import pandas as pd
from harness import DATA, FREESURFER, bids_app, held_out_subjects, image_of, record, status_of, values_of
from scipy.spatial import KDTree

from bids_app.io.images import load_volume
from bids_app.io.recon_surfaces import read_white_points, tkr_to_scanner
from bids_app.io.results import read_results
from bids_app.io.status import find_prefixes
from bids_app.schema import legends, outputs
from bids_app.schema.legends import HEMIS

EVERY = 5  # of FreeSurfer's vertices
OTHERS = {"heads": ("forrest", "stroke", "ms01", "ms20"), "wmh": ("ljubljana07", "ljubljana19", "ljubljana26")}


def ours(output: Path, subject: str, hemi: str, ending: str) -> Path:
    return output / subject / "anat" / f"{subject}_hemi-{hemi}_{ending}"


def theirs(subject: str, hemi: str, name: str) -> np.ndarray:
    points = nib.freesurfer.read_geometry(FREESURFER / subject / "surf" / f"{HEMIS[hemi]}.{name}")[0]
    return points if "sphere" in name else nib.affines.apply_affine(tkr_to_scanner(FREESURFER / subject), points)


def both(output: Path, subject: str, kind: str) -> tuple[np.ndarray, np.ndarray]:
    (left, own), (right, other) = (meshes.load_mesh(ours(output, subject, hemi, f"{kind}.surf.gii")) for hemi in HEMIS)
    return np.r_[left, right], np.r_[own, other + len(left)]


def boundary_scores(output: Path, subject: str) -> dict[str, float]:
    scores, surf, reference = {}, FREESURFER / subject / "surf", read_white_points(FREESURFER / subject)
    if len(reference.points):
        (white, faces), places = both(output, subject, "white"), reference.points[::EVERY]
        offsets = meshes.distances(white, faces, places)
        thickness = np.concatenate(
            [nib.load(ours(output, subject, own, "thickness.shape.gii")).agg_data() for own in HEMIS]
        )
        nearest = thickness[thickness > 0][KDTree(white[thickness > 0]).query(places)[1]]
        scores |= {"white_distance": np.abs(offsets).mean(), "white_offset": offsets.mean()}
        scores |= {"point_thickness_r": np.corrcoef(nearest, reference.thickness[::EVERY])[0, 1]}
    if (surf / "lh.pial").exists() and (surf / "lh.thickness").exists():
        cortex = {hemi: nib.freesurfer.read_morph_data(surf / f"{lh}.thickness") > 0 for hemi, lh in HEMIS.items()}
        places = np.concatenate([theirs(subject, hemi, "pial")[cortex[hemi]] for hemi in HEMIS])[:: 3 * EVERY]
        offsets = meshes.distances(*both(output, subject, "pial"), places)
        scores |= {"pial_distance": np.abs(offsets).mean(), "pial_offset": offsets.mean()}
    return scores


def area_scores(output: Path, subject: str) -> dict[str, float]:
    compared = values_of(output, subject, "desc-freesurfer_agreement")
    if ("Cortex", "area") not in compared.index:
        return {}
    errors = (100 * compared["difference"] / compared["freesurfer"]).xs("area", level="measure")
    return {"area_percent": errors["Cortex"], "parcel_area_percent": errors.filter(like="ctx-").abs().median()}


def atlas_dice(output: Path, subject: str, atlas: str) -> float:
    found = image_of(output, subject, outputs.APARCASEG if atlas == "DK" else outputs.atlas_labels(atlas))
    true = load_volume(FREESURFER / subject / "mri" / f"{legends.FREESURFER_ATLASES[atlas]}+aseg.mgz")
    a, b = (own[own > 1000].astype(int) for own in (found.data, true.data))
    same = found.data[(found.data == true.on(found.grid, "nearest").data) & (found.data > 1000)].astype(int)
    ids = [legends.first_id(atlas, hemi) + own for hemi in HEMIS for own in legends.builtin_legend(atlas).parcels]
    same, a, b = (np.bincount(own, minlength=max(ids) + 1)[ids] for own in (same, a, b))
    return float(np.mean(2 * same / (a + b)))


def sphere_distance(output: Path, subject: str) -> float:
    """The median mm, on a sphere of radius 100, at FreeSurfer's cortical vertices."""
    gaps = []
    for hemi in HEMIS:
        white = meshes.load_mesh(ours(output, subject, hemi, "white.surf.gii"))[0]
        sphere = meshes.load_mesh(ours(output, subject, hemi, "space-fsaverage_desc-reg_sphere.surf.gii"))[0]
        nearest = KDTree(white).query(theirs(subject, hemi, "white"))[1]
        cortex = nib.load(ours(output, subject, hemi, "seg-DK_dseg.label.gii")).agg_data()[nearest] > 0
        gaps.append(np.linalg.norm(sphere[nearest] - theirs(subject, hemi, "sphere.reg"), axis=1)[cortex])
    return float(np.median(np.concatenate(gaps)))


def soundness(output: Path, prefix: Path) -> dict[str, object]:
    results = read_results(output, prefix)
    found: dict[str, object] = {"flags": [flag.code for flag in results.status.flags]}
    if results.has_surfaces:
        spheres = [meshes.load_mesh(results.path(outputs.surface(hemi, "sphere"))) for hemi in HEMIS]
        found["euler"] = [meshes.euler_number(faces) for _, faces in spheres]
        found["folds"] = sum(meshes.folds(*own) for own in spheres)
        found |= {name: round(value, 4) for name, value in results.status.quality.items() if "surface_" in name}
    return found


def score(output: Path, subject: str) -> dict[str, float]:
    dice = {f"dice_{atlas}": atlas_dice(output, subject, atlas) for atlas in legends.FREESURFER_ATLASES}
    return area_scores(output, subject) | dice


def main(output: Path) -> None:
    tested, t1w = held_out_subjects(), output / "t1w"
    options = "--fs-subjects-dir", FREESURFER, "--atlas", *legends.EXTRA_ATLASES, "--participant-label", *tested
    bids_app(DATA / "t1w", t1w, "participant", *options)
    bids_app(DATA / "t1w", t1w, "participant")
    for dataset, subjects in OTHERS.items():
        bids_app(DATA / dataset, output / dataset, "participant", "--participant-label", *subjects)
    table = pd.DataFrame({subject: boundary_scores(t1w, subject) | score(t1w, subject) for subject in tested})
    table["mean"] = table.mean(axis=1)
    folders = [output / dataset for dataset in ("t1w", *OTHERS)]
    results = {
        "test": {name: column.dropna().round(4).to_dict() for name, column in table.items()},
        "sphere_mm": {subject: round(sphere_distance(t1w, subject), 2) for subject in ("sub-mne", "sub-colin")},
        "seconds": {own: round(sum(status_of(t1w, own, "surfaces")["seconds"].values()), 1) for own in tested},
        "heads": {prefix.name: soundness(folder, prefix) for folder in folders for prefix in find_prefixes(folder)},
    }
    record("surfaces", results)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
