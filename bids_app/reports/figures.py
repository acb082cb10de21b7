"""What is drawn of one scan. Nothing is farther than `SURROUND_MM` from the brain, so nothing shows a face."""

import io

import numpy as np
from matplotlib.figure import Figure
from nibabel import affines
from PIL import Image
from scipy import ndimage

from bids_app.lesions.symmetry import find_reflection
from bids_app.reports.mosaic import Mosaic, Pictures
from bids_app.schema import labels
from bids_app.volume import Volume

SURROUND_MM = 8
THICK_SLICE_MM = 2.5  # thicker ones are shown as they are, and not blended
WHITE_LEVELS = {"T1w": (98, 1.25), "FLAIR": (99.7, 1.1)}  # a percentile of the brain, and the multiple that is white


def near_brain(scan: Volume, mask: Volume) -> tuple[Volume, Volume]:
    """The head with everything far from the brain blanked, and the mask on the same grid."""
    grid = mask.grid.widened(SURROUND_MM - 2)  # the mask's own grid has a margin
    mask = mask.on(grid, "nearest")
    coarse = mask.at_spacing(3)
    distance = coarse.like(SURROUND_MM - ndimage.distance_transform_edt(coarse.data < 0.5, 3))
    head = scan.on(grid, "nearest" if scan.grid.spacing.max() > THICK_SLICE_MM else "linear")
    return mask.like(head.data * (distance.on(grid).data > 0)), mask


def in_greys(head: Volume, mask: Volume, contrast: str) -> Volume:
    """As 8 bits."""
    percentile, multiple = WHITE_LEVELS[contrast]
    white = multiple * max(float(np.percentile(head.data[mask.data][::7], percentile)), 1e-6)
    return head.like((head.data * np.float32(255 / white)).clip(0, 255).astype(np.uint8))


def anatomy_pictures(head: Volume, mask: Volume, ids: Volume) -> Pictures:
    """For rating: an 8-bit head; and its cerebrum, hippocampi and what lies inside the white surface."""
    numbers = ids.on(head.grid, "nearest").data
    classes, hippocampus = labels.to_classes(numbers), labels.STRUCTURES[labels.CLASS["Hippocampus"]]
    left, right = numbers == hippocampus.left, numbers == hippocampus.right
    white = labels.inside_white(classes)
    mosaic = Mosaic.of_anatomy(mask.data, left, right)
    regions = mosaic.regions(white | (classes == labels.CORTEX), left | right, white)
    return {"thumbnail": mosaic.picture(head.data), "borders": regions}


def lesion_pictures(head: Volume, mask: Volume, lesion: Volume) -> Pictures:
    """For rating: slices of an 8-bit head through the lesion or, without one, through the brain; and the lesion."""
    outlined = lesion.on(head.grid, "nearest").data
    mosaic = Mosaic.through(outlined if outlined.any() else mask.data)
    return {"thumbnail": mosaic.picture(head.data), "borders": mosaic.regions(outlined)}


def left_share(head: Volume, mask: Volume, lesion: Volume) -> float | None:
    """Of a lesion: what lies to the left of the plane between the hemispheres."""
    if not lesion.data.any():
        return None
    reflection = find_reflection(head.like(head.data * mask.data / np.float32(np.median(head.data[mask.data][::7]))))
    points = affines.apply_affine(lesion.affine, np.argwhere(lesion.data))
    return float(np.mean(affines.apply_affine(reflection, points)[:, 0] > points[:, 0]))


def intensity_picture(before: Volume, after: Volume, ids: Volume) -> Image.Image:
    figure = Figure((12, 2.4), 100)
    figure.subplots_adjust(0.02, 0.2, 0.98, 0.88, wspace=0.05)
    classes = labels.to_classes(ids.data[::2, ::2, ::2])
    tissues = {"Ventricles": labels.VENTRICLE, "Cortex": labels.CORTEX, "White matter": labels.WHITE}
    for axes, title, image in zip(figure.subplots(1, 2), ("Before", "After"), (before, after), strict=True):
        for name, index in tissues.items():
            counts, edges = np.histogram(image.data[::2, ::2, ::2][classes == index], 56, (0, 1.4))
            axes.stairs(counts / max(counts.max(), 1), edges, fill=True, alpha=0.6, label=name)
        axes.set(title=f"{title} normalisation", xlabel="Intensity", yticks=[])
    axes.legend(loc="upper right", fontsize="small")
    figure.savefig(buffer := io.BytesIO(), format="rgba")
    return Image.frombytes("RGBA", (1200, 240), buffer.getvalue()).convert("RGB")
