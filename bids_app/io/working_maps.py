"""What the anatomy stage leaves for the surfaces: five maps on its 1 mm grid, as one 4D image of whole numbers."""

from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from bids_app.errors import UnusableScanError
from bids_app.io.images import READ_ERRORS, open_image, save_image
from bids_app.volume import Grid, Volume

STEPS = {"ids": 1, "white": 1 / 250, "cortex": 1 / 250, "thickness": 0.01, "chords": 0.5}


@dataclass(frozen=True)
class WorkingMaps:
    affine: np.ndarray
    ids: np.ndarray  # FreeSurfer's, with the network's parcels
    white: np.ndarray  # the probability of cerebral white matter
    cortex: np.ndarray  # and of cortex
    thickness: np.ndarray  # mm, near the white surface
    chords: np.ndarray  # mm

    @property
    def grid(self) -> Grid:
        return Grid(self.ids.shape, self.affine)


def save_maps(maps: WorkingMaps, path: Path) -> None:
    """The axes are reversed, which is how the arrays lie in memory."""
    data = np.stack(
        [Volume(getattr(maps, name), maps.affine).quantised(step, np.int16).data for name, step in STEPS.items()]
    )
    save_image(nib.Nifti2Image(data.T, maps.affine[:, [2, 1, 0, 3]]), path)


def load_maps(path: Path) -> WorkingMaps:
    try:
        with open_image(path) as file:
            image = nib.Nifti2Image.from_stream(file)  # type: ignore[arg-type]
            ids, *others = np.asarray(image.dataobj).T
        maps = [own * np.float32(step) for own, step in zip(others, list(STEPS.values())[1:], strict=True)]
    except READ_ERRORS as error:
        raise UnusableScanError(f"{path} is damaged ({error}). Delete it, and run again") from None
    return WorkingMaps(image.affine[:, [2, 1, 0, 3]], ids, *maps)
