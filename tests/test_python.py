"""The examples of docs/python.md, as plain scripts, and what they promise of Nipype."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from helpers import in_process, lesion_ml, make_dataset, nifti, read_tsv, snapshot
from scipy import sparse

import bids_app
from bids_app import interfaces
from bids_app.errors import NothingMatchedError, UnusableScanError, UsageError
from bids_app.interfaces import files
from bids_app.io.results import read_results
from bids_app.schema import labels
from bids_app.volume import Volume
from bids_app.workflows import execution, init_glioma_wf

PAGE = (Path(__file__).parents[1] / "docs" / "python.md").read_text()
FUNCTIONS, MAIN, INTERFACES, WORKFLOWS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def of(label, ending):
    return f"sub-simulated{label}/anat/sub-simulated{label}_{ending}"


@pytest.fixture
def script(demo, flair_bytes, tmp_path, monkeypatch):
    """Writes an example beside the files that it names."""
    monkeypatch.chdir(tmp_path)
    for label, name in enumerate(("head", "other"), 1):
        shutil.copy(demo / "bids" / of(label, "T1w.nii.gz"), f"{name}.nii.gz")
    Path("flair.nii.gz").write_bytes(flair_bytes)

    def write(code):
        (path := tmp_path / "example.py").write_text(code)
        return path

    return write


def test_the_functions_give_the_commands_results(script, demo, glioma):
    Path("OUT").symlink_to(output := demo / "derivatives")
    names = runpy.run_path(script(FUNCTIONS))
    assert (names["lesions"].table["value"][0] < 1, len(names["lesions"].regions)) == (True, 5)
    assert [flag.code for flag in names["lesions"].flags] == ["tumour_excluded"]
    assert names["result"].table.equals(read_tsv(output / of(1, "morph.tsv")))
    assert names["result"].quality == read_results(output, Path(of(1, "")[:-1])).status.quality
    assert np.array_equal(names["points"], nib.load(output / of(1, "hemi-L_pial.surf.gii")).agg_data("pointset"))
    assert np.array_equal(
        *(nib.load(p).dataobj for p in ("aparcaseg.nii.gz", output / of(1, "desc-aparcaseg_dseg.nii.gz")))
    )
    assert np.array_equal(
        names["result"].tpms["WM"].dataobj, nib.load(output / of(1, "label-WM_probseg.nii.gz")).dataobj
    )
    found, true = names["tumour"].mask.get_fdata(), glioma[1].data
    assert 2 * (found * true).sum() / (found.sum() + true.sum()) > 0.85
    assert list(names["study"]["morph_wide"]["participant_id"]) == [f"sub-simulated{n}" for n in range(1, 9)]
    assert sorted(path.name for path in Path().iterdir()) == [
        "OUT",
        "aparcaseg.nii.gz",
        "example.py",
        "flair.nii.gz",
        "head.nii.gz",
        "other.nii.gz",
    ]


def test_the_functions_name_what_is_wrong(glioma, tmp_path):
    with pytest.raises(UnusableScanError, match=r"absent\.nii: there is no such file"):
        bids_app.measure_t1w(tmp_path / "absent.nii")
    with pytest.raises(UnusableScanError, match="The image: the image is blank"):
        bids_app.segment_lesions(nifti(glioma[0], 0 * glioma[0].data), kind="glioma")
    with pytest.raises(UsageError, match="stroke"):
        bids_app.segment_lesions("flair.nii.gz", kind="stroke")
    with pytest.raises(NothingMatchedError, match="Run the group level"):
        bids_app.load_study(tmp_path)


def test_the_functions_leave_the_callers_image_as_it_was(tmp_path):
    nib.Nifti1Image(np.zeros((4, 4, 4), np.float32), np.eye(4)).to_filename(path := tmp_path / "blank.nii.gz")
    with pytest.raises(UnusableScanError):
        bids_app.segment_lesions(image := nib.load(path), "glioma")
    assert image.get_filename() == str(path)


def test_a_script_without_a_main_guard_runs_once(script, flair_bytes):
    make_dataset(Path("BIDS_DIR"), {"sub-a/anat/sub-a_FLAIR.nii.gz": flair_bytes})
    result = subprocess.run(
        [sys.executable, script(f"print('ran')\n{MAIN}")], capture_output=True, text=True, timeout=300
    )
    assert (result.returncode, result.stdout) == (0, "ran\n"), result.stderr
    assert lesion_ml(Path("OUT"), "a") > 20


def test_main_runs_in_any_thread_and_leaves_its_caller_as_it_was(tmp_path):
    before = dict(os.environ)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(in_process, tmp_path, tmp_path / "out", "group", "--nprocs", 1).result() == 18
    assert dict(os.environ) == before


def test_an_interface_runs_alone_on_a_users_file(script, demo):
    Path("brain_mask.nii").write_text("the user's own")
    names = runpy.run_path(script(INTERFACES))
    ours, commands = nib.load(names["mask_file"]), nib.load(demo / "derivatives" / of(1, "desc-brain_mask.nii.gz"))
    assert np.array_equal(ours.dataobj, commands.dataobj)
    assert np.array_equal(ours.affine, commands.affine)
    brain = nib.load(names["brain_file"])
    centres = [nib.affines.apply_affine(own.affine, np.argwhere(own.get_fdata()).mean(axis=0)) for own in (brain, ours)]
    assert centres[0] == pytest.approx(centres[1], abs=0.5)
    assert Path("brain_mask.nii").read_text() == "the user's own"
    with pytest.raises(UsageError, match=r"head\.nii\.gz: not a working image"):
        interfaces.Register(brain_file="head.nii.gz", mask_file=names["mask_file"]).run()


def test_nested_workflows_under_multiproc_give_the_commands_tables_and_are_cached(script, demo):
    def run():
        result = subprocess.run([sys.executable, script(WORKFLOWS)], capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stdout + result.stderr
        return {path: state for path, state in snapshot(Path("work")).items() if ".nii" in path.suffixes}

    images = run()
    for label, name in enumerate(("first", "second"), 1):
        tables = Path("results", name, "morph.tsv"), demo / "derivatives" / of(label, "morph.tsv")
        assert tables[0].read_text() == tables[1].read_text()
    assert run() == images != {}


def test_a_replaced_input_is_measured_anew_even_with_its_size_and_time(glioma, tmp_path):
    def lesion_of(data):
        nifti(glioma[0], data).to_filename(path := tmp_path / "flair.nii")
        os.utime(path, (0, 0))
        workflow = init_glioma_wf()
        workflow.inputs.inputnode.flair = path
        workflow.base_dir = tmp_path
        [mask] = (node.result.outputs.lesion_mask for node in workflow.run().nodes if node.name == "native")
        return mask, np.nonzero(nib.load(mask).get_fdata())[0].mean()

    first, again, mirrored = map(lesion_of, (glioma[0].data, glioma[0].data, glioma[0].data[::-1]))
    assert first == again
    assert mirrored[1] == pytest.approx(len(glioma[0].data) - 1 - first[1], abs=1)


@pytest.mark.parametrize("name", interfaces.__all__)
def test_every_trait_is_typed_and_described(name):
    step = getattr(interfaces, name)()
    for spec in (step.inputs, step.output_spec()):
        for own in spec.copyable_trait_names():
            assert spec.trait(own).desc
            assert type(spec.trait(own).trait_type).__name__ != "Any"
    assert step.node("step").mem_gb >= 1
    assert f"`{name}`" in PAGE


def test_working_files_keep_every_digit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    affine = nib.affines.from_matvec(np.linalg.qr(rng.normal(size=(3, 3)))[0], rng.normal(size=3))
    mask = Volume(rng.random((9, 10, 11)) > 0.5, affine)
    probabilities = rng.random((mask.data.sum(), len(labels.STRUCTURES)), np.float32)
    probabilities *= rng.random(probabilities.shape) < np.linspace(0, 1, len(labels.STRUCTURES)) ** 4
    again = files.read_mask(files.write(mask, "mask"))
    assert np.array_equal(again.data, mask.data)
    assert np.array_equal(again.affine, affine)
    paths = files.write_probabilities(sparse.csr_array(probabilities), mask)
    assert np.array_equal(files.read_probabilities(paths, again).toarray(), probabilities)


@pytest.mark.parametrize(("platform", "reported"), [("linux", 2**21), ("darwin", 2**31)])
def test_peak_memory_is_in_gigabytes_on_each_system(monkeypatch, platform, reported):
    monkeypatch.setattr(execution.resource, "getrusage", lambda _: type("Usage", (), {"ru_maxrss": reported}))
    monkeypatch.setattr(sys, "platform", platform)
    assert execution.peak_memory_gb() == 2
