"""The works that a methods text may cite."""

import csv
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path

OTHERS = ", et al."
ACCENTS = {"é": r"{\'e}", "ú": r"{\'u}", "š": r"{\v{s}}", "Š": r"{\v{S}}", "Ž": r"{\v{Z}}"}


@dataclass(frozen=True)
class Reference:
    authors: str  # as in "Box GEP, Cox DR"
    year: str
    title: str
    journal: str
    volume: str
    number: str
    pages: str
    doi: str

    @property
    def names(self) -> list[list[str]]:
        """Each author's surname and initials."""
        return [author.rsplit(" ", 1) for author in self.authors.removesuffix(OTHERS).split(", ")]

    @property
    def citation(self) -> str:
        surnames = [surname for surname, _ in self.names]
        return f"{surnames[0]} et al. {self.year}" if len(surnames) > 2 else f"{' and '.join(surnames)} {self.year}"

    def __str__(self) -> str:
        place = f"{self.volume}{f'({self.number})' if self.number else ''}, {self.pages.replace('-', chr(0x2013))}"
        return f"{self.authors} ({self.year}). {self.title}. {self.journal} {place}. doi:{self.doi}"

    @property
    def bibtex(self) -> str:
        key = unicodedata.normalize("NFKD", self.names[0][0]).encode("ascii", "ignore").decode().lower() + self.year
        authors = " and ".join(f"{surname}, {'. '.join(initials)}." for surname, initials in self.names)
        authors += " and others" * self.authors.endswith(OTHERS)
        fields = {"author": authors.translate(str.maketrans(ACCENTS)), "title": f"{{{self.title}}}"}
        fields |= {name: getattr(self, name) for name in ("journal", "year", "volume", "number", "doi")}
        fields["pages"] = self.pages.replace("-", "--")
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@article{{{key},\n{lines}}}\n"


def cited_in(text: str) -> list[Reference]:
    return [reference for reference in _references() if reference.citation in text]


@cache
def _references() -> list[Reference]:
    with Path(__file__).with_name("references.tsv").open(encoding="utf-8") as file:
        return [Reference(**row) for row in csv.DictReader(file, delimiter="\t")]
