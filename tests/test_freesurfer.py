from pathlib import Path

import pytest
from helpers import DATA, needs_data

from bids_app.errors import UnusableScanError
from bids_app.io.freesurfer import find_subject_dir, read_stats
from bids_app.io.scan import Scan

OLD_ASEG = """\
# Measure IntraCranialVol, ICV, Intracranial Volume, 1500000.5, mm^3
# Measure lhCorticalWhiteMatter, lhCorticalWhiteMatterVol, Left hemisphere cortical white matter volume, 250000, mm^3
# ColHeaders  Index SegId NVoxels Volume_mm3 StructName
  1  10  7100  7000.5  Left-Thalamus-Proper
"""


def test_old_names_are_read_as_new_ones_and_a_cut_file_is_refused(tmp_path):
    (tmp_path / "stats").mkdir()
    (tmp_path / "stats" / "aseg.stats").write_text(OLD_ASEG)
    assert read_stats(tmp_path) == {
        ("Left-Thalamus", "volume"): 7000.5,
        ("ICV", "volume"): 1500000.5,
        ("Left-Cerebral-White-Matter", "volume"): 250000,
    }
    (tmp_path / "stats" / "aseg.stats").write_text(OLD_ASEG[:-30])
    with pytest.raises(UnusableScanError, match=r"aseg\.stats"):
        read_stats(tmp_path)


@needs_data
@pytest.mark.parametrize(("subject", "mean_thickness"), [("sub-colin", 2.47965), ("sub-bert", 2.60273)])
def test_real_stats_of_versions_5_and_7(subject, mean_thickness):
    stats = read_stats(DATA / "t1w" / "derivatives" / "freesurfer" / subject)
    assert stats["Left-Cerebral-Cortex", "thickness"] == pytest.approx(mean_thickness, abs=0.03)
    assert 5000 < stats["Left-Thalamus", "volume"] < 12000


def test_a_session_is_never_compared_with_another_sessions_result(tmp_path):
    for folder in ("bids/sub-1/ses-a", "bids/sub-1/ses-b", "fs/sub-1", "fs/sub-1_ses-a.long.sub-1"):
        (tmp_path / folder).mkdir(parents=True)
    first, second = (Scan(tmp_path / "bids", Path(f"sub-1/ses-{s}/anat/sub-1_ses-{s}_T1w.nii")) for s in "ab")
    assert find_subject_dir(tmp_path / "fs", first).name == "sub-1_ses-a.long.sub-1"
    assert find_subject_dir(tmp_path / "fs", second) is None
