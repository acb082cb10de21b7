import pandas as pd
import pytest

from bids_app.errors import InvalidDatasetError
from bids_app.io.participants import read_participants
from bids_app.io.sheets import to_levels, to_numbers
from bids_app.io.tables import write_table

CLEAN = "participant_id\tgroup\tage\nsub-007\tAD\t71.5\nsub-7\tCN\tn/a\n"
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("participant_id", "Participant_ID").replace("age", "AGE").replace("sub-", "SUB-"),
    "spaces": CLEAN.replace("\t", " \t\xa0"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\t\t\n\n"),
    "empty columns": CLEAN.replace("\n", "\t\t\n"),
    "empty cell": CLEAN.replace("n/a", ""),
    "decimal commas": CLEAN.replace(".", ","),
    "semicolons": CLEAN.replace("\t", ";").replace(".", ","),
    "commas and quotes": CLEAN.replace("\t", ",").replace("71.5", '"71,5"'),
    "bare ids": CLEAN.replace("sub-", ""),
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
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("My study\n" + CLEAN, "first row"),
        ("", "first row"),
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


@pytest.mark.parametrize("cell", ["89+", "1,234", "1.234,5", "70 years", "-999"])
def test_a_doubtful_number_is_refused_by_name(cell):
    with pytest.raises(InvalidDatasetError, match=r"age.*sub-2"):
        to_numbers(pd.Series({"sub-0": "64", "sub-1": "70", "sub-2": cell}, name="age"))


def test_levels_ignore_letter_case():
    assert to_levels(pd.Series(["AD", "ad", "AD", "CN"])).tolist() == ["AD", "AD", "AD", "CN"]
    assert to_levels(pd.Series(["1", "1.0", "01", "1.5"])).tolist() == ["1", "1", "01", "1.5"]


def test_a_session_overrides_its_person(tmp_path):
    (tmp_path / "sub-007").mkdir()
    (tmp_path / "sub-007" / "sub-007_sessions.tsv").write_text("session_id\tage\nses-2\t73\nses-3\tn/a\n")
    people = read(tmp_path, CLEAN)
    assert [people.describe("sub-007", session)["age"] for session in ("ses-1", "ses-2")] == ["71.5", "73"]
    assert people.describe("sub-007", "ses-3") == {"group": "AD"}


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    write_table(pd.DataFrame({"=name": ["=1+1", "@x", "-2+3", "-2.5", None], "value": -1.0}), tmp_path / "table.tsv")
    lines = (tmp_path / "table.tsv").read_text().splitlines()
    assert lines == ["'=name\tvalue", "'=1+1\t-1", "'@x\t-1", "'-2+3\t-1", "-2.5\t-1", "n/a\t-1"]
