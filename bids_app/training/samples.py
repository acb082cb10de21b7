"""Labelled scans, loaded as inference loads them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import ndimage

from bids_app.errors import UnusableScanError, naming
from bids_app.image.brainmask import strip_skull
from bids_app.image.conform import RAS, conform
from bids_app.image.morphology import eroded, filled, largest_component
from bids_app.image.registration import resample
from bids_app.io.freesurfer import read_stats
from bids_app.io.images import load_volume
from bids_app.io.recon_surfaces import read_white_points
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import find_cards
from bids_app.schema.labels import PARCEL_NAMES
from bids_app.schema.lesions import WMH
from bids_app.schema.outputs import BRAIN_MASK
from bids_app.settings import Lesion
from bids_app.training.boundaries import Reference
from bids_app.volume import Grid, Volume, bounding_box

CLOSING_MM = 6.0
MASK_MARGIN_MM = 2.0


@dataclass(frozen=True)
class Sample:
    subject: str
    site: str
    image: Path
    labels: Path
    ours: bool | None = False  # the labels are this program's outputs, perhaps corrected; None if no one says
    cells: dict[str, str] = field(default_factory=dict, hash=False)  # its row of participants.tsv

    @property
    def test(self) -> bool:
        return self.cells.get("split", "").lower() == "test"

    @property
    def lesion(self) -> Lesion:
        """The kind that a FLAIR scan's mask shows."""
        return "wmh" if f"_label-{WMH.label}_" in self.labels.name else "glioma"

    def load(self) -> tuple[Volume, Volume]:
        """The conformed scan, and its labels on the scan's 1 mm grid."""
        with naming(self.image):
            scan, _ = conform(load_volume(self.image))
        ids = load_labels(self.labels, scan.grid.with_spacing(1))
        on_head = scan.on(ids.grid, "nearest").data[ids.data > 0] > 0.05
        if on_head.sum() < max(0.8 * len(on_head), 1):
            raise UnusableScanError(f"{self.labels}: the labels do not lie on the brain in {self.image.name}")
        if self.labels.name.endswith(BRAIN_MASK) and (has_margin(ids, scan) if self.ours is None else self.ours):
            ids = ids.like(ndimage.binary_erosion(ids.data, iterations=round(MASK_MARGIN_MM)))
        return scan, ids

    def reference(self) -> Reference | None:
        """The surfaces and stats beside recon-all's labels."""
        if self.labels.suffix != ".mgz":
            return None
        stats = read_stats(folder := self.labels.parents[1])
        thickness = {n: stats[key] for n, name in PARCEL_NAMES.items() if (key := (name, "thickness")) in stats}
        return Reference(read_white_points(folder), thickness)


def has_margin(mask: Volume, scan: Volume) -> bool:
    """Whether a 1 mm brain mask already has the margin that training adds, as the shipped network's does."""
    ours = strip_skull(scan, load_model(find_cards()["brainmask"]).network).mask
    edge = mask.like((mask.data > 0) & ~eroded(mask.data > 0))
    depth = ndimage.distance_transform_edt(ours.data)[resample(edge, np.eye(4), ours.grid, labels=True).data] - 1
    return not len(depth) or bool(np.median(depth) <= MASK_MARGIN_MM / 2)


def load_labels(path: Path, grid: Grid | None = None) -> Volume:
    """Integer labels in RAS+ axis order, on `grid` or else at 1 mm."""
    with naming(path):
        ids = load_volume(path).oriented(RAS)
    ids = ids.like(ids.data.round().astype(np.int16))
    return resample(ids, np.eye(4), grid or ids.grid.with_spacing(1), labels=True)


def site_weights(samples: Sequence[Sample]) -> np.ndarray:
    """Sampling probabilities under which a site counts as the square root of its size."""
    sizes = Counter(sample.site for sample in samples)
    weights = np.array([sizes[sample.site] ** -0.5 for sample in samples])
    return weights / weights.sum()


def envelope_distance(tissue: Volume) -> Volume:
    """Signed millimetres, positive outside, from the tissue with its sulci closed. On a 2 mm grid."""
    coarse = tissue.at_spacing(2)
    box = bounding_box(coarse.data > 0, margin=12)
    inside = np.pad(largest_component(coarse.data[box] > 0.4), 6)
    swollen = filled(ndimage.distance_transform_edt(~inside, 2) <= CLOSING_MM)
    closed = ndimage.distance_transform_edt(swollen, 2) > CLOSING_MM
    signed = np.where(
        closed, 1 - ndimage.distance_transform_edt(closed, 2), ndimage.distance_transform_edt(~closed, 2) - 1
    )
    distance = np.full(coarse.data.shape, 24, np.float32)
    distance[box] = ndimage.gaussian_filter(signed, 0.6)[6:-6, 6:-6, 6:-6].clip(max=24)
    return coarse.like(distance)
