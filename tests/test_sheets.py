import numpy as np
import pandas as pd
import pytest

from bids_app.errors import InvalidDatasetError
from bids_app.io.cells import choose_level, to_dates, to_levels, to_numbers
from bids_app.io.participants import read_participants
from bids_app.io.ratings import read_ratings
from bids_app.io.tables import write_table

CLEAN = "participant_id\tgroup\tage\nsub-007\tAD\t71.5\nsub-7\tCN\tn/a\n"
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("participant_id", "Participant_ID").replace("age", "AGE").replace("sub-", "SUB-"),
    "header in words": CLEAN.replace("participant_id", "Participant ID"),
    "spaces": CLEAN.replace("\t", " \t\xa0"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\t\t\n\n"),
    "empty columns": CLEAN.replace("\n", "\t\t\n"),
    "empty cell": CLEAN.replace("n/a", ""),
    "decimal commas": CLEAN.replace(".", ","),
    "semicolons": CLEAN.replace("\t", ";").replace(".", ","),
    "commas and quotes": CLEAN.replace("\t", ",").replace("71.5", '"71,5"'),
    "bare ids": CLEAN.replace("sub-", ""),
    "title": "My study, wave 2\t\t\nExported on Monday\n\n" + CLEAN,
    "old line ends": CLEAN.replace("\n", "\r"),
    "repeated row": CLEAN + "sub-007\tAD\t71.5\n",
}


def read(folder, content):
    (folder / "participants.tsv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_participants(folder)


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_spreadsheets_save_it_reads_the_same(tmp_path, form):
    people = read(tmp_path, SAVED[form])
    first = people.describe("sub-007", None)
    assert (first["group"], to_numbers(pd.Series([first["age"]]))[0]) == ("AD", 71.5)
    assert people.describe("sub-7", None) == {"group": "CN"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("participant_id", "subject"), "must name the columns"),
        (b"PK\x03\x04\x81\x8d\xff", "must name the columns"),
        ("", "must name the columns"),
        (CLEAN + "sub-007\tCN\t71.5\n", "line 2 and participants.tsv, line 4"),
        (CLEAN.replace("\t", ",").replace(".", ","), "line 2"),
        (CLEAN.replace("\tAD", ""), "line 2"),
        (CLEAN.replace("age", "Group"), "more than one column is named group"),
        (CLEAN.replace("sub-7", ""), "line 3: the row has no participant_id"),
        (CLEAN.replace("71.5", '"71.5'), "quotation mark"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InvalidDatasetError, match=cause) as error:
        read(tmp_path, content)
    assert "participants.tsv" in str(error.value)


@pytest.mark.parametrize("cell", ["1,234", "1.234,5", "70 years", "-999"])
def test_a_doubtful_number_is_refused_by_name(cell):
    with pytest.raises(InvalidDatasetError, match=r"age.*sub-2"):
        to_numbers(pd.Series({"sub-0": "64", "sub-1": "70", "sub-2": cell}, name="age"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("site", ["Zürich", "Pitié-Salpêtrière", "St Mary\u2019s", "Malmö ±3°", "São Paulo"])
def test_excels_encodings_give_the_same_text(tmp_path, encoding, site):
    people = read(tmp_path, CLEAN.replace("AD", site).replace("\n", "\r\n").encode(encoding))
    assert people.describe("sub-007", None) == {"group": site, "age": "71.5"}


@pytest.mark.parametrize("code", ["999.0", "999,0", "888", "-9", "-1", "777", "9999", "-99", "250"])
@pytest.mark.parametrize("youngest", [18, 55])
def test_a_code_for_a_missing_age_is_refused_with_its_rows(code, youngest):
    ages = pd.Series(np.linspace(youngest, 90, 120).round().astype(int).astype(str), name="age").rename("sub-{}".format)
    ages[["sub-3", "sub-50", "sub-77"]] = code
    with pytest.raises(InvalidDatasetError, match=r"age.*sub-3.*sub-50.*sub-77"):
        to_numbers(ages)


@pytest.mark.parametrize(
    ("name", "usual", "cell", "number"),
    [
        ("mmse", (20, 30), "99", None),
        ("education", (0, 25), "-9", None),
        ("age", (65, 75), "99", 99),
        ("age", (65, 88), "89+", 89),
        ("age", (108, 131), "133", 133),  # months
        ("tau", (200, 1200), "888", 888),
        ("change", (-8, 8), "-9", -9),
    ],
)
def test_a_code_is_told_from_a_real_value(name, usual, cell, number):
    column = pd.Series([*np.linspace(*usual, 60).round(1).astype(str), cell], name=name)
    if number is None:
        with pytest.raises(InvalidDatasetError, match="If that means missing"):
            to_numbers(column)
    else:
        assert to_numbers(column).iloc[-1] == number


@pytest.mark.parametrize(
    "cells",
    [
        ("2020-11-23T09:30:00", "2021-02-04"),
        ("23/11/2020", "04/02/2021"),
        ("11/23/2020 9:30 AM", "2/4/2021 14:00"),
        ("23.11.20", "04.02.21"),
        ("23-Nov-2020", "4 February 2021"),
        ("20201123", "2021/02/04"),
    ],
)
def test_dates_are_read_as_the_whole_column_shows(cells):
    assert to_dates(pd.Series(cells)).dt.strftime("%F").tolist() == ["2020-11-23", "2021-02-04"]


@pytest.mark.parametrize(
    "cells", [("03/11/2020", "04/02/2021"), ("23/11/2020", "02/24/2021"), ("44158", "44231"), ("2020-11-23", "2021")]
)
def test_doubtful_dates_are_refused(cells):
    with pytest.raises(InvalidDatasetError, match="Write every date as"):
        to_dates(pd.Series(cells))


def test_signs_and_a_site_named_na_are_levels_and_otherwise_missing(tmp_path):
    people = read(tmp_path, "participant_id\tamyloid\tsite\tdx\tage\n1\t+\tEU\tAD\t70\n2\t-\tNA\tNA\t-\n")
    assert people.describe("sub-2", None) == {"amyloid": "-", "site": "NA"}
    (tmp_path / "participants.json").write_text('{"dx": {"Levels": {"AD": "", "NA": "normal ageing"}}}')
    assert read_participants(tmp_path).describe("sub-2", None)["dx"] == "NA"


def test_sex_has_bids_levels_in_any_spelling(tmp_path):
    people = read(tmp_path, "participant_id\tsex\n1\tM\n2\tmale\n3\tF\n4\tFemale\n")
    sexes = pd.Series([row.cells["sex"] for row in people.rows.values()], name="sex")
    assert (sexes.tolist(), choose_level("female", sexes)) == (["M", "M", "F", "F"], "F")


def test_ratings_find_their_scans_however_they_are_named(tmp_path):
    rows = "01\tfail\nSUB-02_T1w.nii.gz\tFail\n03\tfail\n03_ses-2\tpass\n"
    (path := tmp_path / "ratings.tsv").write_text("scan\trating\n" + rows)
    expected = {"sub-01": "fail", "sub-02": "fail", "sub-03_ses-1": "fail", "sub-03_ses-2": "pass"}
    assert read_ratings(path, [*expected, "sub-01_run-2", "sub-030"]) == expected


def test_levels_ignore_letter_case():
    assert to_levels(pd.Series(["AD", "ad.", "AD", "CN"])).tolist() == ["AD", "AD", "AD", "CN"]
    assert to_levels(pd.Series(["1", "1.0", "01", "1.5"])).tolist() == ["1", "1", "01", "1.5"]


def test_a_session_overrides_its_person(tmp_path):
    (tmp_path / "sub-007").mkdir()
    (tmp_path / "sub-007" / "sub-007_sessions.tsv").write_text("session_id\tage\nses-2\t73\nses-3\tn/a\n")
    people = read(tmp_path, CLEAN)
    assert [people.describe("sub-007", session)["age"] for session in ("ses-1", "ses-2")] == ["71.5", "73"]
    assert people.describe("sub-007", "ses-3") == {"group": "AD"}


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    write_table(
        pd.DataFrame({"=name": ["=1+1", "@x", "-2+3", "-2.5", "+", None], "value": -1.0}), tmp_path / "table.tsv"
    )
    lines = (tmp_path / "table.tsv").read_text().splitlines()
    assert lines == ["'=name\tvalue", "'=1+1\t-1", "'@x\t-1", "'-2+3\t-1", "-2.5\t-1", "+\t-1", "n/a\t-1"]
