"""From an analysis as the user gave it to its terms, its variables and its scans."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd

from bids_app.errors import NothingMatchedError, UsageError
from bids_app.group.roster import named_scan
from bids_app.group.study import Study
from bids_app.group.subset import select
from bids_app.group.variables import Variables
from bids_app.io.cells import choose_level, is_age
from bids_app.io.filters import read_filter
from bids_app.settings import AnalysisSettings, Contrast
from bids_app.stats.expressions import readable
from bids_app.stats.model import YEARS, Effect
from bids_app.stats.terms import Factor, Term, parse_terms, term_code, term_columns

OUTSIDE, NEITHER = "outside the subset", "in neither group"


@dataclass(frozen=True)
class Design:
    settings: AnalysisSettings
    terms: list[Term]  # with site
    effects: list[Effect]
    variables: pd.DataFrame  # by scan; numbers are floats and categories are text
    site: pd.Series | None
    reference: pd.Series  # whether harmonisation may be fitted on the scan
    excluded: pd.Series  # the reason, or None
    notes: list[str]

    @property
    def groups(self) -> pd.Series | None:
        """The first column whose levels are compared."""
        return next((self.variables[name] for effect in self.effects for name in effect.groups), None)

    @property
    def biology(self) -> pd.DataFrame:
        """What harmonisation must keep."""
        return self.variables.drop(columns=[] if self.site is None else self.site.name)

    def count_exclusions(self) -> pd.DataFrame:
        """Scans by site, group and outcome."""
        columns = {"site": self.site, "group": self.groups, "outcome": self.excluded.fillna("included")}
        known = pd.DataFrame({name: column for name, column in columns.items() if column is not None})
        return known.groupby(list(known.columns), dropna=False).size().rename("n_scans").reset_index()


def build_design(study: Study, settings: AnalysisSettings) -> Design:
    columns = Variables(study)
    site = columns.site(settings.site_column)
    tested = [_tested_term(contrast, columns) for contrast in settings.contrasts]
    terms = _terms(settings, tested, columns, site)
    factors = [factor for term in (*terms, *tested) for factor in term]
    categories = {name for name in term_columns(terms) if not columns.is_numeric(name)}
    categories |= {factor.columns[0] for factor in factors if factor.categorical}
    pairs = [_pair(own, term, categories, columns) for own, term in zip(settings.contrasts, tested, strict=True)]
    categories = categories.union(*pairs)
    if both := categories.intersection(name for factor in factors if factor.computed for name in factor.columns):
        raise UsageError(f"the formula computes with {', '.join(sorted(both))}, which is read as categories")
    read = {name: (columns.levels if name in categories else columns.numbers)(name) for name in term_columns(terms)}
    variables = pd.DataFrame(read, study.scans.index)
    notes = _age_at_first_visit(variables, study.people)

    unfit = _unfit(variables, tested, [{}] * len(pairs) if settings.formula else pairs)
    excluded = study.excluded.fillna(_left_out(study, settings, columns).fillna(unfit))
    effects = [_effect(term, pair, variables, excluded) for term, pair in zip(tested, pairs, strict=True)]
    reference = study.included
    if settings.harmonise_on:
        chosen = columns.levels(columns.name(settings.harmonise_on[0]))
        reference = reference & (chosen == choose_level(settings.harmonise_on[1], chosen))
    notes += columns.notes.values()
    terms = list({frozenset(term): term for term in terms}.values())  # only now, or a repeat would hide a C()
    return Design(settings, terms, list(dict.fromkeys(effects)), variables, site, reference, excluded, notes)


def _tested_term(contrast: Contrast, columns: Variables) -> Term:
    if contrast.term.strip().casefold() in columns.table.columns.str.casefold():
        return (Factor.of(columns.name(contrast.term)),)
    terms = parse_terms(contrast.term, columns.name)
    if len(terms) != 1 or (len(terms[0]) > 1 and any(factor.computed for factor in terms[0])):
        raise UsageError(f"--contrast {contrast.term} must be one term: a column, I(age**2), or columns joined by :")
    return terms[0]


def _terms(settings: AnalysisSettings, tested: list[Term], columns: Variables, site: pd.Series | None) -> list[Term]:
    """Without a formula, the model has what is tested, with its parts."""
    parts = [part for term in tested for size in range(len(term)) for part in combinations(term, size + 1)]
    terms = parts if settings.formula is None else parse_terms(settings.formula, columns.name)
    terms += [(Factor.of(columns.name(name)),) for name in settings.covariates]
    terms += [] if site is None else [(Factor.of(str(site.name), categorical=True),)]
    for term in tested:
        named = (
            term in terms
            if term[0].computed
            else any({*term_columns([term])} <= {*term_columns([own])} for own in terms)
        )
        if not named:
            raise UsageError(f"--contrast {readable(term_code(term))} is not in the formula. Add it there")
    return terms


def _pair(contrast: Contrast, term: Term, categories: set[str], columns: Variables) -> dict[str, tuple[str, ...]]:
    """The levels A and B, by the first of the term's columns that has them. Categories come before numbers."""
    errors: list[UsageError] = []
    for name in sorted(term_columns([term]), key=lambda name: name not in categories) if contrast.levels else ():
        try:
            levels = tuple(choose_level(level, columns.levels(name)) for level in contrast.levels)
        except UsageError as error:
            errors.append(error)
        else:
            if len(set(levels)) < 2:
                raise UsageError("--contrast needs two different levels")
            return {name: levels}
    if errors:
        raise errors[0]
    return {}


def _effect(term: Term, pair: dict[str, tuple[str, ...]], variables: pd.DataFrame, excluded: pd.Series) -> Effect:
    levels = []
    for name in (factor.columns[0] for factor in term):
        used = variables.loc[excluded.isna(), name]
        if used.nunique() < 2 or not {*pair.get(name, ())} <= {*used}:
            raise UsageError(
                f"{name} does not {'have both ' + ' and '.join(pair[name]) if name in pair else 'vary'} among the "
                f"{len(used)} scans that can be used. Left out: {excluded.value_counts().to_dict()}"
            )
        levels.append(pair.get(name, () if used.dtype == float else tuple(sorted(used.unique()))))
    return Effect(term, tuple(levels))


def _age_at_first_visit(variables: pd.DataFrame, people: pd.Series) -> list[str]:
    """Beside years, an age that rises with them would take their effect. Changes `variables`, and says so."""
    numbers = variables.select_dtypes("number")
    varying = numbers.columns[numbers.groupby(people).nunique().max() > 1]
    ages = [name for name in varying if is_age(name)] if YEARS in varying else []
    for name in ages:
        variables[name] = (numbers[name] - numbers[YEARS]).groupby(people).transform("first")
    return [f"The model has years, so {name} is each person's at their first visit." for name in ages]


def _unfit(variables: pd.DataFrame, tested: list[Term], pairs: list[dict[str, tuple[str, ...]]]) -> pd.Series:
    """Why the model cannot use a scan: it lacks a variable, or is at another level of a column tested only in pairs."""
    reasons = pd.Series(None, variables.index, object)
    for name in {name for pair in pairs for name in pair}:
        if all(name in pair for pair, term in zip(pairs, tested, strict=True) if name in term_columns([term])):
            reasons[~variables[name].isin([level for pair in pairs for level in pair.get(name, ())])] = NEITHER
    for name in (*reversed(variables.columns), *term_columns(tested)) if tested else ():
        reasons[variables[name].isna()] = f"no {name}"
    return reasons


def _left_out(study: Study, settings: AnalysisSettings, columns: Variables) -> pd.Series:
    """Why a scan is not in this analysis's part of the study."""
    scans = [
        named_scan(Path(), study.prefixes[name], "FLAIR" if own else "T1w") for name, own in study.flair_only.items()
    ]
    measured = study.scans[study.scans["state"] != "missing"]
    for labels, column in ((settings.subjects, "participant_id"), (settings.sessions, "session_id")):
        if labels and not measured[column].isin(labels).any():
            raise NothingMatchedError(f"no participant-level output matches {', '.join(labels)}")
    passes, reasons = read_filter(settings.filter_file), pd.Series(None, study.scans.index, object)
    if settings.where is not None:
        holds = select(settings.where, columns)
        reasons[holds.isna()] = "no value for --where"
        reasons[~holds.fillna(True)] = OUTSIDE
    reasons[[not (settings.covers(scan.subject, scan.session) and passes(scan)) for scan in scans]] = OUTSIDE
    return reasons
