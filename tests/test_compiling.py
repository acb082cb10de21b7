"""What a run need not do again: compile loops, or import what its stages do not use."""

import os
import subprocess
import sys
import textwrap

from helpers import nifti

from bids_app import __version__
from bids_app.image import jit


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_compile_leaves_no_loop_for_a_scan_to_compile(head, tmp_path):
    nifti(head).to_filename(tmp_path / "head.nii")
    code = """
        import sys, bids_app, bids_app.cli, numba.core.event
        assert bids_app.cli.main(["--compile"]) == 0
        with numba.core.event.install_recorder("numba:run_pass") as recorder:
            assert bids_app.measure_t1w(sys.argv[1], surfaces=True).surfaces
        print(*{event.data["qualname"] for _, event in recorder.buffer})
    """
    assert python(code, tmp_path / "head.nii") == []


def test_a_read_only_installation_lends_its_loops(tmp_path, monkeypatch):
    (installed := tmp_path / "installed").mkdir()
    (installed / "loop.nbi").write_text("compiled")
    (blocked := tmp_path / "a file").touch()
    probe = jit.tempfile.TemporaryFile
    monkeypatch.setattr(jit, "INSTALLED", installed)
    monkeypatch.setattr(jit.tempfile, "TemporaryFile", lambda dir: probe(dir=blocked if dir == installed else dir))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    folders = []
    for name, folder in (("XDG_CACHE_HOME", blocked), ("XDG_CACHE_HOME", "home"), ("NUMBA_CACHE_DIR", "chosen")):
        monkeypatch.setenv(name, str(tmp_path / folder))
        folders.append(jit.cache_folder.__wrapped__())
    assert [(own / "loop.nbi").read_text() for own in folders] == ["compiled"] * 3
    assert not folders[0].is_relative_to(tmp_path)
    assert folders[1:] == [tmp_path / own / f"bids_app-{__version__}" for own in ("home", "chosen")]


def test_a_loop_is_compiled_again_when_one_that_it_calls_changes(tmp_path):
    loop = "from bids_app.image.jit import jit\n{}\n@jit\ndef {}():\n    return {}\n"
    (tmp_path / "outer.py").write_text(loop.format("from inner import inner", "outer", "inner()"))
    for value in ("1", "22"):
        (tmp_path / "inner.py").write_text(loop.format("", "inner", value))
        folders = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path)}
        assert python("import outer; print(outer.outer())", **folders) == [value]


def test_stages_without_a_network_import_neither_torch_nor_ants():
    code = """
        import sys, bids_app.runner.worker
        from bids_app.runner.stages import STAGES
        for stage in STAGES:
            if stage.suffix == "T1w" and not stage.models:
                stage.preload()
        print(*{"torch", "ants", "numba"} & sys.modules.keys())
    """
    assert python(code) == ["numba"]
