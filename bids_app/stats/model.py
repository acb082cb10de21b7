"""A formula applied to a study's visits, and the hypotheses that its contrasts stand for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic import Formula, model_matrix
from formulaic.errors import FormulaicError

from bids_app.errors import UsageError
from bids_app.stats.expressions import encode, readable
from bids_app.stats.linear import Hypothesis, LinearModel
from bids_app.stats.mixed import nearest_zero
from bids_app.stats.terms import Factor, Term, term_code, term_columns

YEARS = "years"
ICV = ("ICV", "volume")
CONTEXT = {"sqrt": np.sqrt}  # formulaic has the other functions


def needs_head_size(key: tuple[str, str]) -> bool:
    return key[1] in ("volume", "area") and key != ICV


@dataclass(frozen=True)
class Effect:
    """What a contrast tests. Each factor has its levels, the reference last, or none if it is a number."""

    term: Term
    levels: tuple[tuple[str, ...], ...]

    @property
    def columns(self) -> list[str]:
        return term_columns([self.term])

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        return {factor.columns[0]: own for factor, own in zip(self.term, self.levels, strict=True) if own}

    def __str__(self) -> str:
        name = readable(term_code(self.term))
        compared = [
            " minus ".join(own) if len(own) == 2 else f"any of {', '.join(own)}" for own in self.groups.values()
        ]
        return f"{name}: {', by '.join(compared)}" if compared else f"slope on {name}"


class Model:
    """`variables` and `visits` have a row a visit. `visits` has `person`, and `years` and `icv`, which may be NaN."""

    def __init__(self, terms: list[Term], effects: list[Effect], variables: pd.DataFrame, visits: pd.DataFrame) -> None:
        self.effects, self.visits = effects, visits
        by_person = variables.groupby(visits["person"])
        self.varying = list(variables.columns[by_person.nunique().max() > 1])
        # A covariate such as age gets one slope within people and another between them (Mundlak 1978).
        tested = term_columns(effect.term for effect in effects)
        numbers = variables.select_dtypes("number")
        self.means = {name: f"mean {name}" for name in self.varying if name in numbers and name not in (*tested, YEARS)}
        variables = variables.assign(**{mean: by_person[name].transform("mean") for name, mean in self.means.items()})
        self.variables = variables.astype(dict.fromkeys(variables.select_dtypes(exclude="number"), "category"))
        self.terms = [*terms, *((Factor.of(mean),) for mean in self.means.values())]
        try:
            with np.errstate(all="ignore"):
                formula, data = " + ".join(["1", *map(term_code, self.terms)]), self.variables.rename(columns=encode)
                self.spec = model_matrix(formula, data, context=CONTEXT, output="numpy", na_action="ignore").model_spec
                self.matrix = self._rows(self.variables)
        except (FormulaicError, ValueError) as error:
            raise UsageError(f"the formula cannot be applied: {readable(str(error))}") from None
        if len(wrong := np.array(self.spec.column_names)[~np.isfinite(self.matrix).all(axis=0)]):
            raise UsageError(f"the formula's {readable(wrong[0])} is not a finite number for every scan")
        self.hypotheses = [self._hypothesis(effect) for effect in effects]

    def usable(self, values: np.ndarray, *, head_size: bool) -> np.ndarray:
        """The visits that have all of these columns. Of visits that are only copies of one scan, the first."""
        rows = np.isfinite(values).all(axis=1) & (self.visits["icv"].notna().to_numpy() | (not head_size))
        _, first, person = np.unique(self.visits["person"].factorize()[0][rows], True, True)
        if (values[rows] == values[rows][first][person]).all():
            return np.isin(np.arange(len(rows)), np.flatnonzero(rows)[first])
        return rows

    def linear(self, rows: np.ndarray, *, head_size: bool) -> LinearModel:
        visits, matrix = self.visits[rows], self.matrix[rows]
        if head_size and "ICV" not in self.variables:
            matrix = np.column_stack([matrix, visits["icv"] - visits["icv"].mean()])
        return LinearModel(matrix, visits["person"].to_numpy(), visits["years"].to_numpy(float))

    def mean_row(self, values: dict[str, object]) -> np.ndarray:
        """The coefficients' weights in the mean of the study, had every visit these values."""
        values = values | {mean: values[name] for name, mean in self.means.items() if name in values}
        return self._rows(self.variables.assign(**values)).mean(axis=0)

    def _rows(self, variables: pd.DataFrame) -> np.ndarray:
        data = variables.astype(self.variables.dtypes).rename(columns=encode)
        return np.asarray(self.spec.get_model_matrix(data, context=CONTEXT), float)

    def _hypothesis(self, effect: Effect) -> Hypothesis:
        """Differences of predictions, averaged over the visits, so that no coding of the terms matters."""
        variables = self.variables
        if YEARS in self.varying and YEARS not in effect.columns:
            variables = variables.assign(**{YEARS: nearest_zero(variables[YEARS])})
        if effect.term[0].computed:
            rows = self._coefficients(variables, effect)
        else:
            rows = self._differences(variables, list(zip(effect.columns, effect.levels, strict=True))).mean(axis=1)
        within = set(effect.columns).intersection(self.varying)
        return Hypothesis(rows, bool(within), YEARS in within)

    def _coefficients(self, variables: pd.DataFrame, effect: Effect) -> np.ndarray:
        """A computed term's own, each with the mean of those that it has in interactions."""
        [term] = Formula(f"0 + {term_code(effect.term)}")
        names, rows = self.spec.column_names, []
        for place in self.spec.term_indices[term]:
            visit = np.abs(self.matrix[:, place]).argmax()  # any at which the column is not 0
            row = self._rows(variables.assign(**variables[effect.columns].iloc[visit])).mean(axis=0)
            rows.append(row * [names[place] in name.split(":") for name in names] / (row[place] or 1))
        return np.array(rows)

    def _differences(self, variables: pd.DataFrame, factors: list[tuple[str, tuple[str, ...]]]) -> np.ndarray:
        """(comparisons, visits, coefficients)"""
        if not factors:
            return self._rows(variables)[None]
        (name, levels), *others = factors

        def at(value: object) -> np.ndarray:
            return self._differences(variables.assign(**{name: value}), others)

        if levels:
            reference = at(levels[-1])
            return np.concatenate([at(level) - reference for level in levels[:-1]])
        own = variables[name]
        low, high = ((own + step * own.std()).clip(own.min(), own.max()) for step in (-1e-4, 1e-4))
        return (at(high) - at(low)) / (high - low).to_numpy()[:, None]
