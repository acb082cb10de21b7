"""The figures of one scan. None shows anything farther than `SURROUND_MM` from the brain, so none shows a face."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from scipy import ndimage

from bids_app.image.bias import field_on
from bids_app.io.atomic import atomic
from bids_app.reports.mosaic import CLOSE_UP, DPI, THREE_PLANES, WIDTH_PIXELS, Mosaic
from bids_app.schema import labels
from bids_app.volume import Volume

SURROUND_MM = 8
STRIP, LARGE = Mosaic(THREE_PLANES), Mosaic(CLOSE_UP)


def save(figure: Figure, path: Path) -> Path:
    with atomic(path) as partial:
        figure.savefig(partial, pil_kwargs={"quality": 85, "method": 1})
    return path


def near_brain(scan: Volume, mask: Volume) -> tuple[Volume, Volume]:
    """The head with everything far from the brain blanked, and the mask on the same grid."""
    grid = mask.grid.widened(SURROUND_MM)
    mask = mask.on(grid, "nearest")
    coarse = mask.at_spacing(3)
    distance = coarse.like(SURROUND_MM - ndimage.distance_transform_edt(coarse.data < 0.5, 3))
    return mask.like(scan.on(grid).data * (distance.on(grid).data > 0)), mask


def mask_figure(scan: Volume, mask: Volume) -> Figure:
    head, mask = near_brain(scan, mask)
    figure, axes = STRIP.over(head.data, 1.1 * float(np.percentile(head.data[mask.data], 98)))
    axes.contour(STRIP.tile(mask.data), [0.5], colors="#ff5252", linewidths=0.8)
    return figure


def lesion_figure(scan: Volume, mask: Volume, lesion: Volume) -> Figure:
    """Slices through the lesion or, without one, through the brain."""
    head, mask = near_brain(scan, mask)
    outlined = lesion.on(mask.grid).data
    places = np.argwhere(outlined > 0.5 if outlined.max() > 0.5 else mask.data) / outlined.shape
    cuts = [(2, 0.1), (2, 0.37), (2, 0.63), (2, 0.9)], [(1, 0.25), (1, 0.75), (0, 0.25), (0, 0.75)]
    mosaic = Mosaic([[(axis, float(np.quantile(places[:, axis], share))) for axis, share in row] for row in cuts])
    figure, axes = mosaic.over(head.data, 1.05 * float(np.percentile(head.data[mask.data], 99.7)))
    axes.contour(mosaic.tile(outlined), [0.5], colors="#ff5252", linewidths=0.8)
    return figure


def bias_figure(brain: Volume, field: Volume) -> Figure:
    figure, axes = STRIP.over(brain.data)
    _overlay(axes, STRIP.tile(field_on(field, brain.grid) * (brain.data > 0)), "RdBu_r", (0.7, 1.3), "gain", 0.7)
    return figure


def intensity_figure(before: Volume, after: Volume, ids: Volume) -> Figure:
    figure = Figure((WIDTH_PIXELS / DPI, 2.4), DPI)
    figure.subplots_adjust(0.02, 0.2, 0.98, 0.88, wspace=0.05)
    classes = labels.to_classes(ids.data)
    tissues = {"Ventricles": labels.VENTRICLE, "Cortex": labels.CORTEX, "White matter": labels.WHITE}
    for axes, title, image in zip(figure.subplots(1, 2), ("Before", "After"), (before, after), strict=True):
        for name, index in tissues.items():
            counts, edges = np.histogram(image.data[classes == index], 56, (0, 1.4))
            axes.stairs(counts / max(counts.max(), 1), edges, fill=True, alpha=0.6, label=name)
        axes.set(title=f"{title} normalisation", xlabel="Intensity", yticks=[])
    axes.legend(loc="upper right", fontsize="small")
    return figure


def outline_figure(brain: Volume, white: Volume, cortex: Volume) -> Figure:
    figure, axes = LARGE.over(brain.data)
    axes.contour(LARGE.tile(white.data + cortex.data), [0.5], colors="#ff5252", linewidths=0.6)
    axes.contour(LARGE.tile(white.data), [0.5], colors="#2979ff", linewidths=0.6)
    return figure


def parcel_figure(brain: Volume, ids: Volume) -> Figure:
    return _labelled(LARGE, brain, ids, WIDTH_PIXELS)


def thumbnail(brain: Volume, ids: Volume) -> Figure:
    return _labelled(Mosaic([[(1, 0.5), (0, 0.35)]]), brain, ids, 176)


def thickness_figure(brain: Volume, thickness: Volume) -> Figure:
    figure, axes = LARGE.over(brain.data)
    _overlay(axes, LARGE.tile(thickness.data), "viridis", (1, 5), "mm", 1)
    return figure


def disagreement_figure(brain: Volume, ours: Volume, reference: Volume) -> Figure:
    """Yellow where only we find cortex, blue where only the reference does, and red for other differences."""
    figure, axes = LARGE.over(brain.data)
    first, second = (LARGE.tile(labels.to_classes(ids.data)) for ids in (ours, reference))
    kind = np.select([first == second, first == labels.CORTEX, second == labels.CORTEX], [0, 1, 2], 3)
    colours = np.array([(0, 0, 0, 0), (1, 0.85, 0, 1), (0.1, 0.6, 1, 1), (1, 0.2, 0.2, 1)])
    axes.imshow(colours[kind], interpolation="nearest")
    return figure


def _labelled(mosaic: Mosaic, brain: Volume, ids: Volume, pixels: int) -> Figure:
    """A structure has one colour on both sides; white matter has none."""
    figure, axes = mosaic.over(brain.data, pixels=pixels)
    tiled = mosaic.tile(ids.data)
    classes = labels.to_classes(tiled)
    key = np.where(classes == labels.CORTEX, tiled % 1000, 40 + classes)
    colours = hsv_to_rgb(np.stack([key * 0.618 % 1, 0.9 - 0.25 * (key % 3 == 0), 1 - 0.2 * (key % 2)], axis=-1))
    axes.imshow(np.dstack([colours, 0.6 * ~np.isin(classes, [labels.OUTSIDE, labels.WHITE])]), interpolation="nearest")
    return figure


def _overlay(
    axes: Axes, tiled: np.ndarray, colours: str, limits: tuple[float, float], unit: str, alpha: float
) -> AxesImage:
    image = axes.imshow(np.ma.masked_equal(tiled, 0), colours, alpha=alpha, clim=limits, interpolation="nearest")
    scale = axes.inset_axes(
        (0.85, 0.985 - 0.02 * tiled.shape[1] / tiled.shape[0] / 3, 0.12, 0.007 * tiled.shape[1] / tiled.shape[0])
    )
    bar = axes.figure.colorbar(image, scale, orientation="horizontal")
    bar.set_ticks(limits, labels=[f"{limits[0]:g}", f"{limits[1]:g} {unit}"], color="white", fontsize="small")
    return image
