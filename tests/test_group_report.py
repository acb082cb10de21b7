"""The group's page, in Chromium. `test_ratings.py` has the ratings."""

import os
import re
from pathlib import Path

import pandas as pd
import pybtex.database
import pytest
from browsers import ChromiumTab, number, open_report, rows_of
from helpers import read_tsv
from PIL import Image
from studies import FEW, HIPPOCAMPUS, PROVENANCE, THICKNESS, group, simulate_study, study_of, write_scan, write_wmh

from bids_app.group.layouts import wide_table
from bids_app.io.results import read_results
from bids_app.io.status import Status, status_path, write_status
from bids_app.reports import scan_list, tables
from bids_app.reports.links import link_reports
from bids_app.reports.references import cited_in
from bids_app.reports.subject import write_subject_report
from bids_app.schema.flags import NEEDS_THICKNESS, NO_SURFACES, Flag

HOSTILE = "=</script><img src=x onerror=alert(1)>$\\x{$"
CONTRAST = ("--contrast", "group", "AD", "CN")
CITATION = r"\w+(?: et al\.| and \w+)? (?:19|20)\d\d(?=[;)])"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    bids, output = simulate_study(tmp_path_factory.mktemp("study"), 120, sites=11)
    table = bids / "participants.tsv"
    table.write_text(table.read_text().replace("site2", HOSTILE) + "sub-never\tsite1\tAD\t70\tF\n")
    write_scan(output, "sub-050", {}, state="failed", error=HOSTILE)
    write_scan(output, "sub-051", {}, state="killed", error="its process was killed by signal 9")
    write_scan(output, "sub-060", {THICKNESS: 1.0}, quality={"score": 50.0})
    for subject in ("sub-002", "sub-010"):
        write_subject_report(output, subject)
    assert group((bids, output), *CONTRAST, "--covariates", "age", "--norms", "group", "CN") == 0
    return bids, output


@pytest.fixture
def tab(study, page):
    return ChromiumTab(page).open(study[1] / "group.html")


def listed(page):
    return page.locator("#scans .name").all_text_contents()


def test_the_findings_come_first_and_fit_the_screen(study, page):
    page.goto((study[1] / "group.html").as_uri())
    assert "linear model on group + age + site" in page.inner_text(".result .model")
    table = page.locator("[data-table=contrast]")
    for part in (page.locator(".maps img").first, table.locator("tbody tr").first):
        assert part.bounding_box()["y"] + part.bounding_box()["height"] < 720
    assert table.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    headings = ["Region", "Measure", "AD", "CN", *["Estimate", "95% interval"] * 2, "Corrected p", "People"]
    assert table.locator("th button").all_inner_texts() == headings

    table.locator("input").fill("left hippocampal volume")
    [[region, measure, ad, cn, estimate, interval, d, _, p, _]] = rows_of(table)
    row = read_tsv(study[1] / "group/contrast.tsv").set_index(["region", "measure"]).loc[HIPPOCAMPUS]
    assert (region, measure) == ("Left hippocampus", "Volume (mm³)")
    shown = list(map(number, (ad, cn, estimate, *interval.split(" to "))))
    assert shown == pytest.approx(list(row[["mean_a", "mean_b", "estimate", "ci_low", "ci_high"]]), abs=0.5)
    assert (number(d), number(p)) == (pytest.approx(row["cohens_d"], abs=0.005), pytest.approx(row["p_fdr"], rel=0.05))


def test_every_kind_of_contrast_has_a_table_that_fits(tmp_path, page):
    folders = simulate_study(tmp_path, 24, visits=2, keys=FEW)
    write_wmh(folders[1], "sub-000_ses-1", 3)
    contrasts = "--contrast", "site", "--contrast", "age", "--contrast", "group:years", "AD", "CN"
    assert group(folders, "--formula", "group * years + age + site", *contrasts) == 0
    page.goto((folders[1] / "group.html").as_uri())
    site, age, years = (" ".join(own.split()) for own in page.locator(".result thead").all_inner_texts())
    assert "site0 site1 site2 F Partial eta squared Corrected p" in site
    assert ("Adjusted change a unit of age" in age, "Partial r" in age) == (True, True)
    assert ("Adjusted difference a year" in years, "AD CN" in years) == (True, True)
    assert page.locator(".result .scroll").evaluate_all(
        "boxes => boxes.every(own => own.scrollWidth <= own.clientWidth)"
    )


def test_the_worst_come_first_and_say_why(tab, page):
    assert listed(page)[:4] == ["sub-never", "sub-050", "sub-051", "sub-060"]
    tab.type("jjj")
    assert re.fullmatch(r"Quality score is 50: \d+\.\d SD below the study's median of 70\.?\d?\.", tab.text("#reason"))


def test_the_filters_are_exact(study, tab, page):
    people = read_tsv(study[0] / "participants.tsv").set_index("participant_id")
    page.select_option("[name=site]", "site1")
    assert set(listed(page)) == set(people.query("site == 'site1'").index)
    page.select_option("[name=group]", "AD")
    page.select_option("[name=state]", "done")
    expected = set(people.query("site == 'site1' and group == 'AD'").index) - {"sub-never"}
    assert set(listed(page)) == expected
    page.click("[data-rating=pass]")
    page.select_option("[name=rating]", "unrated")
    assert len(listed(page)) == len(expected) - 1
    page.click("#sample [data-state=killed]")
    assert listed(page) == ["sub-051"]
    page.select_option("[name=state]", "")
    page.fill("[name=search]", "site1")
    assert set(listed(page)) == set(people.query("site == 'site1'").index)


def test_a_double_click_rates_one_scan_and_space_rates_none(tab, page):
    tab.type("jjj")
    page.dblclick("[data-rating=fail]")
    page.keyboard.press("Enter")
    page.keyboard.press("Space")
    assert page.locator("#scans .fail").count() == 1


def test_pictures_that_do_not_fit_are_linked(tmp_path, monkeypatch):
    (tmp_path / "a b.webp").write_bytes(b"12345")
    monkeypatch.setattr(scan_list, "EMBEDDED_BYTES", 8)
    found = list(scan_list.embedded_pictures([{"pictures": ["a%20b.webp"]}] * 3, tmp_path))
    assert found == [["data:image/webp;base64,MTIzNDU="]] * 2 + [["a%20b.webp"]]


def test_the_subjects_pages_get_their_centiles_and_neighbours(study, page):
    open_report(page, study[1] / "sub-002.html")
    centiles = read_tsv(study[1] / "group/centiles.tsv").set_index(["scan", "region", "measure"])["centile"]
    expected = centiles["sub-002", *HIPPOCAMPUS]
    for place in (".tiles", "[data-table=regions]"):
        cell = page.locator(f"{place} [data-centile='sub-002 Left-Hippocampus volume']")
        assert (cell.is_visible(), number(cell.inner_text().strip("<>"))) == (True, pytest.approx(expected, abs=1))
    page.keyboard.press("n")
    page.wait_for_url("**/sub-010.html")


def test_a_page_gets_centiles_if_it_is_of_the_current_records_whatever_the_files_times(tmp_path):
    output = simulate_study(tmp_path, 2, keys=FEW)[1]
    pages = [output / f"sub-00{place}.html" for place in range(2)]
    for path in pages:
        write_subject_report(output, path.stem)
    os.utime(pages[0], (0, 0))  # as after a copy
    write_scan(output, "sub-001", dict.fromkeys(FEW, 1.0), quality={})
    os.utime(pages[1], (2e9, 2e9))
    rows = [(path.stem, path.stem, *THICKNESS, 12.3) for path in pages]
    link_reports(output, pd.DataFrame(rows, columns=["participant_id", "scan", "region", "measure", "centile"]))
    assert ['thickness":12.3' in path.read_text() for path in pages] == [True, False]


def test_a_scan_without_thickness_is_not_flagged_again_for_its_surfaces(tmp_path):
    write_scan(tmp_path, "sub-a", {}, state="flagged", flags=[Flag("coarse_voxels", "Coarse.")])
    prefix, found = Path("sub-a/anat/sub-a"), []
    follows = {"follows": {"T1w": read_results(tmp_path, prefix).status.identity}}
    for error in (NEEDS_THICKNESS, "the mesh is torn"):
        write_status(Status("", "failed", follows, error=error), status_path(tmp_path, prefix, "surfaces"))
        status = read_results(tmp_path, prefix).status
        found.append(([flag.code for flag in status.flags], status.notes))
    assert found == [(["coarse_voxels"], [NO_SURFACES]), (["coarse_voxels", "step_failed"], [])]


def test_an_infinite_number_stops_no_report():
    assert tables.numbers("F", [float("inf"), 1.234]).cells == ["n/a", "1.23"]


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_a_wide_table_of_many_separate_columns_prints_no_warning(tmp_path):
    study = study_of(simulate_study(tmp_path, 2))
    values = pd.concat([own.copy() for _, own in study.values.items()], axis=1)
    assert list(wide_table(study, values, study.excluded)["scan"]) == ["sub-000", "sub-001"]


def test_the_methods_are_in_plain_words_with_every_reference(study, tab):
    text, folder = tab.text("#methods"), study[1] / "group"
    assert "group + age + site (group: 2 levels, age: numeric, site: 11 levels)" in text
    assert ("processing did not finish: 1" in text, "not processed: 1" in text) == (True, True)
    assert not re.search("killed|missing|STAPLE|Nyúl|FLAIR|meshes|vertex|corrected mask", text)
    entries = pybtex.database.parse_file(folder / "methods.bib").entries
    assert len(entries) == len(set(re.findall(CITATION, text))) == len(tab.text("#references").splitlines())
    assert {"benjamini1995", "fortin2018", "box1964"} < set(entries)
    assert (folder / "methods.txt").read_text().startswith(text)


def test_the_methods_claim_only_what_was_measured(tmp_path):
    folders = simulate_study(tmp_path, 3, sites=1, keys=FEW)
    values = dict.fromkeys(FEW, float("nan")) | {HIPPOCAMPUS: 4000}
    for place, masks in enumerate([{}, {}, {"corrected_sha256": {"brain": "0"}}]):
        write_scan(folders[1], f"sub-00{place}", values, provenance=PROVENANCE | masks)
    assert group(folders) == 0
    text = (folders[1] / "group/methods.txt").read_text()
    assert "a corrected mask replaced its result in 1 of the 3 scans" in text
    assert not re.search("thickness|intracranial|ICV|ComBat|Benjamini|Bland", text)


def test_every_reference_is_complete_and_valid_bibtex():
    path = Path(scan_list.__file__).parent
    cited = " ".join(re.sub(r'"\s+f?"', "", own.read_text()) for own in path.glob("*methods.py"))
    references = cited_in(cited)
    assert {own.citation for own in references} == set(re.findall(CITATION, cited))
    assert len(references) == len((path / "references.tsv").read_text().splitlines()) - 1
    for reference in references:
        [entry] = pybtex.database.parse_string(reference.bibtex.encode("ascii").decode(), "bibtex").entries.values()
        assert {"title", "journal", "year", "volume", "pages", "doi"} <= set(entry.fields)
        assert len(entry.persons["author"]) == len(reference.authors.split(", "))


def test_the_figures_and_labels_suit_a_paper(study):
    folder = study[1] / "group"
    assert sorted(path.name.removeprefix("contrast-group-AD-minus-CN_") for path in folder.glob("figures/*")) == [
        "parcel_area.png",
        "parcel_thickness.png",
        "subcortical.svg",
        "trajectories.svg",
    ]
    assert {round(Image.open(path).info["dpi"][0]) for path in folder.glob("figures/*.png")} == {300}
    labels = read_tsv(folder / "contrast.tsv").drop_duplicates("region").set_index("region")["label"].dropna()
    assert labels[["ctx-lh-bankssts", "Left-Thalamus"]].tolist() == ["lh_bankssts", "Left-Thalamus-Proper"]
    assert "Cortex" not in labels


def test_users_text_stays_text(study, tab):
    assert HOSTILE in tab.run("document.getElementById('scans').textContent")
    assert HOSTILE in tab.text("[data-table=sites]")
    assert HOSTILE in tab.text("[name=site]")
    assert f"'{HOSTILE}" in set(read_tsv(study[1] / "group" / "morph_wide.tsv")["site"])
