"""Grey matter, white matter and CSF, from the structures' probabilities."""

import numpy as np
from scipy import sparse

from bids_app.anatomy.probabilities import probability_map
from bids_app.schema import labels
from bids_app.volume import Volume


def tissue_probabilities(probabilities: sparse.csr_array, mask: Volume) -> dict[labels.Tissue, Volume]:
    """CSF is everything in the mask that is not brain tissue."""
    return {tissue: probability_map(probabilities, mask, own) for tissue, own in labels.TISSUE_CLASSES.items()}


def tissue_labels(ids: Volume, mask: Volume) -> Volume:
    """BIDS's tissue index of each voxel's structure."""
    index = np.array([labels.TISSUE_INDEX[structure.tissue] for structure in labels.STRUCTURES], np.uint8)
    return ids.like(index[labels.to_classes(ids.data)] * mask.data)
