"""One run over a dataset of ordinary and unusable scans, through the command."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from helpers import BIN, command, make_dataset, morph, nifti, status
from nibabel import affines, orientations
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from bids_app.image.registration import load_template
from bids_app.io.images import save_volume
from bids_app.volume import Volume

OBLIQUE = affines.from_matvec(Rotation.from_rotvec([0.3, 0.1, -0.2]).as_matrix(), [40, -25, 60])
CAUSES = {
    "truncated": "damaged",
    "dangling": "link to nothing",
    "noise": "brain",
    "slab": "part of the brain",
    "t2": "T1w",
}


def as_t2(data):
    return np.interp(data / 400, [0, 0.1, 0.2, 0.68, 1, 2], [0, 20, 900, 450, 300, 300]).astype(np.int16)


def local_templateflow(home):
    """A TemplateFlow folder whose one template is the bundled one, moved and at 2 mm."""
    template = load_template().at_spacing(2)
    template = Volume(template.data, affines.from_matvec(np.eye(3), [10, -8, 6]) @ template.affine)
    (folder := home / "tpl-Moved").mkdir(parents=True)
    save_volume(template, folder / "tpl-Moved_res-02_T1w.nii.gz")
    save_volume(
        template.like(template.data > 0.1 * template.data.max()), folder / "tpl-Moved_res-02_desc-brain_mask.nii.gz"
    )
    return home


@pytest.fixture(scope="module")
def run(head, tmp_path_factory):
    root = tmp_path_factory.mktemp("participant")
    turned = nib.Nifti2Image(
        np.pad(head.data * np.float32(0.01), [(0, 0), (0, 0), (90, 0)])[..., None], OBLIQUE @ head.affine
    )
    thick = ndimage.uniform_filter1d(head.data, 3, axis=2)[:, :, 46::3]
    images = {
        "007": nifti(head),
        "sub-turned/ses-1/anat/sub-turned_ses-1_acq-x_run-2_part-mag_T1w.nii": turned.as_reoriented(
            orientations.axcodes2ornt("PIL")
        ),
        "sub-turned/ses-1/anat/sub-turned_ses-1_acq-x_run-2_part-phase_T1w.nii": b"",
        "clinical": nib.Nifti1Image(thick, head.affine @ np.diag([1, 1, 3, 1])),
        "truncated": gzip.compress(nifti(head).to_bytes(), 1)[:100_000],
        "noise": nifti(head, np.random.default_rng(0).integers(0, 500, head.data.shape, np.int16)),
        "slab": nifti(head, head.data[:, :, 70:125]),
        "t2": nifti(head, as_t2(head.data)),
    }
    bids = make_dataset(root / "bids", images)
    (bids / "sub-dangling" / "anat").mkdir(parents=True)
    (bids / "sub-dangling" / "anat" / "sub-dangling_T1w.nii.gz").symlink_to(root / "nowhere")
    (root / "freesurfer" / "sub-007" / "mri").mkdir(parents=True)
    (root / "freesurfer" / "sub-007" / "mri" / "aparc+aseg.mgz").write_bytes(b"not an image")
    options = "--output-spaces", "Moved:res-2", "--fs-subjects-dir", root / "freesurfer", "-w", root / "work"
    environment = os.environ | {
        "TEMPLATEFLOW_HOME": str(local_templateflow(root / "tf")),
        "TEMPLATEFLOW_AUTOUPDATE": "0",
    }
    return root / "out", command(bids, root / "out", "participant", *options, env=environment)


@pytest.mark.parametrize("label", CAUSES)
def test_an_unusable_scan_fails_by_name_with_the_cause(run, label):
    output, result = run
    [line] = [line for line in result.stderr.splitlines() if f"sub-{label}_T1w.nii.gz" in line]
    assert result.returncode == 1
    assert CAUSES[label] in line.partition("T1w.nii.gz")[2]
    assert "Traceback" not in result.stderr
    assert CAUSES[label] in (output / f"sub-{label}.html").read_text()
    assert not list(output.glob(f"sub-{label}/anat/*_morph.tsv"))


def test_another_form_of_a_scan_gives_the_same_numbers_on_its_own_grid(run):
    clean, turned = morph(run[0], "007"), morph(run[0], "turned")
    for key in [
        ("Cortex", "thickness"),
        ("Cortex", "volume"),
        ("Cortex", "area"),
        ("ICV", "volume"),
        ("Left-Thalamus", "volume"),
    ]:
        assert turned[key] == pytest.approx(clean[key], rel=0.01)
    ids = nib.load(run[0] / "sub-turned/ses-1/anat/sub-turned_ses-1_acq-x_run-2_part-mag_desc-aparcaseg_dseg.nii.gz")
    [source] = map(nib.load, run[0].parent.glob("bids/sub-turned/*/*/*mag_T1w.nii"))
    assert np.allclose(ids.affine, source.affine, atol=1e-4)
    reference = nib.load(run[0] / "sub-007/anat/sub-007_desc-aparcaseg_dseg.nii.gz").get_fdata()
    same = nib.as_closest_canonical(ids).get_fdata()[:, :, 90:] == reference
    assert same[reference > 0].mean() > 0.97
    ours, theirs = (
        nib.load(next(run[0].glob(f"sub-{own}/**/*_hemi-L_white.surf.gii"))).agg_data()[0] for own in ("turned", "007")
    )
    expected = affines.apply_affine(OBLIQUE, theirs[::20] + np.array([0, 0, 90]))
    assert np.median(KDTree(ours).query(expected)[0]) < 0.4


def test_thick_slices_and_cut_regions_give_no_number(run):
    table, flags = morph(run[0], "clinical"), " ".join(status(run[0], "clinical")["flags"])
    assert table.xs("thickness", level="measure").isna().all()
    assert table[[("ICV", "volume"), ("Left-Cerebellum-Cortex", "volume")]].isna().all()
    assert table["Left-Thalamus", "volume"] == pytest.approx(morph(run[0], "007")["Left-Thalamus", "volume"], rel=0.2)
    assert "these are 3 mm" in flags
    assert "cuts the brain" in flags


def test_a_broken_or_missing_freesurfer_result_costs_no_measurement(run):
    assert "aparc+aseg.mgz: the file is damaged" in status(run[0], "007", "freesurfer")["error"]
    assert "aparc+aseg.mgz: the file is damaged" in (run[0] / "sub-007.html").read_text()
    assert "mag_T1w.nii: No FreeSurfer comparison" in run[1].stderr
    assert morph(run[0], "007").notna().all()


def test_output_spaces_lie_on_the_template(run):
    template = nib.load(run[0].parent / "tf/tpl-Moved/tpl-Moved_res-02_desc-brain_mask.nii.gz")
    [mask] = map(nib.load, run[0].glob("sub-turned/*/anat/*_space-Moved_res-2_desc-brain_mask.nii.gz"))
    assert np.allclose(mask.affine, template.affine)
    assert mask.header["sform_code"] == mask.header["qform_code"] == 5  # NIFTI_XFORM_TEMPLATE_OTHER
    sidecar = json.loads(Path(mask.get_filename().replace(".nii.gz", ".json")).read_text())
    assert sidecar["SpatialReference"] == (run[0].parent / "tf/tpl-Moved/tpl-Moved_res-02_T1w.nii.gz").as_uri()
    ours, theirs = mask.get_fdata(), template.get_fdata()
    assert 2 * (ours * theirs).sum() / (ours.sum() + theirs.sum()) > 0.93
    result = subprocess.run([BIN / "bids-validator-deno", run[0]], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_scratch_is_cleared(run):
    assert not list((run[0].parent / "work").iterdir())
