"""From the networks' classes and parcels to FreeSurfer's ids, and their volumes."""

import numpy as np
from nibabel import affines

from bids_app.schema import labels
from bids_app.volume import Volume

_IDS = np.array([(structure.left, structure.right) for structure in labels.STRUCTURES], np.int16)


def label_and_measure(
    probabilities: np.ndarray, parcels: np.ndarray, mask: Volume, to_template: np.ndarray
) -> tuple[Volume, np.ndarray]:
    """The most probable id of each voxel, and the mm³ of each id, summed over probabilities.

    `probabilities` and `parcels` have a row for each voxel of the mask. A parcel's id also tells the side.
    """
    classes = probabilities.argmax(axis=1)
    forward = affines.apply_affine(to_template @ mask.affine, np.argwhere(mask.data))[:, 1]
    callosum = forward[classes == labels.CALLOSUM]
    back, front = np.percentile(callosum, [0.2, 99.8]) if len(callosum) else (0, 0)
    fifths = np.linspace(back, front, 6)[1:-1]

    def ids_of(voxels: np.ndarray, classes: np.ndarray) -> np.ndarray:
        ids = _IDS[classes, (parcels[voxels] >= labels.RIGHT_PARCEL_IDS[0]).astype(np.uint8)]
        ids[classes == labels.CORTEX] = parcels[voxels[classes == labels.CORTEX]]
        ids[classes == labels.CALLOSUM] += np.digitize(forward[voxels[classes == labels.CALLOSUM]], fifths)
        return ids

    ids = np.zeros(mask.data.shape, np.int16)
    ids[mask.data] = ids_of(np.arange(len(classes)), classes)
    possible = np.nonzero(probabilities)
    voxel_counts = np.bincount(ids_of(*possible), probabilities[possible], labels.MAX_ID + 1)
    right = parcels >= labels.RIGHT_PARCEL_IDS[0]
    voxel_counts[list(labels.SIDED_HYPOINTENSITIES)] = np.bincount(right, probabilities[:, labels.HYPOINTENSITY], 2)
    return mask.like(ids), voxel_counts * mask.grid.voxel_volume
