"""Skull stripping and intracranial volume, for any contrast."""

from dataclasses import dataclass

import numpy as np
from nibabel import affines
from scipy import ndimage, special

from bids_app.errors import UnusableScanError
from bids_app.image import pose
from bids_app.image.conform import bright_level
from bids_app.image.interpolation import affine_transform
from bids_app.image.morphology import filled, largest_component
from bids_app.image.registration import load_template
from bids_app.image.working_grid import MIN_BRAIN_ML, cropped
from bids_app.networks.architecture import Network
from bids_app.networks.inference import predict
from bids_app.volume import Grid, Volume

SPACING_MM = 3.0
VIEW = (72, 80, 72)
IN_MASK = 0.35  # under a half, since lost cortex is worse than extra CSF
MIN_SCALP_SHARE = 0.2
MARGIN_MM, TUMOUR_MARGIN_MM = 3, 16  # farther out, a loose strip has left fat and muscle that would be labelled
NO_SIGNAL, NOISY_AIR = 0.02, 0.1  # of bright tissue


@dataclass(frozen=True)
class BrainMask:
    mask: Volume  # on the scan's 1 mm grid, cropped to the brain
    icv: float  # mm³ inside the skull; NaN when the scan came without it
    intracranial: Volume | None  # that space, on the scan's 1 mm grid


def network_input(image: np.ndarray) -> np.ndarray:
    return np.minimum(image / bright_level(image), 1.5)[None]


def coarse_probabilities(
    scan: Volume, network: Network, *, upright: bool = True
) -> tuple[Volume, np.ndarray, np.ndarray]:
    """The scan as the network sees it, and the probabilities of brain and of intracranial space.

    A first look finds the brain, and a second is centred on it, so that the field of view plays no part.
    With `upright` it also has the template's pose, since a tilt of 35° would take 2% from the intracranial volume.
    """
    scan = _without_background_noise(scan)
    whole, brain, _ = _look(scan, scan.grid.with_spacing(SPACING_MM), network)
    if (brain > 0.5).sum() * whole.grid.voxel_volume < 1000 * MIN_BRAIN_ML:
        return whole, brain, brain
    near = ndimage.binary_dilation(largest_component(brain > 0.5), iterations=2)
    first = np.array(ndimage.center_of_mass(brain * near)) - (np.array(VIEW) - 1) / 2
    view = Grid(VIEW, whole.affine @ affines.from_matvec(np.eye(3), first))
    if not upright:
        return _look(scan, view, network)
    to_template = pose.find_pose(whole.like(whole.data * near * (2 * brain - 0.5).clip(0, 1)), load_template())
    return _look(scan, view, network, pose.rotation_of(to_template @ view.affine))


def _without_background_noise(scan: Volume) -> Volume:
    """MP2RAGE has bright noise wherever there is no signal, and the network would put the skull too far out."""
    corners = scan.data[np.ix_(*[np.r_[:6, -6:0] % size for size in scan.data.shape])]
    if (noise := np.median(_roughness(corners))) < NOISY_AIR:
        return scan
    return scan.like(scan.data * (_roughness(scan.data) < 0.65 * noise))


def _roughness(data: np.ndarray) -> np.ndarray:
    return ndimage.uniform_filter(np.abs(data - ndimage.uniform_filter(data, 3)), 3)


def _look(
    scan: Volume, grid: Grid, network: Network, turn: np.ndarray | None = None
) -> tuple[Volume, np.ndarray, np.ndarray]:
    """The network sees the grid's voxels after `turn`."""
    coarse = scan.on(grid)
    seen = coarse.data if turn is None else _turned(coarse.data, turn).clip(min=0)
    logits = predict(network, network_input(seen)).movedim(-1, 0).numpy()
    brain, intracranial = (special.expit(each if turn is None else _turned(each, turn.T, -10)) for each in logits)
    return coarse, brain, intracranial


def _turned(data: np.ndarray, turn: np.ndarray, outside: float = 0) -> np.ndarray:
    centre = (np.array(data.shape) - 1) / 2
    return affine_transform(data, affines.from_matvec(turn.T, centre - turn.T @ centre), data.shape, 3, outside)


def strip_skull(scan: Volume, network: Network, *, tumour: bool = False) -> BrainMask:
    """Find the brain in a conformed scan. One that is already stripped loses only what lies well outside it."""
    coarse, brain, intracranial = coarse_probabilities(scan, network, upright=not tumour)
    core = filled(largest_component(brain > 0.5))
    if core.sum() * coarse.grid.voxel_volume < 1000 * MIN_BRAIN_ML:
        raise UnusableScanError("no brain was found in the image")
    distance = ndimage.distance_transform_edt(~core, SPACING_MM)
    grid = scan.grid.with_spacing(1)
    grid = grid.crop(grid.around(coarse.grid))
    imaged = scan.like(np.broadcast_to(True, scan.data.shape)).on(coarse.grid, "nearest").data
    stripped = np.mean(coarse.data[imaged & (distance > 8) & (distance < 16)] > NO_SIGNAL) < MIN_SCALP_SHARE
    if stripped:
        within = coarse.like((TUMOUR_MARGIN_MM if tumour else MARGIN_MM) - distance).on(grid).data > 0
        mask = within & (scan.like(scan.data > NO_SIGNAL).on(grid).data > 0.5)
    else:
        mask = coarse.like(np.where(core, np.maximum(brain, 0.51), brain * (distance < 5))).on(grid).data > IN_MASK
    own = cropped(Volume(mask, grid.affine))
    own = own.like(filled(own.data))
    if stripped:
        return BrainMask(own, np.nan, None)
    cavity = coarse.like(intracranial * (imaged & ndimage.binary_dilation(largest_component(intracranial > 0.5))))
    icv = float(cavity.data.sum()) * coarse.grid.voxel_volume
    return BrainMask(own, icv, Volume(cavity.on(grid).data > 0.5, grid.affine))
