"""The surfaces stage and those that follow it, on the demo's first subject, with the tools that users would use."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import meshes
import mne
import nibabel as nib
import numpy as np
import pytest
from helpers import DATA, command, in_process, morph, needs_data, read_tsv, snapshot, status
from nilearn import plotting
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_app.errors import UnusableScanError, UsageError
from bids_app.io import exports, gifti
from bids_app.io.atlases import find_atlases, read_atlas_file
from bids_app.io.freesurfer import read_stats
from bids_app.io.results import read_results
from bids_app.io.templates import bundled_fsaverage
from bids_app.io.working_maps import load_maps, save_maps
from bids_app.runner import records
from bids_app.runner.plan import plan_run
from bids_app.schema import labels, legends
from bids_app.settings import ParticipantSettings, Resources
from bids_app.surfaces import fsaverage
from bids_app.surfaces.atlas import shipped_atlas

SUBJECT = "sub-simulated1"
PREFIX = Path(SUBJECT, "anat", SUBJECT)
TURN = Rotation.from_rotvec([0.2, -0.5, 0.1])
HALVES = ["???", "front <b>", "=back"]


def load(output, ending):
    return nib.load(output / f"{PREFIX}_{ending}")


def write_atlas(folder, size=40962):
    """Each hemisphere's front and back on fsaverage6, as GIFTI."""
    legend = legends.Legend(dict(enumerate(HALVES)), dict.fromkeys(range(3), "#ff0000"))
    for hemi in "LR":
        path = folder / f"tpl-fsaverage_hemi-{hemi}_atlas-My_halves_dseg.label.gii"
        gifti.save_labels(1 + (fsaverage.sphere(40962).points[:size, 1] < 0), legend, hemi, "halves", path)
    return path


@pytest.fixture(scope="module")
def run(demo, tmp_path_factory):
    """A finished scan, given three atlases, two surface spaces and an export."""
    root = tmp_path_factory.mktemp("surfaces")
    before = snapshot(shutil.copytree(demo / "derivatives" / SUBJECT, root / "out" / SUBJECT))
    sphere = fsaverage.sphere()
    for hemi in "LR":
        for name, points in {
            f"tpl-fsLR/tpl-fsLR_space-fsaverage_hemi-{hemi}_den-32k": TURN.apply(sphere.points),
            f"tpl-fsLR/tpl-fsLR_hemi-{hemi}_den-32k": sphere.points,
        }.items():
            (root / "tf/tpl-fsLR").mkdir(parents=True, exist_ok=True)
            gifti.save_surface(100 * points, sphere.mesh.faces, hemi, "sphere", root / f"tf/{name}_sphere.surf.gii")
        (root / "tf/tpl-fsaverage").mkdir(exist_ok=True)
        fine, path = (
            fsaverage.sphere(163842),
            root / f"tf/tpl-fsaverage/tpl-fsaverage_hemi-{hemi}_den-164k_sphere.surf.gii",
        )
        gifti.save_surface(100 * fine.points, fine.mesh.faces, hemi, "sphere", path)
    arguments = demo / "bids", root / "out", "participant", "--participant-label", SUBJECT
    arguments += "--atlas", "dkt", "Destrieux", write_atlas(root), "--export-freesurfer", root / "fs"
    environment = os.environ | {"TEMPLATEFLOW_HOME": str(root / "tf"), "TEMPLATEFLOW_AUTOUPDATE": "0"}
    result = command(*arguments, "--output-spaces", "fsLR", "fsaverage", "fsaverage5", env=environment)
    assert result.returncode == 0, result.stderr
    assert {item for item in before.items() if item[0].is_file()} < set(snapshot(root / "out").items())
    return root, arguments


@pytest.fixture
def output(run):
    return run[0] / "out"


@pytest.fixture
def copy(demo, tmp_path):
    """The subject's results, and the command that would complete them."""
    shutil.copytree(demo / "derivatives" / SUBJECT, tmp_path / "out" / SUBJECT)
    shutil.copy(demo / "derivatives/dataset_description.json", tmp_path / "out")
    return tmp_path / "out", (demo / "bids", tmp_path / "out", "participant", "--participant-label", SUBJECT)


@pytest.mark.parametrize("hemi", "LR")
def test_the_meshes_are_sound_and_lie_on_the_tissue(output, hemi):
    kinds = "white", "pial", "midthickness", "inflated", "space-fsaverage_desc-reg_sphere"
    loaded = [meshes.load_mesh(output / f"{PREFIX}_hemi-{hemi}_{kind}.surf.gii") for kind in kinds]
    (white, faces), (pial, _), (middle, _), _, (sphere, _) = loaded
    assert all(np.array_equal(faces, own) for _, own in loaded)
    assert (meshes.euler_number(faces), meshes.folds(sphere, faces)) == (2, 0)
    assert np.allclose(np.linalg.norm(sphere, axis=1), 100, atol=1e-3)
    assert np.allclose(middle, (white + pial) / 2, atol=1e-4)
    assert np.linalg.det(pial[faces]).sum() > np.linalg.det(white[faces]).sum() > 0  # the faces look outwards
    assert (white[:, 0].mean() < 0) == (hemi == "L")
    cortex, image = (
        load(output, f"hemi-{hemi}_seg-DK_dseg.label.gii").agg_data() > 0,
        load(output, "label-WM_probseg.nii.gz"),
    )
    voxels = nib.affines.apply_affine(np.linalg.inv(image.affine), white[cortex])
    assert np.median(ndimage.map_coordinates(image.get_fdata(), voxels.T, order=1)) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("measure", "least"), [("sulc", 0.8), ("curv", 0.5)])
def test_the_maps_on_fsaverage5_follow_the_templates(output, measure, least):
    for hemi, side in fsaverage.SIDES.items():
        ours = load(output, f"hemi-{hemi}_space-fsaverage5_{measure}.shape.gii").agg_data()
        assert np.corrcoef(ours, nib.load(bundled_fsaverage(measure, side)).agg_data())[0, 1] > least


@pytest.mark.parametrize("atlas", ["DK", "DKT", "Destrieux", "Myhalves"])
def test_labels_meshes_and_tables_agree(output, atlas):
    name = "" if atlas == "DK" else f"seg-{atlas}_"
    table = read_tsv(output / f"{PREFIX}_{name}morph.tsv").set_index(["region", "measure"])["value"]
    volume = load(output, f"desc-{'aparcaseg' if atlas == 'DK' else atlas}_dseg.nii.gz")
    ids, cortex = np.asarray(volume.dataobj), morph(output, "simulated1")["Cortex"]
    for hemi in "LR":
        image, thickness = (
            load(output, f"hemi-{hemi}_{own}.gii") for own in (f"seg-{atlas}_dseg.label", "thickness.shape")
        )
        parcels, (middle, _) = (
            image.agg_data(),
            meshes.load_mesh(output / f"{PREFIX}_hemi-{hemi}_midthickness.surf.gii"),
        )
        for number, text in list(image.labeltable.get_labels_as_dict().items())[1:]:
            mean = thickness.agg_data()[parcels == number].mean()
            assert table[legends.region_name(hemi, text), "thickness"] == pytest.approx(mean, abs=1e-4)
        voxels = nib.affines.apply_affine(np.linalg.inv(volume.affine), middle[parcels > 0]).round().astype(int)
        met = ids[tuple(voxels.T)] - legends.first_id(atlas, hemi)
        assert (met == parcels[parcels > 0])[met > 0].mean() > 0.93
    totals = table.filter(like="ctx-").groupby(level="measure").sum()
    assert totals[["area", "volume"]].to_numpy() == pytest.approx(cortex[["area", "volume"]].to_numpy(), rel=1e-4)


def test_the_area_on_fsaverage5_and_the_whole_brain_volumes_add_up(output):
    table = morph(output, "simulated1")
    areas = [load(output, f"hemi-{hemi}_space-fsaverage5_area.shape.gii").agg_data().sum() for hemi in "LR"]
    assert sum(areas) == pytest.approx(table["Cortex", "area"], rel=1e-4)
    volume = table.xs("volume", level="measure")
    structures = volume[list(labels.ASEG_NAMES.values())].drop(["Brain-Stem", "Optic-Chiasm"])
    white = structures.filter(regex="Cerebral-White|^CC_|hypointens").sum()
    assert volume["BrainSegVol"] == pytest.approx(structures.sum() + volume["Cortex"], rel=1e-4)
    assert volume["BrainSegVol"] - volume["BrainSegVolNotVent"] == pytest.approx(
        structures.filter(regex="Vent$|Ventricle|choroid").sum(), rel=1e-4
    )
    assert volume["CerebralWhiteMatterVol"] == pytest.approx(white)
    assert volume[["lhCerebralWhiteMatterVol", "rhCerebralWhiteMatterVol"]].sum() == pytest.approx(white)


def test_a_users_atlas_and_the_surface_spaces_lie_where_their_spheres_say(output):
    sphere = load(output, "hemi-L_space-fsaverage_desc-reg_sphere.surf.gii").agg_data("pointset")
    parcels = load(output, "hemi-L_seg-Myhalves_dseg.label.gii").agg_data()
    assert sphere[parcels == 1, 1].min() > -2 < 2 > sphere[parcels == 2, 1].max()
    coarse, fine, turned = (
        load(output, f"hemi-L_space-{own}_sulc.shape.gii").agg_data()
        for own in ("fsaverage5", "fsaverage_den-164k", "fsLR_den-32k")
    )
    assert (len(fine), np.corrcoef(coarse, fine[:10242])[0, 1] > 0.99) == (163842, True)
    expected = fsaverage.sphere().interpolation(TURN.apply(fsaverage.sphere().points)) @ coarse
    assert np.corrcoef(turned, expected)[0, 1] > 0.99
    assert read_tsv(output / "desc-aparcaseg_dseg.tsv").set_index("name").loc["Left-Hippocampus", "color"] == "#dcd814"


def test_mne_builds_a_source_space_and_reads_the_labels(run, output):
    options = {"subject": SUBJECT, "subjects_dir": run[0] / "fs", "verbose": False}
    left, _ = mne.setup_source_space(spacing="oct5", add_dist=False, **options)
    found = {
        parc: mne.read_labels_from_annot(parc=parc, **options) for parc in ("aparc", "aparc.a2009s", "aparc.Myhalves")
    }
    assert (left["nuse"], *map(len, found.values())) == (1026, 70, 150, 6)
    [precentral] = [own for own in found["aparc"] if own.name == "precentral-lh"]
    x, y, z = mne.vertex_to_mni(precentral.vertices, 0, **options).mean(axis=0)
    assert (x, y, z) == pytest.approx((-38, -10, 42), abs=8)
    volume = nib.load(run[0] / "fs" / SUBJECT / "mri/aparc+aseg.mgz")
    middle = nib.freesurfer.read_geometry(run[0] / "fs" / SUBJECT / "surf/lh.midthickness")[0][precentral.vertices]
    voxels = nib.affines.apply_affine(np.linalg.inv(volume.header.get_vox2ras_tkr()), middle).round().astype(int)
    assert (np.asarray(volume.dataobj)[tuple(voxels.T)] == 1024).mean() > 0.85
    assert len(mne.read_label(run[0] / "fs" / SUBJECT / "label/lh.cortex.label").vertices) > 0.85 * left["np"]


def test_the_exported_stats_hold_the_tables_values(run, output):
    stats, table = read_stats(run[0] / "fs" / SUBJECT), morph(output, "simulated1")
    assert {("BrainSegVol", "volume"), ("ICV", "volume"), ("ctx-rh-insula", "area"), ("Cortex", "thickness")} < set(
        stats
    )
    assert stats == pytest.approx({key: table[key] for key in stats}, rel=1e-4, abs=1e-3)


@pytest.mark.skipif(not shutil.which("wb_command"), reason="Connectome Workbench is not on the PATH")
def test_workbench_resamples_a_map_as_we_do(run, output, tmp_path):
    target = run[0] / "tf/tpl-fsLR/tpl-fsLR_space-fsaverage_hemi-R_den-32k_sphere.surf.gii"
    source = [output / f"{PREFIX}_hemi-R_{own}.gii" for own in ("sulc.shape", "space-fsaverage_desc-reg_sphere.surf")]
    subprocess.run(
        ["wb_command", "-metric-resample", *source, target, "BARYCENTRIC", tmp_path / "a.shape.gii"], check=True
    )
    ours = load(output, "hemi-R_space-fsLR_den-32k_sulc.shape.gii").agg_data()
    assert np.corrcoef(ours, nib.load(tmp_path / "a.shape.gii").agg_data())[0, 1] > 0.99
    shown = subprocess.check_output(
        ["wb_command", "-file-information", output / f"{PREFIX}_hemi-R_pial.surf.gii"], text=True
    )
    assert all(word in shown for word in ("CortexRight", "Pial", "true"))  # the last: its normals are right


def test_nilearn_plots_a_map(output):
    thickness = output / f"{PREFIX}_hemi-L_space-fsaverage5_thickness.shape.gii"
    figure = plotting.plot_surf(str(bundled_fsaverage("infl", "left")), str(thickness), colorbar=False)
    figure.canvas.draw()
    assert len(np.unique(np.asarray(figure.canvas.buffer_rgba()).view(np.uint32))) > 100


def test_a_rerun_does_nothing_and_a_lost_export_is_made_again(run, capsys):
    root, arguments = run
    before = snapshot(root)
    assert (in_process(*arguments), in_process(*arguments[:5], "--no-surfaces"), snapshot(root)) == (0, 0, before)
    aside = (pial := root / "fs" / SUBJECT / "surf/lh.pial").replace(root / "aside")
    assert in_process(*arguments, "--dry-run") == 0
    aside.replace(pial)
    assert capsys.readouterr().out.endswith("only these stages: export\n")


def test_surfaces_made_again_are_the_same_and_make_what_read_their_labels_stale(run, tmp_path):
    output = shutil.copytree(run[0] / "out", tmp_path / "out")
    (pial := output / f"{PREFIX}_hemi-L_pial.surf.gii").unlink()
    before, record = morph(output, "simulated1"), status(output, "simulated1")
    assert in_process(run[1][0], output, *run[1][2:5]) == 0
    assert pial.read_bytes() == (run[0] / "out" / pial.relative_to(output)).read_bytes()
    assert (morph(output, "simulated1").equals(before), status(output, "simulated1")) == (True, record)
    assert read_results(output, PREFIX).file("seg-DKT_morph.tsv") is None


def test_a_failed_mesh_costs_no_volume_and_is_not_tried_again(copy, capsys):
    output, arguments = copy
    maps = load_maps(path := output / f"{PREFIX}_desc-working_maps.nii.gz")
    maps.white[: len(maps.white) // 2 + 5] = 0
    save_maps(maps, path)
    (output / f"{PREFIX}_desc-surfaces_status.json").write_text(
        json.dumps(status(output, "simulated1", "surfaces") | {"state": "started"})
    )
    before = morph(output, "simulated1")
    assert in_process(*arguments, "--atlas", "DKT") == 0
    results = read_results(output, PREFIX)
    assert "left hemisphere has too little white matter" in results.status.reason
    assert (results.has_surfaces, morph(output, "simulated1").equals(before)) == (False, True)
    assert (in_process(*arguments, "--atlas", "DKT", "--dry-run"), "already done" in capsys.readouterr().out) == (
        0,
        True,
    )
    path.unlink()
    [works] = plan_run(ParticipantSettings(*arguments[:2], Resources(1), (SUBJECT,))).pending().values()
    assert [work.stage.record for work in works] == ["T1w", "surfaces"]


def test_labels_edited_in_place_are_not_replaced_but_the_surfaces_own_are(copy):
    output, arguments = copy
    (output / f"{PREFIX}_dseg.nii.gz").unlink()
    [works] = plan_run(ParticipantSettings(*arguments[:2], Resources(1), (SUBJECT,))).pending().values()
    assert [(work.stage.record, records.in_the_way(work)) for work in works] == [("T1w", None), ("surfaces", None)]
    (output / f"{PREFIX}_desc-aparcaseg_dseg.nii.gz").write_bytes(b"edited")
    assert all("changed after it was written" in records.in_the_way(work).message for work in works)


def test_an_edited_atlas_is_kept_and_nothing_is_exported_without_it(run, tmp_path):
    output = shutil.copytree(run[0] / "out", tmp_path / "out")
    (edited := output / f"{PREFIX}_hemi-L_seg-DKT_dseg.label.gii").write_bytes(b"edited")
    (output / f"{PREFIX}_seg-DKT_morph.tsv").unlink()
    assert in_process(run[1][0], output, *run[1][2:-1], tmp_path / "fs") == 1
    assert (edited.read_bytes(), (tmp_path / "fs").exists()) == (b"edited", False)


def test_an_export_is_not_taken_for_freesurfers_nor_written_into_a_dataset(run):
    bids, output, *options = run[1][:5]
    settings = ParticipantSettings(bids, output, Resources(1), (SUBJECT,), fs_subjects_dir=run[0] / "fs")
    assert plan_run(settings).jobs[0].recon is None
    assert in_process(bids, output, *options, "--export-freesurfer", bids) == 64


def test_an_export_replaces_only_its_own_unchanged_files(tmp_path):
    def export(folder, source="scan", mesh="mesh", **files):
        shutil.rmtree(tmp_path / "staged", ignore_errors=True)
        (tmp_path / "staged").mkdir()
        for name, text in files.items():
            (tmp_path / "staged" / name).write_text(text)
        exports.deliver(tmp_path / "staged", tmp_path / folder, source, mesh)
        return {path.name: path.read_text() for path in (tmp_path / folder).iterdir() if path.is_file()}

    export("a", white="1", atlas="1")
    (tmp_path / "a/bem").write_text("mine")
    assert export("a", white="1") == {"white": "1", "atlas": "1", "bem": "mine"}
    assert export("a", mesh="new", white="2") == {"white": "2", "bem": "mine"}
    (tmp_path / "a/white").write_text("edited")
    (tmp_path / "recon/mri").mkdir(parents=True)
    (tmp_path / "recon/mri/orig.mgz").touch()
    before = snapshot(tmp_path / "a") | snapshot(tmp_path / "recon")
    for folder, source, cause in (
        ("a", "scan", "edited"),
        ("a", "other", "another scan"),
        ("recon", "scan", "did not"),
    ):
        with pytest.raises(UnusableScanError, match=cause):
            export(folder, source, white="3")
    assert snapshot(tmp_path / "a") | snapshot(tmp_path / "recon") == before


def test_an_atlas_that_cannot_be_used_is_refused_with_the_cause(tmp_path):
    (tmp_path / "lh.broken.annot").write_text("not an annotation")
    for request, cause in {
        "Yeo": "expected DKT, Destrieux",
        tmp_path / "mine.annot": "tell its hemisphere",
        tmp_path / "lh.absent.annot": "both hemispheres",
        tmp_path / "lh.broken.annot": "cannot be read",
        tmp_path / "lh.DKT.annot": "Rename both",
        write_atlas(tmp_path, size=32492): "not on fsaverage",
    }.items():
        with pytest.raises(UsageError, match=cause):
            find_atlases((str(request),))


@needs_data
@pytest.mark.parametrize("hemi", "LR")
def test_the_learnt_atlas_lies_on_fsaverages_own(hemi):
    [source] = find_atlases(tuple(str(DATA / f"atlases/{side}.aparc.annot") for side in ("lh", "rh")))
    parcels, legend = read_atlas_file(source.files[hemi == "R"])
    names = legends.builtin_legend("DK").names
    same = [
        legend.names[a] == names[b] for a, b in zip(parcels, shipped_atlas("DK", hemi)[0].argmax(axis=1), strict=True)
    ]
    assert np.mean(same) > 0.88
