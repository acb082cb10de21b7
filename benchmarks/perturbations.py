"""Other scanners, rescans, known atrophy and artefacts, simulated from a scan and its FreeSurfer labels.

Nothing here shares code with the training augmentation.
"""

from functools import cached_property
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import affines
from scipy import fft, ndimage, signal
from scipy.spatial.transform import Rotation

Image = nib.Nifti1Image
VENTRICLES, HIPPOCAMPI, WHITE = (4, 43), (17, 53), (2, 41)
AROUND_HIPPOCAMPI = (5, 44, 31, 63, 24)  # temporal horns, choroid plexus and CSF


class Subject:
    """A 1 mm scan on the grid of its labels. Each method returns a changed copy."""

    def __init__(self, scan: Path, labels: Path) -> None:
        image = nib.as_closest_canonical(nib.load(scan))
        self.affine = image.affine
        self.ids = np.asarray(nib.as_closest_canonical(nib.load(labels)).dataobj)
        self.cortex, self.white = self.ids >= 1000, np.isin(self.ids, WHITE)
        [self.box] = ndimage.find_objects(ndimage.maximum_filter(self.ids > 0, 9).view(np.uint8))
        self.rng = np.random.default_rng(0)
        self.adopt(image)

    def adopt(self, image: Image) -> None:
        """Make later changes to this image."""
        self.data = image.get_fdata(dtype=np.float32)
        self.white_level, self.grey_level = (float(np.median(self.data[mask])) for mask in (self.white, self.cortex))
        self.csf_level = float(np.percentile(self.data[np.isin(self.ids, VENTRICLES)], 30))

    def image(self, data: np.ndarray) -> Image:
        return Image(data.astype(np.float32), self.affine)

    def with_levels(self, *, grey: float | None = None, csf: float | None = None) -> Image:
        """Tissue at these shares of white matter's intensity; a voxel of two tissues stays their linear mixture."""
        flat = self.data / self._local_white  # contrast arises in the tissue, before the coil's bias
        old = [0, np.percentile(flat[np.isin(self.ids, VENTRICLES)], 30), np.median(flat[self.cortex]), 1]
        grey = grey or old[2]
        new = [0, csf or old[1] * grey / old[2], grey, 1, 1 + 9 * (1 - grey) / (1 - old[2])]
        return self.image(self._local_white * np.interp(flat, [*old, 10], new))

    @cached_property
    def _local_white(self) -> np.ndarray:
        """White matter's intensity as a quadratic in space, held within its range in the brain."""
        x, y, z = self._from_centre(70)
        terms = [x**i * y**j * z**k for i, j, k in np.ndindex(3, 3, 3) if i + j + k <= 2]
        chosen = np.nonzero(ndimage.binary_erosion(self.white[::2, ::2, ::2]))
        design = np.stack([term[::2, ::2, ::2][chosen] for term in terms], axis=1)
        weights = np.linalg.lstsq(design, self.data[::2, ::2, ::2][chosen])[0]
        level = sum(weight * term for weight, term in zip(weights, terms, strict=True))
        level *= np.median(self.data[self.white] / level[self.white])
        return level.clip(level[self.ids > 0].min(), level[self.ids > 0].max())

    def with_gamma(self, power: float) -> Image:
        """A curve that no mixture of tissues gives, as after a vendor's filter."""
        return self.image(self.white_level * (self.data / self.white_level) ** power)

    def noisy(self, share_of_white: float, data: np.ndarray | None = None) -> Image:
        """Rician noise, wherever the scan has signal."""
        data = self.data if data is None else data
        real, imaginary = share_of_white * self.white_level * self.rng.standard_normal((2, *data.shape), np.float32)
        return self.image(np.hypot(data + real, imaginary) * (data > 0.5))

    def blurred(self, sigma_mm: float) -> Image:
        return self.image(ndimage.gaussian_filter(self.data, sigma_mm))

    def biased(self, strength: float) -> Image:
        """Bright in the middle of the head and on one side, as at 3 T."""
        x, y, z = self._from_centre(70)
        return self.image(self.data * np.exp(strength * (0.5 * x + np.exp(-(y**2) - z**2))))

    def with_voxels(self, mm: float) -> Image:
        """By cutting or padding k-space. Smaller voxels hold no more detail."""
        data, support = self.data, self.data > 0
        for axis, size in enumerate(self.data.shape):
            count = round(size / mm)
            data = signal.resample(data, count, axis=axis)
            support = support.take(np.rint(np.arange(count) * size / count).astype(int), axis, mode="clip")
        return Image(np.abs(data) * support, self.affine @ np.diag([*np.divide(self.data.shape, data.shape), 1]))

    def rescanned(self) -> Image:
        """Turned by 5 degrees and moved by 3 mm, with new noise."""
        return self.noisy(0.01, self._moved(_turn(4, -3, 2), np.array(self.data.shape) / 2, (1.3, -0.6, 2.4)))

    def posed(self, pitch: float = 0, roll: float = 0, yaw: float = 0, size: float = 1) -> Image:
        """The head turned within the image, by degrees, and scaled. A positive pitch lifts the chin."""
        return self.image(self._moved(_turn(pitch, roll, yaw).T / size, np.array(ndimage.center_of_mass(self.white))))

    def _moved(self, matrix: np.ndarray, centre: np.ndarray, shift: tuple[float, ...] = (0, 0, 0)) -> np.ndarray:
        move = affines.from_matvec(matrix, centre - matrix @ centre + shift)
        support = ndimage.affine_transform(self.data > 0, move, order=0)
        return ndimage.affine_transform(self.data, move, order=3).clip(min=0) * support

    def thinned(self, mm: float) -> Image:
        """The whole pial surface moves inwards, so sulci widen by twice as much and closed ones open."""
        greyness = ((self.data[self.box] - self.csf_level) / (self.grey_level - self.csf_level)).clip(0, 1)
        lost, owed = np.zeros_like(greyness), mm * self._pial_area
        for _ in range(3):  # each piece of surface takes its volume from the grey matter beside it
            left = greyness - lost
            taken = left * ndimage.gaussian_filter(owed / (ndimage.gaussian_filter(left, 0.5) + 1e-3), 0.5)
            lost, owed = lost + np.minimum(taken, left), (taken - left).clip(min=0)
        data = self.data.copy()
        data[self.box] -= lost * (self.grey_level - self.csf_level)
        return self.image(data)

    @cached_property
    def _pial_area(self) -> np.ndarray:
        """mm² in each voxel. It counts the faces where cortex meets CSF, or meets cortex of the opposite bank."""
        cortex, fluid = self.cortex[self.box], np.isin(self.ids[self.box], (0, 24))
        nearest = ndimage.distance_transform_edt(~self.white[self.box], return_distances=False, return_indices=True)
        outward = _unit(np.indices(cortex.shape) - nearest)
        normal = _unit(np.stack(np.gradient(ndimage.gaussian_filter(fluid.astype(np.float32), 0.8))))
        area = np.zeros(cortex.shape, np.float32)
        for axis in range(3):
            for step in (1, -1):
                facing = (outward * np.roll(outward, -step, axis + 1)).sum(0) < -0.3
                touching = facing & np.roll(cortex, -step, axis) & (step * outward[axis] > 0)
                face = cortex * (np.roll(fluid, -step, axis) * np.abs(normal[axis]) + touching * np.abs(outward[axis]))
                area += (face + np.roll(face, step, axis)) / 2
        return area

    def with_larger_ventricles(self, mm: float) -> Image:
        data = self.data.copy()
        data[self.box] = ndimage.map_coordinates(data[self.box], self._pushed(mm), order=3, mode="nearest").clip(min=0)
        return self.image(data * (self.data > 0))

    def ventricle_growth(self, mm: float) -> float:
        """Their true new volume over the old."""
        inside = np.isin(self.ids[self.box], VENTRICLES).astype(np.float32)
        return float(ndimage.map_coordinates(inside, self._pushed(mm), order=1).sum() / inside.sum())

    def _pushed(self, mm: float) -> np.ndarray:
        """Where each voxel comes from when the ventricles' walls push the tissue outwards."""
        distance = ndimage.distance_transform_edt(~np.isin(self.ids[self.box], VENTRICLES)).astype(np.float32)
        distance = ndimage.gaussian_filter(distance, 2)
        return np.indices(distance.shape) - mm * np.stack(np.gradient(distance)) * (1 - distance / 20).clip(0, 1)

    def with_smaller_hippocampi(self, share: float) -> Image:
        """The temporal horns take over this share of them."""
        inside = np.isin(self.ids[self.box], HIPPOCAMPI)
        distance = ndimage.distance_transform_edt(~np.isin(self.ids[self.box], AROUND_HIPPOCAMPI))
        distance = ndimage.gaussian_filter(distance, 1)
        return self._painted(inside & (distance < np.quantile(distance[inside], share)), self.csf_level)

    def with_lesions(self, ml: float) -> Image:
        """Patches as dark as cortex in the deep white matter, mostly near the ventricles."""
        deep = ndimage.distance_transform_edt(~self.cortex[self.box]) * self.white[self.box] > 3
        field = ndimage.gaussian_filter(self.rng.standard_normal(deep.shape), 3)
        field = field / field.std() - ndimage.distance_transform_edt(~np.isin(self.ids[self.box], VENTRICLES)) / 6
        return self._painted(deep & (field > np.sort(field[deep])[-round(1000 * ml)]), self.grey_level)

    def with_motion(self, mm: float) -> Image:
        """The head jumps to a new place, with this SD, 30 times while the lines of k-space are read."""
        x, y, z = np.meshgrid(
            *(fft.fftfreq(size).astype(np.float32) for size in self.data.shape), indexing="ij", sparse=True
        )
        places = self.rng.normal(0, mm, (30, 3)).astype(np.float32)
        shift = places[((y + 0.5) * 29.9).astype(int)] - places[14]
        phase = -2j * np.pi * (x * shift[..., 0] + y * shift[..., 1] + z * shift[..., 2])
        return self.image(np.abs(fft.ifftn(fft.fftn(self.data) * np.exp(phase))) * (self.data > 0))

    def with_ghost(self, strength: float) -> Image:
        """A displaced copy, as when parallel imaging fails."""
        return self.image((self.data + strength * np.roll(self.data, 45, axis=1)) * (self.data > 0))

    def with_dropout(self) -> Image:
        """Little signal over one frontal lobe, as near metal."""
        x, y, z = self._from_centre(35)
        return self.image(self.data * (1 - 0.75 * np.exp(-(((x - 0.8) ** 2 + (y - 1.2) ** 2 + (z - 0.4) ** 2) ** 3))))

    def back_to_front(self) -> Image:
        return self.image(self.data[:, ::-1])

    def capped(self, share_of_white: float) -> Image:
        return self.image(self.data.clip(max=share_of_white * self.white_level))

    def with_nan_block(self, mm: int) -> Image:
        """A cube around the middle of the left supramarginal gyrus, moved a little inwards."""
        first = (np.array(ndimage.center_of_mass(self.ids == 1031)) + np.array([10, 0, 0]) - mm / 2).astype(int)
        data = self.data.copy()
        data[tuple(slice(start, start + mm) for start in first)] = np.nan
        return self.image(data)

    def with_cavity(self, ml: float) -> Image:
        """CSF in place of the tissue nearest the left temporal lobe's front, as after a resection."""
        ids = self.ids[self.box]
        centre = ndimage.center_of_mass(np.isin(ids, (18, 1009, 1015, 1033)))
        away = np.linalg.norm(np.indices(ids.shape).T - centre, axis=-1).T
        cerebrum = (ids >= 1000) | np.isin(ids, (2, 5, 17, 18))
        return self._painted(cerebrum & (away < np.sort(away[cerebrum])[round(1000 * ml)]), self.csf_level)

    def enhanced(self) -> Image:
        """Gadolinium: a bright sheet of dura, and bright veins in the sulci and cisterns."""
        ids = self.ids[self.box]
        outside = ndimage.distance_transform_edt(
            ~ndimage.binary_fill_holes(ndimage.binary_closing(ids > 0, iterations=3))
        )
        first, second = (ndimage.gaussian_filter(self.rng.standard_normal(ids.shape), 2.5) for _ in range(2))
        veins = np.hypot(first, second) < 0.45 * first.std()
        bright = np.isin(ids, (0, 24)) & (outside < 3) & ((outside > 1.2) | veins) & (self.data[self.box] > 0)
        return self._painted(bright, 1.6 * self.white_level)

    def _from_centre(self, unit_mm: float) -> tuple[np.ndarray, ...]:
        axes = zip(self.data.shape, ndimage.center_of_mass(self.white), strict=True)
        return np.ix_(*((np.arange(size, dtype=np.float32) - centre) / unit_mm for size, centre in axes))

    def _painted(self, where: np.ndarray, level: float) -> Image:
        data, share = self.data.copy(), ndimage.gaussian_filter(where.astype(np.float32), 0.5)
        data[self.box] += share * (
            level + 0.02 * self.white_level * self.rng.standard_normal(share.shape) - data[self.box]
        )
        return self.image(data.clip(min=0))


def _turn(*degrees: float) -> np.ndarray:
    return Rotation.from_rotvec(degrees, degrees=True).as_matrix()


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / (np.linalg.norm(vectors, axis=0) + 1e-6)).astype(np.float32)
