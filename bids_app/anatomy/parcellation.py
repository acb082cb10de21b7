"""Hemispheres and Desikan-Killiany parcels, from the shape of the tissue alone.

The network sees one hemisphere at a time in template space, the right one mirrored. It never sees
intensities, so parcels cannot depend on the scanner, and it has no means to favour one side.
"""

import numpy as np
import torch
from nibabel import affines

from bids_app.image.interpolation import interpolate, interpolate_rows
from bids_app.image.sampling import sample
from bids_app.networks.architecture import Network
from bids_app.networks.inference import features_of, lattice, transformed
from bids_app.schema import labels
from bids_app.volume import Grid, Volume, planes_of

HEMISPHERE = Grid((40, 80, 64), affines.from_matvec(2.5 * np.eye(3), (-77.5, -115, -71)))
MIRRORS = (np.eye(4), np.diag([-1.0, 1, 1, 1]))  # for the left and the right
PARCELS = len(labels.PARCEL_LOBES)  # the output after these says that a point is on the side being looked at
IDS = (labels.LEFT_PARCEL_IDS, labels.RIGHT_PARCEL_IDS)
SHAPE_SPACING_MM = 2.0


def tissue_shapes(classes: Volume) -> tuple[torch.Tensor, np.ndarray]:
    """Coarse fractions of cortex, white matter and other tissue, with their affine."""
    cortex, white = classes.data == labels.CORTEX, np.isin(classes.data, labels.CEREBRAL_WHITE)
    other = (classes.data != labels.OUTSIDE) & ~cortex & ~white
    coarse = [classes.like(mask).at_spacing(SHAPE_SPACING_MM) for mask in (cortex, white, other)]
    return torch.from_numpy(np.stack([volume.data for volume in coarse])), coarse[0].affine


def network_input(shapes: torch.Tensor) -> torch.Tensor:
    """The tissue fractions on the hemisphere's grid, followed by its coordinates."""
    place = (2 * lattice(HEMISPHERE.shape) / torch.tensor(HEMISPHERE.shape) - 1).movedim(-1, 0)
    return torch.cat([3 * shapes, 1.5 * place])


@torch.inference_mode()
def parcellate(classes: Volume, to_template: np.ndarray, where: np.ndarray, network: Network) -> np.ndarray:
    """For each voxel of the mask `where`, the id of the parcel that it would lie in, which also tells its side."""
    shapes, affine = tissue_shapes(classes)
    to_halves = [np.linalg.inv(HEMISPHERE.affine) @ mirror @ to_template for mirror in MIRRORS]
    halves = [
        sample(shapes, transformed(np.linalg.inv(to_half @ affine), lattice(HEMISPHERE.shape))) for to_half in to_halves
    ]
    logits = network.head(features_of(network, torch.stack([network_input(half) for half in halves]))).cpu().numpy()
    votes, ids = logits[..., PARCELS].copy(), []
    for places in zip(*(planes_of(where, own @ classes.affine) for own in to_halves), strict=True):
        on_left, on_right = (
            np.where(points[:, 0] <= HEMISPHERE.shape[0] - 1, interpolate(own, points), -np.inf)
            for own, points in zip(votes, places, strict=True)
        )
        ids.append(found := np.empty(len(on_left), np.int16))
        for side, chosen in enumerate((on_left > on_right, on_left <= on_right)):
            found[chosen] = IDS[side][
                interpolate_rows(logits[side], places[side].compress(chosen, axis=0))[:, :PARCELS].argmax(axis=1)
            ]
    return np.concatenate(ids)
