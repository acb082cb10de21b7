"""The white surface of a recon-all folder, as points with their thickness."""

from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import affines, freesurfer
from scipy.spatial import KDTree

from bids_app.errors import UnusableScanError


@dataclass(frozen=True)
class WhitePoints:
    points: np.ndarray  # scanner RAS mm
    thickness: np.ndarray  # mm


def read_white_points(subject_dir: Path) -> WhitePoints:
    """The cortical vertices of each hemisphere that has `white`, and `thickness` or `pial`. There may be none."""
    points, thickness = [np.empty((0, 3))], [np.empty(0)]
    for white in sorted((subject_dir / "surf").glob("[lr]h.white")):
        try:
            vertices = freesurfer.read_geometry(white)[0]
            measured = _thickness(white, vertices)
            points.append(vertices[measured > 0])  # the medial wall has none
            thickness.append(measured[measured > 0])
        except (ValueError, IndexError, OSError) as error:
            raise UnusableScanError(f"{white} or its thickness is damaged ({error})") from None
    return WhitePoints(
        affines.apply_affine(tkr_to_scanner(subject_dir), np.concatenate(points)), np.concatenate(thickness)
    )


def tkr_to_scanner(subject_dir: Path) -> np.ndarray:
    """The affine from the coordinates of its surface files to scanner RAS."""
    header = nib.MGHImage.from_filename(subject_dir / "mri" / "aparc+aseg.mgz").header
    return header.get_vox2ras() @ np.linalg.inv(header.get_vox2ras_tkr())


def _thickness(white: Path, vertices: np.ndarray) -> np.ndarray:
    """FreeSurfer's, or its definition: the mean of the shortest ways from each surface to the other."""
    if (stored := white.with_suffix(".thickness")).exists():
        return freesurfer.read_morph_data(stored)
    if not white.with_suffix(".pial").exists():
        return np.zeros(len(vertices))
    pial = freesurfer.read_geometry(white.with_suffix(".pial"))[0]
    return ((KDTree(pial).query(vertices)[0] + KDTree(vertices).query(pial)[0]) / 2).clip(max=5)
