"""Other scanners, rescans and known atrophy, simulated from a scan and its FreeSurfer labels.

Nothing here shares code with the training augmentation.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import affines
from scipy import ndimage
from scipy.spatial.transform import Rotation


class Subject:
    """A 1 mm scan on the grid of its labels. Each method returns a changed copy."""

    def __init__(self, scan: Path, labels: Path) -> None:
        image = nib.load(scan)
        self.affine, self.data = image.affine, image.get_fdata(dtype=np.float32)
        self.ids = np.asarray(nib.load(labels).dataobj)
        self.cortex, self.white = self.ids >= 1000, np.isin(self.ids, (2, 41))
        self.white_level, self.grey_level = np.median(self.data[self.white]), np.median(self.data[self.cortex])
        self.csf_level = np.percentile(self.data[np.isin(self.ids, (4, 43))], 30)
        self.rng = np.random.default_rng(0)

    def image(self, data: np.ndarray, affine: np.ndarray | None = None) -> nib.Nifti1Image:
        return nib.Nifti1Image(data.astype(np.float32), self.affine if affine is None else affine)

    def contrast(self, grey_white_ratio: float) -> nib.Nifti1Image:
        power = np.log(grey_white_ratio) / np.log(self.grey_level / self.white_level)
        return self.image((self.data / self.white_level) ** power)

    def noisy(self, share_of_white: float, data: np.ndarray | None = None) -> nib.Nifti1Image:
        """Rician noise, wherever the scan has signal."""
        data = self.data if data is None else data
        real, imaginary = share_of_white * self.white_level * self.rng.standard_normal((2, *data.shape), np.float32)
        return self.image(np.hypot(data + real, imaginary) * (data > 0.5))

    def blurred(self, sigma_mm: float) -> nib.Nifti1Image:
        return self.image(ndimage.gaussian_filter(self.data, sigma_mm))

    def biased(self, strength: float) -> nib.Nifti1Image:
        """Bright in the middle of the head and on one side, as at 3 T."""
        x, y, z = ((np.arange(256) - centre) / 70 for centre in ndimage.center_of_mass(self.white))
        return self.image(self.data * np.exp(strength * (0.5 * x[:, None, None] + np.exp(-(y[:, None] ** 2) - z**2))))

    def with_voxels(self, mm: float) -> nib.Nifti1Image:
        zoomed = ndimage.zoom(self.data, 1 / mm, order=3).clip(min=0)
        return self.image(zoomed, self.affine @ np.diag([*(255 / (np.array(zoomed.shape) - 1)), 1]))

    def rescanned(self) -> nib.Nifti1Image:
        turn = Rotation.from_rotvec([4, -3, 2], degrees=True).as_matrix()
        move = affines.from_matvec(turn, 128 - turn @ np.full(3, 128.0) + [1.3, -0.6, 2.4])
        return self.noisy(0.01, ndimage.affine_transform(self.data, move, order=3).clip(min=0))

    @cached_property
    def _depth(self) -> np.ndarray:
        """Millimetres below the pial surface, near it, read from the blurred edge of the labels."""
        from scipy.special import ndtri

        return 0.7 * ndtri(ndimage.gaussian_filter((self.ids > 0).astype(np.float32), 0.7).clip(1e-4, 1 - 1e-4))

    def cortex_lost(self, mm: float) -> np.ndarray:
        """The share of each voxel that turns to CSF when the open pial surface moves inwards."""
        outer_cortex = ndimage.binary_dilation(self.cortex) & (self.cortex | (self.ids == 0))
        return (np.clip(self._depth + 0.5, 0, 1) - np.clip(self._depth - mm + 0.5, 0, 1)) * outer_cortex

    def thinned(self, mm: float) -> nib.Nifti1Image:
        return self.image(self.data - self.cortex_lost(mm) * np.clip(self.data - self.csf_level, 0, None) / 0.75)


SCANNERS: dict[str, Callable[[Subject], nib.Nifti1Image]] = {
    "ratio050": lambda subject: subject.contrast(0.5),
    "ratio082": lambda subject: subject.contrast(0.82),
    "noise": lambda subject: subject.noisy(0.04),
    "blur": lambda subject: subject.blurred(0.5),
    "bias": lambda subject: subject.biased(0.4),
    "voxel12": lambda subject: subject.with_voxels(1.2),
    "rescan": Subject.rescanned,
}
