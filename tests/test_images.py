import gzip

import nibabel as nib
import numpy as np
import pytest
from nibabel import affines, orientations
from scipy.spatial.transform import Rotation

from bids_app.errors import UnusableScanError
from bids_app.image.conform import conform
from bids_app.io.images import load_volume
from bids_app.volume import Grid, Volume

AFFINE = affines.from_matvec(Rotation.from_rotvec([0.2, -0.1, 0.15]).as_matrix() * [1, 1.2, 0.9], [-20, 5, 3])
VOXELS = np.pad(np.random.default_rng(0).integers(1, 200, (20, 24, 22)), 4).astype(np.float32)


def disagreeing_qform():
    image = nib.Nifti1Image(VOXELS, AFFINE)
    image.set_qform(np.diag([-1, 1, 1, 1]), "scanner", update_affine=False)
    return image


def in_metres():
    image = nib.Nifti1Image(VOXELS, np.diag([1e-3] * 3 + [1]) @ AFFINE)
    image.header.set_xyzt_units("meter")
    return image


def with_extension():
    image = nib.Nifti1Image(VOXELS, AFFINE)
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"x" * 5000))
    return image


def flipped_bit():
    packed = bytearray(gzip.compress(nib.Nifti1Image(VOXELS, AFFINE).to_bytes(), 0))
    packed[5000] ^= 64
    return bytes(packed)


def unoriented():
    return nib.Nifti1Image(VOXELS, None)


def absurd():
    header = nib.Nifti1Image(VOXELS, AFFINE).header
    header.set_data_shape((30000,) * 3)
    return gzip.compress(header.binaryblock + bytes(100))


FORMS = {
    "axis order": lambda: nib.Nifti1Image(VOXELS, AFFINE).as_reoriented(orientations.axcodes2ornt("SLP")),
    "trailing axis": lambda: nib.Nifti1Image(VOXELS[..., None], AFFINE),
    "NIfTI-2": lambda: nib.Nifti2Image(VOXELS, AFFINE),
    "scaled integers": lambda: nib.Nifti1Image(VOXELS * 1e-5, AFFINE, dtype=np.int32),
    "negative": lambda: nib.Nifti1Image(VOXELS - 1000, AFFINE),
    "NaN background": lambda: nib.Nifti1Image(np.where(VOXELS > 0, VOXELS, np.nan), AFFINE),
    "qform": disagreeing_qform,
    "metres": in_metres,
    "shear from rounding": lambda: nib.Nifti1Image(VOXELS, AFFINE.round(3)),
    "big-endian bytes": lambda: nib.Nifti1Image(VOXELS, AFFINE, nib.Nifti1Header(endianness=">")),
    "8 bits": lambda: nib.Nifti1Image(VOXELS.astype(np.uint8), AFFINE),
    "no offset": lambda: gzip.compress(
        (whole := nib.Nifti1Image(VOXELS, AFFINE).to_bytes())[:108] + bytes(4) + whole[112:]
    ),
    "an extension": with_extension,
}
UNUSABLE = {
    "empty": lambda: b"",
    "damaged or is not an image": lambda: gzip.compress(nib.Nifti1Image(VOXELS, AFFINE).to_bytes())[:2000],
    "CRC": flipped_bit,
    "one 3D volume": lambda: nib.Nifti1Image(np.stack([VOXELS] * 2, axis=-1), AFFINE),
    "blank": lambda: nib.Nifti1Image(0 * VOXELS, AFFINE),
    "the limit is": absurd,
    "left and right are unknown": unoriented,
    "does not fit a head": lambda: nib.Nifti1Image(VOXELS, np.diag([1e3] * 3 + [1])),
    "magnitude": lambda: nib.Nifti1Image(VOXELS.astype(np.complex64), AFFINE),
    "sheared": lambda: nib.Nifti1Image(VOXELS, np.eye(4) + 0.2 * np.eye(4, k=1)),
}


def conformed(folder, image):
    path = folder / "scan.nii.gz"
    path.write_bytes(image) if isinstance(image, bytes) else image.to_filename(path)
    return conform(load_volume(path))[0]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_scan_conforms_to_the_same_volume(tmp_path, form):
    clean, other = conformed(tmp_path, nib.Nifti1Image(VOXELS, AFFINE)), conformed(tmp_path, FORMS[form]())
    assert np.allclose(other.data, clean.data, atol=1e-4)
    assert np.allclose(other.affine, clean.affine, atol=1e-3)


@pytest.mark.parametrize("cause", UNUSABLE)
def test_an_unusable_file_is_refused_with_the_cause(tmp_path, cause):
    with pytest.raises(UnusableScanError, match=cause):
        conformed(tmp_path, UNUSABLE[cause]())


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kernel", ["linear", "lanczos"])
def test_resampling_keeps_a_blob_in_place_and_in_size(seed, kernel):
    rng = np.random.default_rng(seed)
    axes = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3) * rng.uniform(0.6, 1.5, 3)
    grid = Grid((50, 54, 52), AFFINE @ affines.from_matvec(axes))
    blob = Volume(
        np.exp(-((np.moveaxis(np.indices(grid.shape), 0, -1) - rng.uniform(22, 28, 3)) ** 2).sum(-1) / 40), grid.affine
    )
    moved = blob.on(blob.oriented(np.eye(4)).grid.with_spacing(rng.uniform(0.8, 2)), kernel)

    def centre_and_mass(volume):
        centre = np.indices(volume.data.shape).reshape(3, -1) @ volume.data.ravel() / volume.data.sum()
        return affines.apply_affine(volume.affine, centre), volume.data.sum() * volume.grid.voxel_volume

    assert centre_and_mass(moved)[0] == pytest.approx(centre_and_mass(blob)[0], abs=0.03)
    assert centre_and_mass(moved)[1] == pytest.approx(centre_and_mass(blob)[1], rel=0.01)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kernel", ["nearest", "linear"])
def test_filing_a_small_volume_equals_resampling_it(seed, kernel):
    rng = np.random.default_rng(seed)
    axes = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3) * rng.uniform(0.5, 3, 3)
    grid = Grid((40, 44, 42), AFFINE @ affines.from_matvec(axes, 15 - axes @ rng.uniform(0, 40, 3)))
    small = Volume(VOXELS + 1, AFFINE)
    assert small.on(grid, kernel).data.any()
    assert np.allclose(small.on_file_grid(grid, kernel).data, small.on(grid, kernel).data, atol=1e-3)


@pytest.mark.parametrize("extension", [".nii", ".nii.gz", ".NII.GZ", ".nii.bz2", ".mgz"])
def test_what_nibabel_packs_is_read(tmp_path, extension):
    data = np.random.default_rng(0).random((30, 31, 32), np.float32)
    nib.save(nib.Nifti1Image(data, np.eye(4)), path := tmp_path / f"scan{extension}")
    assert np.array_equal(load_volume(path).data, data)
