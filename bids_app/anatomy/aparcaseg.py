"""From the networks' classes and parcels to FreeSurfer's ids, and their volumes."""

import numpy as np
from scipy import sparse

from bids_app.anatomy.probabilities import most_probable, total
from bids_app.schema import labels
from bids_app.volume import Volume, planes_of

_IDS = np.array([(structure.left, structure.right) for structure in labels.STRUCTURES], np.int16)


def label_and_measure(
    probabilities: sparse.csr_array, parcels: np.ndarray, mask: Volume, to_template: np.ndarray
) -> tuple[Volume, np.ndarray]:
    """The most probable id of each voxel, and the mm³ of each id, summed over probabilities.

    `probabilities` and `parcels` have a row for each voxel of the mask. A parcel's id also tells the side.
    """
    classes = most_probable(probabilities)
    forward = np.concatenate([points[:, 1] for points in planes_of(mask.data, to_template @ mask.affine)])
    callosum = forward[classes == labels.CALLOSUM]
    back, front = np.percentile(callosum, [0.2, 99.8]) if len(callosum) else (0, 0)
    fifths = np.linspace(back, front, 6)[1:-1]

    def ids_of(voxels: np.ndarray, classes: np.ndarray) -> np.ndarray:
        ids = _IDS[classes, (parcels[voxels] >= labels.RIGHT_PARCEL_IDS[0]).astype(np.uint8)]
        ids[classes == labels.CORTEX] = parcels[voxels[classes == labels.CORTEX]]
        ids[classes == labels.CALLOSUM] += np.digitize(forward[voxels[classes == labels.CALLOSUM]], fifths)
        return ids

    ids, possible = mask.holding(ids_of(np.arange(len(classes)), classes)), probabilities.tocoo()
    voxel_counts = np.bincount(ids_of(*possible.coords), possible.data, labels.MAX_ID + 1)
    right = parcels >= labels.RIGHT_PARCEL_IDS[0]
    voxel_counts[list(labels.SIDED_HYPOINTENSITIES)] = np.bincount(
        right, total(probabilities, [labels.HYPOINTENSITY]), 2
    )
    return ids, voxel_counts * mask.grid.voxel_volume
