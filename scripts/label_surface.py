"""Label Nilearn's fsaverage5 with the shipped parcel network, for the group report's picture of the cortex.

Usage: python scripts/label_surface.py
"""

import json

import numpy as np
from nibabel import affines
from nilearn import datasets
from scipy import ndimage

from bids_app.anatomy import segmentation
from bids_app.anatomy.parcellation import parcellate
from bids_app.anatomy.preindicator import rescale
from bids_app.group.fsaverage import SURFACE_LABELS
from bids_app.image import registration
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import find_cards
from bids_app.schema import labels

MNI305_TO_MNI152 = np.array(
    [
        [0.9975, -0.0073, 0.0176, -0.0429],
        [0.0146, 1.0009, -0.0024, 1.5496],
        [-0.0130, -0.0093, 0.9971, 1.1840],
        [0, 0, 0, 1],
    ]
)
MEDIAL_WALL_MM = 1.2  # fsaverage is thinner than this only where there is no cortex


def main() -> None:
    anatomy, parcels = (load_model(find_cards()[task]).network for task in ("anatomy", "parcels"))
    template = registration.load_template()
    mask = template.data > 0
    brain, _ = rescale(template, template.like(mask))
    classes = segmentation.winning_classes(segmentation.segment(brain, mask, np.eye(4), anatomy), mask)
    near = ndimage.binary_dilation(mask, iterations=6)
    ids = np.zeros(mask.shape, int)
    ids[near] = parcellate(template.like(classes), np.eye(4), near, parcels)

    mesh, thickness = (
        datasets.load_fsaverage("fsaverage5"),
        datasets.load_fsaverage_data("fsaverage5", data_type="thickness"),
    )
    vertex_ids = {}
    for side, own in (("left", labels.LEFT_PARCEL_IDS), ("right", labels.RIGHT_PARCEL_IDS)):
        points = mesh["white_matter"].parts[side].coordinates
        voxels = affines.apply_affine(np.linalg.inv(template.affine) @ MNI305_TO_MNI152, points).round().astype(int)
        found = ids[tuple(voxels.T)] % 1000 + own[0] - 1
        vertex_ids[side] = np.where(thickness.data.parts[side] < MEDIAL_WALL_MM, 0, found).tolist()
    SURFACE_LABELS.write_text(json.dumps(vertex_ids, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
