"""The demo is the whole product: these tests read what it wrote."""

import json
import shutil
import subprocess
from pathlib import Path

import ants
import nibabel as nib
import numpy as np
import pytest
from browsers import ChromiumTab, open_report, pixels
from helpers import BIN, command, morph, read_tsv, status

from bids_app.io.templates import bundled_template
from bids_app.networks.cards import find_cards, read_card
from bids_app.schema import labels

PREFIX = "sub-simulated1/anat/sub-simulated1"


@pytest.fixture
def output(demo):
    return demo / "derivatives"


def load(output, ending):
    return nib.load(output / f"{PREFIX}_{ending}.nii.gz").get_fdata()


def test_the_outputs_are_those_listed(output):
    written = {path.relative_to(output).as_posix() for path in output.rglob("*") if path.is_file()}
    expected = Path(__file__).with_name("expected_outputs.txt").read_text().split()
    assert sorted(name for name in written if "sub-" not in name or "sub-simulated1" in name) == expected


@pytest.mark.parametrize("folder", ["bids", "derivatives"])
def test_the_bids_validator_finds_no_error(whole_demo, folder):
    result = subprocess.run([BIN / "bids-validator-deno", whole_demo / folder], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_images_agree_with_each_other_and_with_the_table(demo, output):
    source, table = nib.load(demo / "bids" / f"{PREFIX}_T1w.nii.gz"), morph(output, "simulated1")
    for path in set((output / PREFIX).parent.glob("*.nii.gz")) - {output / f"{PREFIX}_desc-working_maps.nii.gz"}:
        assert nib.load(path).shape == source.shape
        assert np.allclose(nib.load(path).affine, source.affine)
    ids, mask = load(output, "desc-aparcaseg_dseg"), load(output, "desc-brain_mask")
    assert set(labels.PARCEL_NAMES) <= set(np.unique(ids)) <= {0, *labels.NAMES}
    assert np.allclose(sum(load(output, f"label-{tissue}_probseg") for tissue in ("GM", "WM", "CSF")), mask, atol=0.01)
    assert (load(output, "dseg")[ids > 1000] == 1).all()
    assert (ids > 1000).sum() == pytest.approx(table["Cortex", "volume"], rel=0.06)
    assert load(output, "thickness")[ids > 1000].mean() == pytest.approx(table["Cortex", "thickness"], rel=0.25)
    assert np.median(load(output, "desc-preproc_T1w")[ids == 2]) == pytest.approx(400, rel=0.15)
    assert np.nonzero(ids == 17)[0].max() < np.nonzero(ids == 53)[0].min()  # left is left
    assert table.notna().all()


def test_ants_applies_the_saved_transform(output):
    template = ants.image_read(str(bundled_template()))
    mask = ants.image_read(str(output / f"{PREFIX}_desc-brain_mask.nii.gz"))
    transform = output / f"{PREFIX}_from-T1w_to-MNI152NLin2009aSym_mode-image_xfm.mat"
    moved, brain = ants.apply_transforms(template, mask, [str(transform)]).numpy() > 0.5, template.numpy() > 0
    overlap = status(output, "simulated1")["quality"]["template_overlap"]
    assert 2 * (moved & brain).sum() / (moved.sum() + brain.sum()) == pytest.approx(overlap, abs=0.01)
    assert overlap > 0.9


def test_atrophy_thins_the_cortex_and_leaves_the_icv(output):
    wide = read_tsv(output / "group" / "morph_wide.tsv")
    means = wide.groupby("group")[["Cortex_thickness", "ICV"]].mean()
    assert means["Cortex_thickness"].diff()["control"] == pytest.approx(0.5, abs=0.1)
    assert means.loc["atrophy", "ICV"] == pytest.approx(means.loc["control", "ICV"], rel=0.08)


def test_the_intracranial_mask_is_the_space_that_icv_measures(output):
    cavity, ids = (
        ants.image_read(str(output / f"{PREFIX}_desc-{own}.nii.gz")).numpy()
        for own in ("intracranial_mask", "aparcaseg_dseg")
    )
    assert cavity.sum() == pytest.approx(morph(output, "simulated1")["ICV", "volume"], rel=0.01)
    assert cavity[ids > 0].mean() > 0.99


def test_provenance_names_the_shipped_models(output):
    checksums = {task: read_card(find_cards()[task])["sha256"] for task in ("anatomy", "parcels", "brainmask")}
    assert status(output, "simulated1")["provenance"]["models"] == checksums
    assert json.loads((output / "dataset_description.json").read_text())["GeneratedBy"][0]["Name"] == "bids_app"


def test_a_rerun_touches_no_finished_scan(demo, output):
    before = {path: path.stat().st_mtime_ns for path in output.glob("sub-*/*/*")}
    result = command(demo / "bids", output, "participant")
    assert (result.returncode, "8 of 8 scans are already done" in result.stderr) == (0, True)
    assert before == {path: path.stat().st_mtime_ns for path in output.glob("sub-*/*/*")}


def test_the_subject_report_is_complete_on_its_own_and_small(output, page, tmp_path):
    open_report(page, path := Path(shutil.copy(output / "sub-simulated1.html", tmp_path)))
    assert all(pixels(view).mean() > 30 for view in page.locator(".view").all())
    assert page.locator(".view").count() == 3
    assert f"{morph(output, 'simulated1')['Cortex', 'thickness']:.2f} mm" in page.inner_text(".tiles")
    assert path.stat().st_size < 6e6


def test_the_reports_lead_to_each_other(output, page):
    ChromiumTab(page).open(output / "group.html")
    page.click("#scans .name:text-is('sub-simulated3')")
    assert page.locator("#picture img").first.bounding_box()["height"] > 450
    assert [own.evaluate("image => image.naturalWidth") > 500 for own in page.locator("#picture img").all()] == [
        True
    ] * 2
    with page.expect_popup() as opened:
        page.keyboard.press("o")
    assert opened.value.inner_text("h1") == "sub-simulated3"
    opened.value.click("[rel=next]")
    assert opened.value.inner_text("h1") == "sub-simulated4"
    opened.value.click("text=Group report")
    assert opened.value.inner_text("h1") == "Group report"


def test_the_sites_agree_and_atrophy_is_not_flagged(output):
    wide = read_tsv(output / "group" / "morph_wide.tsv")
    assert set(wide["state"]) == {"done"}
    assert np.ptp(wide.groupby("site")["Cortex_thickness"].mean()) < 0.08
    assert np.ptp(wide.groupby("group")["qc_score"].mean()) < 2.5
