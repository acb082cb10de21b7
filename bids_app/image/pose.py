"""The affine that lays a T1w brain on a template, however the head lies in the image."""

import itertools

import numpy as np
from nibabel import affines
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation

from bids_app.errors import MisshapenMaskError
from bids_app.image.conform import bright_level
from bids_app.image.interpolation import interpolate
from bids_app.volume import Volume, bounding_box

SEARCH_MM, FIT_MM = 9.0, 5.0
STARTS, SEARCH_STEPS, FIT_STEPS = 2, 10, 15
MAX_TILT_DEGREES = 75  # no head lies farther from the pose that its header gives
CLEARLY_BETTER = 0.88  # of the unexplained variance


def find_pose(brain: Volume, template: Volume) -> np.ndarray:
    """A rough affine from the scan's millimetres to the template's. Both are stripped.

    Every rotation is tried, in steps of 30°. One that contradicts the header wins only if it fits clearly better.
    """
    fit = _Fit(brain, template, SEARCH_MM)
    nudges = Rotation.from_rotvec(list(itertools.product((-30, 0, 30), repeat=3)), degrees=True)
    turns = Rotation.concatenate([nudges * quarter for quarter in Rotation.create_group("O")])
    turns = Rotation.from_matrix(rotation_of(brain.affine)) * turns  # so that the header's obliquity plays no part
    starts = fit.centred(turns.as_matrix())
    misfit, possible = fit.misfit(starts), np.degrees(turns.magnitude()) < MAX_TILT_DEGREES
    best = (np.flatnonzero(group)[misfit[group].argsort()[:STARTS]] for group in (possible, ~possible))
    ends = np.stack([fit.improved(starts[index], SEARCH_STEPS) for index in np.concatenate(list(best))])
    handicap = [1 if tilt_degrees(end) < MAX_TILT_DEGREES else 1 / CLEARLY_BETTER for end in ends]
    return np.linalg.inv(ends[np.argmin(fit.misfit(ends) * handicap)])


def fit_affine(brain: Volume, template: Volume) -> np.ndarray:
    """The affine from the scan's millimetres to the template's at which the two correlate best."""
    return np.linalg.inv(_Fit(brain, template, FIT_MM).improved(np.linalg.inv(find_pose(brain, template)), FIT_STEPS))


def rotation_of(affine: np.ndarray) -> np.ndarray:
    return linalg.polar(affine[:3, :3])[0]


def tilt_degrees(affine: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.clip((np.trace(rotation_of(affine)) - 1) / 2, -1, 1))))


def require_possible_pose(to_template: np.ndarray) -> None:
    """A brain is nearly symmetric, so a reversed axis cannot be mended: left and right would be a guess."""
    if tilt_degrees(to_template) > MAX_TILT_DEGREES:
        _, forward, up = rotation_of(to_template).diagonal()
        fault = "front and back are reversed" if forward < -0.5 < up else "it is upside down or on its side"
        raise MisshapenMaskError(f"the head does not lie as the header says: {fault}. Convert the scan again")


class _Fit:
    """Its affines run from the template's millimetres to the scan's."""

    def __init__(self, brain: Volume, template: Volume, mm: float) -> None:
        self.moving, self.fixed = _coarse(brain, mm), _coarse(template, mm)
        inside = self.fixed.data > 0.01
        self.values = self.fixed.data[inside]
        self.points = np.column_stack([np.argwhere(inside), np.ones(len(self.values))]) @ self.fixed.affine.T
        self.to_voxels = np.linalg.inv(self.moving.affine)[:3]

    def centred(self, rotations: np.ndarray) -> np.ndarray:
        """Affines with these rotations that match the brains' centres and sizes."""
        ours, theirs = (
            affines.apply_affine(v.affine, ndimage.center_of_mass(v.data)) for v in (self.moving, self.fixed)
        )
        scale = np.cbrt((self.moving.data > 0.2).sum() / (self.fixed.data > 0.2).sum())
        return np.stack([affines.from_matvec(turn, ours - turn @ theirs) for turn in scale * rotations])

    def misfit(self, candidates: np.ndarray) -> np.ndarray:
        """For each, one less the correlation."""
        seen = np.stack([interpolate(self.moving.data, self.points @ own.T) for own in self.to_voxels @ candidates])
        seen -= seen.mean(axis=1, keepdims=True)
        return 1 - seen @ self.values / (seen.std(axis=1) * self.values.std() * len(self.values) + 1e-9)

    def improved(self, affine: np.ndarray, steps: int) -> np.ndarray:
        """After Gauss-Newton steps, in which the intensities' gain and offset are free."""
        fields, voxels = [self.moving.data, *np.gradient(self.moving.data)], self.to_voxels @ affine
        for _ in range(steps):
            seen, *slopes = (interpolate(field, self.points @ voxels.T) for field in fields)
            design = np.column_stack([*(slope[:, None] * self.points for slope in slopes), seen, self.points[:, 3]])
            *change, gain, _ = np.linalg.solve(design.T @ design + 1e-6 * np.eye(14), design.T @ self.values)
            voxels += np.reshape(change, (3, 4)) / max(gain, 0.5)
        return self.moving.affine @ np.vstack([voxels, [0, 0, 0, 1]])


def _coarse(brain: Volume, mm: float) -> Volume:
    small = brain.on(brain.grid.crop(bounding_box(brain.data > 0)).with_spacing(mm))
    data = np.pad(small.data / bright_level(small.data), 4).clip(0, 1)
    return Volume(ndimage.gaussian_filter(data.astype(float), 0.6), small.grid.widened(4).affine)
