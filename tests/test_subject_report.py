"""A subject's page, in Chromium, after real runs on five visits: measured twice, refused, killed and never begun."""

import base64
import io
import json
import os
import re
import shutil
import signal
import zlib
from pathlib import Path
from typing import get_args

import nibabel as nib
import numpy as np
import pytest
from browsers import number, open_report, pixels, press, rows_of, settle
from helpers import GLIOMA, copy_renamed, make_dataset, needs_proc, nifti, read_tsv, start, worker_of
from PIL import Image
from scipy import ndimage

from bids_app.io.images import load_volume
from bids_app.io.results import read_results
from bids_app.reports import advice, layers, names
from bids_app.runner import records
from bids_app.runner.plan import plan_run
from bids_app.schema import labels
from bids_app.schema.flags import Failure, FlagCode
from bids_app.settings import ParticipantSettings, Resources
from bids_app.volume import Volume

pytestmark = needs_proc

FIRST, SECOND = "sub-a_ses-1", "sub-a_ses-2"
FROM_DEMO = {FIRST: "sub-simulated1", SECOND: "sub-simulated7"}  # the second has atrophy, and the other scanner
ENTORHINAL, FUSIFORM = 1006, 1007


def name_of(scan, ending="T1w.nii.gz"):
    return f"sub-a/{scan[6:]}/anat/{scan}_{ending}"


def adopt(demo, root, scan, person):
    """One of the demo's people, with their results, as a visit."""
    make_dataset(root / "bids", {name_of(scan): (demo / f"bids/{person}/anat/{person}_T1w.nii.gz").read_bytes()})
    moves = {f"{person}/anat/{person}_": name_of(scan, ""), f"{person}/figures/{person}_": f"sub-a/figures/{scan}_"}
    for path in (demo / "derivatives" / person).glob("*/*"):
        copy_renamed(path, root / "out" / path.relative_to(demo / "derivatives"), moves)


@pytest.fixture(scope="module")
def output(demo, head, glioma, flair_bytes, tmp_path_factory):
    root = tmp_path_factory.mktemp("visits")
    for scan, person in FROM_DEMO.items():
        adopt(demo, root, scan, person)
    images = {name_of(FIRST, "FLAIR.nii.gz"): flair_bytes, name_of("sub-a_ses-3"): nifti(glioma[0])}
    images |= {name_of(f"sub-a_ses-{number}", "T1w.nii"): nifti(head) for number in (4, 5)}
    bids, output = make_dataset(root / "bids", images), root / "out"
    dates = "".join(f"ses-{number}\t{2018 + 2 * number}-03-04T10:00:00\n" for number in range(1, 6))
    (bids / "sub-a/sub-a_sessions.tsv").write_text("session_id\tacq_time\n" + dates)
    for scan, model in ((FIRST, "North"), (SECOND, "<b>South")):
        (bids / name_of(scan, "T1w.json")).write_text(json.dumps({"ManufacturersModelName": model}))

    # FreeSurfer's result is ours, with its left entorhinal cortex given to the fusiform and a smaller hippocampus.
    ours = nib.load(output / name_of(FIRST, "desc-aparcaseg_dseg.nii.gz"))
    ids, recon = np.asarray(ours.dataobj), root / "fs" / FIRST
    make_dataset(recon, {"mri/aparc+aseg.mgz": nib.MGHImage(np.where(ids == ENTORHINAL, FUSIFORM, ids), ours.affine)})
    stats = "# ColHeaders Index SegId NVoxels Volume_mm3 StructName\n1 17 3000 3000.0 Left-Hippocampus\n"
    make_dataset(recon, {"stats/aseg.stats": stats.encode()})
    fixed = make_dataset(root / "fixed", {name_of(FIRST, "label-L_mask.nii.gz"): nifti(glioma[1])})

    options = "--fs-subjects-dir", root / "fs", "--derivatives", fixed, "--session-label", 1, 2, 3, 4, "--mem-gb", 3
    with start(bids, output, *GLIOMA, *options) as process:
        os.kill(worker_of(process, output / name_of("sub-a_ses-4", "desc-T1w_status.json")), signal.SIGKILL)
        assert "1 failed, 1 killed" in (log := process.communicate(timeout=300)[1]), log
    return output


@pytest.fixture(scope="module")
def opened(output, browser):
    """One page for all, since its viewers take a second to open."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("pageerror", faults.append)
    open_report(page, output / "sub-a.html")
    yield page
    page.close()
    assert not faults


@pytest.fixture
def viewer(opened):
    viewer = opened.locator(f"#{FIRST} .viewer")
    viewer.scroll_into_view_if_needed()
    viewer.locator("[data-key='0']").click()
    return viewer


def values_of(output, scan):
    return read_tsv(output / name_of(scan, "morph.tsv")).set_index(["region", "measure"])["value"]


def position(viewer):
    """The cursor, in mm."""
    captions = " ".join(viewer.locator("figcaption").all_inner_texts())
    return [number(re.search(rf"{axis} = (\S+) mm", captions)[1]) for axis in "xyz"]


def test_the_first_screen_has_every_state_and_the_key_measures(opened, output, glioma):
    opened.evaluate("scrollTo(0, 0)")
    states = opened.locator("#states .state").all_inner_texts()
    assert states == ["flagged", "measured", "measured", "failed", "interrupted", "not processed"]
    for part in (opened.locator("#states"), opened.locator(".visits")):
        assert part.bounding_box()["y"] + part.bounding_box()["height"] < 720
    text = opened.inner_text("#states")
    assert f"Tumour of {glioma[1].data.sum() * 3 / 1000:.1f} mL on the right" in text
    assert ("by a corrected mask" in text, "not a T1w scan" in text) == (True, True)
    assert opened.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_visits_are_side_by_side_with_their_change_and_a_warning(opened, output):
    rows = {row[0]: row[1:] for row in rows_of(opened.locator(".visits"))}
    assert (rows["Date"][:2], rows["Scanner"][:2]) == (["2020-03-04", "2022-03-04, +2.0 years"], ["North", "<b>South"])
    assert re.search("differ in scanner and contrast", opened.inner_text(".differences"))
    first, second = (values_of(output, scan) for scan in FROM_DEMO)
    (table := opened.locator("[data-table=visits]")).locator("input").fill("left thalamus")
    [[_, _, *cells]], (a, b) = rows_of(table), (own["Left-Thalamus", "volume"] for own in (first, second))
    assert list(map(number, cells)) == pytest.approx([a, b, b - a, 100 * (b / a - 1)], abs=0.5)
    change = 100 * (second["Cortex", "thickness"] / first["Cortex", "thickness"] - 1)
    assert number(rows["Mean cortical thickness (mm)"][2]) == pytest.approx(change, abs=0.05)


def test_a_refused_scan_has_a_picture_and_a_killed_one_a_remedy(opened):
    assert pixels(opened.locator("#sub-a_ses-3 [data-plane=Axial]")).mean() > 30
    assert "more memory" in opened.inner_text("#sub-a_ses-4 .error")
    assert opened.locator("#sub-a_ses-4 .viewer").count() == 0


def test_a_failure_never_shows_the_picture_of_an_earlier_image(output, tmp_path):
    copy, scan = tmp_path / "out", "sub-a_ses-3"
    shutil.copytree(output, copy, ignore=lambda _, found: [own for own in found if re.search("ses-[^3]", own)])
    bids = make_dataset(tmp_path / "bids", {name_of(scan): b"no longer an image"})
    [[work]] = plan_run(ParticipantSettings(bids, copy, Resources(1), surfaces=False)).pending().values()
    records.conclude(work, work.record().failed(Failure("unusable_input", "it is damaged")), tmp_path)
    assert read_results(copy, Path(name_of(scan, "")[:-1])).figures(".layers") == []


def test_one_key_goes_to_the_hippocampus_at_its_true_place(opened, viewer, output):
    ids = load_volume(output / name_of(FIRST, "desc-aparcaseg_dseg.nii.gz"))
    opened.evaluate("scrollTo(0, 0)")
    for key, name, label in (
        ("h", "Left hippocampus", 17),
        ("h", "Right hippocampus", 53),
        ("e", "Left entorhinal cortex", 1006),
    ):
        press(opened, key)
        voxel = np.rint(nib.affines.apply_affine(np.linalg.inv(ids.affine), position(viewer))).astype(int)
        assert (viewer.locator(".readout").inner_text(), ids.data[tuple(voxel)]) == (name, label)
        assert name.split()[0].lower() in viewer.locator("[data-plane=Sagittal] figcaption").inner_text()
    assert viewer.bounding_box()["y"] + viewer.bounding_box()["height"] < 721


def test_left_is_where_it_is_marked(opened, viewer):
    press(opened, "h0")
    for plane in ("Coronal", "Axial"):
        view = viewer.locator(f"[data-plane={plane}]")
        assert view.locator("b").all_inner_texts() == ["L", "R"]
        assert view.locator("b.left").bounding_box()["x"] < view.locator("b.right").bounding_box()["x"]
        box = view.locator("canvas").bounding_box()
        for share, side in ((0.3, "Left"), (0.7, "Right")):
            view.locator("canvas").click(position={"x": share * box["width"], "y": 0.5 * box["height"]})
            settle(opened)
            assert (position(viewer)[0] > 0) == (side == "Right")


def test_every_millimetre_of_the_brain_can_be_seen_in_three_planes_and_enlarged(opened, viewer, output):
    mask = load_volume(output / name_of(FIRST, "desc-brain_mask.nii.gz"))
    points = nib.affines.apply_affine(mask.affine, np.argwhere(mask.data))
    for axis in range(3):
        view, ends = viewer.locator(f"[data-axis='{axis}']"), []
        for key in ("Home", "End"):
            view.locator("input").press(key)
            settle(opened)
            ends.append(position(viewer)[axis])
        assert ends[0] < points[:, axis].min() < points[:, axis].max() < ends[1]
        view.locator("input").fill("80")
        before, place = pixels(view), position(viewer)[axis]
        view.locator("canvas").hover()
        opened.wait_for_timeout(450)  # a wheel that has just moved the page goes on moving it
        opened.mouse.wheel(0, -100)
        opened.wait_for_function("slider => slider.value == 81", arg=view.locator("input").element_handle())
        assert (position(viewer)[axis] - place, (pixels(view) != before).any()) == (1, True)
    whole = (pixels(view).max(axis=2) > 20).mean()
    press(opened, "+++")
    assert whole < 0.7 < 0.9 < (pixels(view).max(axis=2) > 20).mean()


@pytest.mark.parametrize(
    ("key", "legend"),
    [("m", "Mask"), ("l", "Thalamus"), ("t", "5 mm"), ("b", "gain"), ("f", "Another parcel"), ("o", "White")],
)
def test_each_overlay_is_switched_with_its_legend(opened, viewer, key, legend):
    press(opened, "ehe0")
    states = []
    for _ in range(3):
        states.append(
            (pixels(viewer.locator("[data-plane=Coronal]")), legend in viewer.locator(".legend").inner_text())
        )
        viewer.locator(f"[data-key={key}]").click() if len(states) == 1 else press(opened, key * (len(states) == 2))
    (before, had), (switched, has), (after, _) = states
    assert ((before != switched).any(), had != has, np.array_equal(before, after)) == (True, True, True)


def test_the_outlines_lie_on_the_tissues_borders(opened, viewer):
    press(opened, "h0")
    drawn = pixels(view := viewer.locator("[data-plane=Coronal]"))
    press(opened, "a")
    grey = pixels(view)[..., 0]
    press(opened, "a")
    white, pial = (grey[drawn[..., channel] - drawn[..., 1] > 50] for channel in (2, 0))
    level = np.percentile(grey[grey > 20], 90)  # of white matter. The demo's cortex is at 0.62 of it
    assert (np.median(white) / level, np.median(pial) / level) == pytest.approx((0.81, 0.43), abs=0.08)


def test_nothing_far_from_the_brain_is_in_the_page(output):
    drawn = json.loads(re.search(r'application/json">(\{"toWorld.*?)</script>', (output / "sub-a.html").read_text())[1])
    head, mask = drawn["layers"]["head"], load_volume(output / name_of(FIRST, "desc-brain_mask.nii.gz"))
    tiles = np.array(Image.open(io.BytesIO(base64.b64decode(head["picture"]))).convert("L"))
    count, height, width = head["shape"]
    voxels = tiles.reshape(-1, height, head["columns"], width).swapaxes(1, 2).reshape(-1, height, width)[:count]
    shown = Volume(voxels, np.vstack([drawn["toWorld"], [0, 0, 0, 1]]))
    assert ndimage.distance_transform_edt(mask.on(shown.grid, "nearest").data == 0)[voxels > 20].max() < 11


def test_tables_are_searched_in_plain_words_and_sorted_and_print_whole(opened, viewer, output):
    table, values = opened.locator(f"#{FIRST} [data-table=regions]"), values_of(output, FIRST)
    for words, first in {
        "right superior frontal": "Right superior frontal",
        "head size": "Intracranial",
        "ctx-lh-cuneus": "Left cuneus",
    }.items():
        table.locator("input").fill(words)
        assert [row[0][: len(first)] for row in rows_of(table)] == [first]
    table.locator("tbody tr:not([hidden])").click()
    settle(opened)
    assert viewer.locator(".readout").inner_text() == "Left cuneus"
    table.locator("input").fill("")
    table.get_by_role("button", name="Thickness (mm)", exact=True).click()
    thickness = [number(row[2]) for row in rows_of(table) if row[2]]
    assert thickness == pytest.approx(sorted(values.xs("thickness", level="measure")), abs=0.006)
    opened.emulate_media(media="print")
    clipped = opened.locator(".scroll").evaluate_all(
        "boxes => boxes.filter(own => own.scrollHeight > own.clientHeight + 1).length"
    )
    opened.emulate_media(media="screen")
    assert (clipped, len(rows_of(table))) == (0, len(values.index.unique("region")))


def test_the_freesurfer_table_has_the_worst_first_and_the_viewer_the_wrong_parcel(opened, viewer, output):
    table = opened.locator(f"#{FIRST} [data-table=freesurfer]")
    assert rows_of(table)[0][:2] == ["Left entorhinal cortex", "0.00"]
    assert table.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    [row] = (row for row in rows_of(table) if row[0] == "Left hippocampus")
    ours = values_of(output, FIRST)["Left-Hippocampus", "volume"]
    assert list(map(number, row[3:7])) == pytest.approx([ours, 3000, ours - 3000, ours / 30 - 100], abs=0.5)
    table.locator("tbody tr").first.click()
    press(opened, "f")
    assert "Another parcel" in viewer.locator(".readout").inner_text()
    press(opened, "f")


def test_a_flag_says_what_to_distrust_and_do_and_the_methods_what_ran(opened):
    flag = opened.inner_text("[data-code=lesion_touches]")
    assert re.search(r"Regions\s+.*right.*Flagged when.*0\.1 mL.*Distrust.*What to do", flag, re.DOTALL)
    methods = opened.inner_text("#methods")
    assert "A corrected lesion mask replaced the network's." in methods
    assert "with those of FreeSurfer (Fischl 2012) in 1 of the 2 scans" in methods
    assert not re.search("STAPLE|Nyúl|killed", methods + opened.inner_text("#references"))
    assert set(advice.FLAGS) == set(get_args(FlagCode))


def test_every_region_has_a_plain_name_of_its_own():
    plain = [names.region(name) for name in labels.REGIONS]
    assert len(set(plain)) == len(plain)
    assert not [name for name in plain if re.search(r"[a-z]{16}|ctx|_|.[A-Z]", name)]


@pytest.mark.parametrize(("parcels", "expected"), [(True, [1, 2, 3, 4, 4, 0, 0]), (False, [1, 2, 0, 4, 4, 0, 0])])
def test_differences_from_freesurfer_are_told_apart(parcels, expected):
    pairs = np.array([(1006, 2), (0, 1006), (1006, 1007), (17, 18), (2, 41), (251, 252), (0, 24), (17, 0)])
    ours, theirs = (Volume(ids[:, None, None], np.eye(4)) for ids in pairs.T)
    layer = layers.difference_layer(ours, theirs, parcels=parcels)
    assert list(zlib.decompress(base64.b64decode(layer["voxels"]))) == [*expected, 4]
