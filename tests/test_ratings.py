"""Ratings are never lost or misplaced: in Chromium and Firefox, from the disk, and in the files that they save."""

import json
import os
import shutil
import time

import pytest
from browsers import ChromiumTab, eventually, firefox
from helpers import read_tsv
from studies import FEW, group, simulate_study, write_scan, write_wmh

from bids_app.errors import InvalidDatasetError
from bids_app.io.ratings import find_ratings, read_rating_sheets
from bids_app.reports.subject import write_subject_report

HEADER = "scan\trating\tnote\n"


@pytest.fixture(scope="module")
def firefox_tab(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on the PATH")
    with firefox(program, tmp_path_factory.mktemp("firefox")) as new_tab:
        yield new_tab


@pytest.fixture(params=["Chromium", "Firefox"])
def tab(request):
    if request.param == "Firefox":
        return request.getfixturevalue("firefox_tab")()
    return ChromiumTab(request.getfixturevalue("page"))


class Study:
    """Six scans, listed by name, and no site, so that no chart is drawn."""

    def __init__(self, root):
        self.folders = simulate_study(root, 6, keys=FEW)
        (self.folders[0] / "participants.tsv").unlink()
        for place in range(6):
            write_scan(self.folders[1], f"sub-00{place}", dict.fromkeys(FEW, 2.5), quality={})
        self.report, self.file = self.folders[1] / "group.html", self.folders[1] / "group/ratings.tsv"

    def run(self, ratings=None):
        if ratings is not None:
            self.file.parent.mkdir(exist_ok=True)
            self.file.write_text(ratings, "utf-8")
            os.utime(self.file, (later := time.time() + 0.002, later))  # a disk's clock is coarser than a browser's
        assert group(self.folders) == 0
        return self.report

    def excluded(self):
        return list(read_tsv(self.folders[1] / "group/morph_wide.tsv").dropna(subset="excluded")["scan"])


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def shown(tab):
    """Each row's rating, with what is pending."""
    rows = "[...document.querySelectorAll('#scans > div')]"
    return tab.run(f"{rows}.map(({{children}}) => `${{children[1].textContent}} ${{children[3].textContent}}`.trim())")


def test_ratings_go_from_unsaved_to_saved_to_the_statistics(tab, study):
    tab.open(study.run())
    tab.type("1n")
    tab.type('=3 ghosts, "é"\n')
    tab.click("[data-rating=fail]")
    tab.type("2u")
    assert (tab.text("#name"), tab.text("#left"), tab.text("#unsaved")) == (
        "sub-002",
        "4 of 6 left to rate",
        "2 unsaved",
    )
    assert shown(tab)[:3] == ["pass unsaved", "fail unsaved", ""]
    saved = tab.saved()
    assert saved == HEADER + 'sub-000\tpass\t\nsub-001\tfail\t"\'=3 ghosts, ""é"""\n'
    assert (tab.text("#unsaved"), tab.text("#unused")) == ("", "2 not yet in the statistics")
    tab.type("2")
    study.run(saved)
    tab.reload()
    tab.ready().type("kk")
    assert (shown(tab)[:3], study.excluded()) == (["pass", "fail", "doubt unsaved"], ["sub-001"])
    assert tab.run("document.getElementById('note').value") == '=3 ghosts, "é"'
    assert "failed visual inspection: 1" in tab.text("#methods")


def test_two_tabs_keep_each_others_ratings(tab, study):
    other = tab.open(study.run()).another().open(study.report)
    tab.type("1")
    other.type("jj3")
    tab.type("2")
    eventually(lambda: shown(tab) == shown(other) == ["pass unsaved", "doubt unsaved", "fail unsaved", "", "", ""])
    assert other.saved() == HEADER + "sub-000\tpass\t\nsub-001\tdoubt\t\nsub-002\tfail\t\n"
    study.run(HEADER + "sub-005\tfail\t\n")
    other.reload()
    eventually(lambda: tab.text("#stale"))  # its save would lack that row
    tab.type("jj1")
    assert shown(other.ready())[3:] == ["", "", "fail"]


def test_back_returns_to_the_same_scan_and_no_stray_key_rates(tab, study):
    write_subject_report(study.folders[1], "sub-002")
    tab.open(study.run()).choose("rating", "unrated")
    tab.hold("1")
    tab.type("j")
    tab.go((study.folders[1] / "sub-002.html").as_uri())
    tab.back()
    assert (tab.ready().text("#name"), tab.run("document.querySelector('[name=rating]').value")) == (
        "sub-002",
        "unrated",
    )
    tab.type("3")
    tab.run("document.getElementById('methods').scrollIntoView()")
    tab.type("2j2")
    tab.run("document.getElementById('checker').scrollIntoView()")
    tab.click("[name=search]")
    tab.type("2\n")
    assert tab.saved() == HEADER + "sub-000\tpass\t\nsub-002\tfail\t\n"


def test_a_corrected_file_wins_and_the_browsers_rating_can_be_had_back(tab, study):
    tab.open(study.run()).type("33")
    tab.saved()
    tab.type("1")
    study.run(HEADER + "sub-001\tpass\t\nsub-002\tdoubt\t\n")  # without the first, and with others for the rest
    tab.reload()
    assert [own.removesuffix("overruled by the file") for own in shown(tab.ready())[:3]] == ["", "pass ", "doubt "]
    assert tab.saved() == study.file.read_text()
    tab.click("#restore")
    assert shown(tab)[:3] == ["fail unsaved", "fail unsaved", "pass unsaved"]


def test_a_colleagues_earlier_rating_and_later_note_are_not_overridden(page, study):
    tab = ChromiumTab(page).open(study.run())
    tab.type("11")
    study.file.write_text(HEADER + "sub-000\tfail\t\nsub-001\t\tghost\n")
    os.utime(study.file, (1e9, 1e9))
    study.run()
    tab.reload()
    assert shown(tab.ready())[:2] == ["fail overruled by the file", "pass unsaved"]
    assert tab.saved() == HEADER + "sub-000\tfail\t\nsub-001\tpass\tghost\n"


def test_a_filed_note_can_be_added_to(page, study):
    tab = ChromiumTab(page).open(study.run(HEADER + "sub-000\tfail\tghost\n"))
    tab.type("n")
    page.keyboard.press("End")
    tab.type(" and motion\n")
    assert tab.saved() == HEADER + "sub-000\tfail\tghost and motion\n"


def test_a_saved_analysis_keeps_every_rating_of_its_file(tmp_path, caplog):
    folders, mine = simulate_study(tmp_path, 8, sites=1, keys=FEW), tmp_path / "mine.tsv"
    for place in range(8):
        write_wmh(folders[1], f"sub-00{place}", 1 + place)
    mine.write_text(HEADER + "sub-000_FLAIR\tfail\t\nsub-001\tfail\t\nsub-002\tpass\t\n")
    assert group(folders, "--contrast", "age", "--ratings", mine) == 0
    before = {path: path.read_bytes() for path in folders[1].glob("group/*.t??")}
    shutil.copy(mine, tmp_path / "mine (1).tsv")
    assert group(folders) == 0
    assert [path.name for path in before if path.read_bytes() != before[path]] == []
    assert caplog.text.count("mine (1).tsv is not read") == 1


def test_a_change_after_saving_outlives_that_files_arrival(tab, study):
    tab.open(study.run()).type("13")
    saved = tab.saved()
    tab.type("kk30")
    assert shown(tab)[:2] == ["fail unsaved", "unsaved"]
    study.run(saved)
    tab.reload()
    assert shown(tab.ready())[:2] == ["fail unsaved", "unsaved"]
    study.run(tab.saved())
    assert study.excluded() == ["sub-000"]


def test_your_own_columns_and_rows_are_kept(tab, study):
    for session in "12":
        write_scan(study.folders[1], f"sub-two_ses-{session}", dict.fromkeys(FEW, 2.5), quality={})
    own = (
        "Checked by;Scan;Rating;Score\nNA;000_T1w.nii.gz;PASS;-\nÅsa;sub-two;fail;2,5\nBo;sub-gone;doubt;\nBo;001;;7\n"
    )
    tab.open(study.run(own)).type("3jjjjj0")
    assert study.run(saved := tab.saved()) and study.excluded() == ["sub-000", "sub-two_ses-2"]
    rows = [
        "Checked by;Scan;Rating;Score;note",
        "NA;000_T1w.nii.gz;fail;-;",
        *(f"{row};" for row in own.split("\n")[2:-1]),
    ]
    assert saved.replace("\t", ";").splitlines() == [*rows, ";sub-two_ses-1;unrated;;"]


def test_what_0_3_0_kept_in_the_browser_and_saved_opens_whole(tab, study):
    tab.open(study.run('scan\trating\n"sub-001"\tdoubt\n"sub-002"\tfail\n'))
    kept = {"sub-000": {"rating": "fail", "replaced": None}, "sub-001": {"rating": None, "replaced": "doubt"}}
    tab.run(f"localStorage.setItem(`bids_app ratings ${{location.pathname}}`, {json.dumps(json.dumps(kept))})")
    tab.reload()
    assert shown(tab.ready())[:3] == ["fail unsaved", "unsaved", "fail"]


def test_a_scan_without_measurements_gets_no_rating_and_a_flair_gets_its_own(page, study):
    write_scan(study.folders[1], "sub-005", {}, state="killed", error="killed")
    write_wmh(study.folders[1], "sub-000", 4)
    tab = ChromiumTab(page).open(study.run())
    tab.type("3")
    assert (tab.text("#name"), tab.text("#unsaved"), "no measurements" in tab.text("#last")) == ("sub-005", "", True)
    tab.choose("kind", "FLAIR")
    tab.type("3")
    study.run(tab.saved())
    assert list(read_tsv(study.folders[1] / "group/wmh.tsv")["rating"]) == ["fail"]
    assert "WMH_log_volume" not in read_tsv(study.folders[1] / "group/morph_wide.tsv")


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(page, study):
    page.add_init_script("Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') }")
    tab = ChromiumTab(page).open(study.run())
    tab.type("13")
    assert (bool(tab.text("#no-storage")), tab.saved()) == (True, HEADER + "sub-000\tpass\t\nsub-001\tfail\t\n")


@pytest.mark.parametrize("name", ["ratings (1).tsv", "ratings(2).tsv", "ratings-1.tsv"])
def test_a_browsers_numbered_copy_is_read(study, name, caplog):
    study.run(HEADER + "sub-000\tfail\t\n")
    study.file.with_name(name).write_text(HEADER + "sub-000\tfail\t\nsub-001\tfail\t\n")
    study.file.with_name("old ratings.csv").write_text("scan,rating\nsub-002,fail\n")
    study.run()
    assert study.excluded() == ["sub-000", "sub-001"]
    assert (name in caplog.text, "old ratings.csv is not read" in caplog.text) == (True, True)


def test_copies_that_contradict_each_other_are_refused(tmp_path):
    for name, rating in {"ratings.tsv": "fail", "ratings (1).tsv": "unrated"}.items():
        (tmp_path / name).write_text(f"scan\trating\nsub-a\t{rating}\n")
    with pytest.raises(InvalidDatasetError, match=r"sub-a already has another rating in ratings"):
        read_rating_sheets(find_ratings(tmp_path, None)[0], ["sub-a"])
    paths, [warning] = find_ratings(tmp_path / "elsewhere", tmp_path / "ratings.tsv")
    assert (paths, "ratings (1).tsv is not read" in warning) == ([tmp_path / "ratings.tsv"], True)
