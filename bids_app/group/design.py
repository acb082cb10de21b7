"""From the columns that the user named to the variables of the models."""

from dataclasses import dataclass

import pandas as pd

from bids_app.errors import UsageError
from bids_app.group.collect import Study
from bids_app.io.sheets import choose, looks_numeric, to_levels, to_numbers
from bids_app.settings import Contrast, GroupSettings
from bids_app.stats.linear import design_matrix, is_estimable


@dataclass(frozen=True)
class Design:
    """Indexed by scan. Numbers are floats and categories are text."""

    people: pd.Series
    site: pd.Series | None
    covariates: pd.DataFrame
    contrast: Contrast | None
    variable: pd.Series | None  # the contrast's column
    reference: pd.Series  # whether harmonisation may be fitted on the scan

    @property
    def groups(self) -> pd.Series | None:
        return self.variable if self.contrast and self.contrast.levels else None

    @property
    def effect(self) -> pd.Series:
        """1 for level A and 0 for level B, or the numeric column."""
        assert self.contrast and self.variable is not None
        return (self.variable.map(self.contrast.codes) if self.contrast.levels else self.variable).astype(float)

    @property
    def nuisance(self) -> pd.DataFrame:
        """The covariates, with site unless site is what is tested."""
        tested = self.site is None or (self.contrast and self.contrast.column == self.site.name)
        return self.covariates if tested else pd.concat([self.covariates, self.site], axis=1)

    @property
    def biology(self) -> pd.DataFrame:
        """What harmonisation must keep."""
        kept = self.covariates if self.variable is None else pd.concat([self.covariates, self.variable], axis=1)
        return kept.drop(columns=[self.site.name] if self.site is not None else [], errors="ignore")

    def adjusted_for(self) -> list[str]:
        """Each term, with how it was read."""
        return [
            f"{name} ({'numeric' if column.dtype == float else f'{column.nunique()} levels'})"
            for name, column in self.nuisance.items()
        ]


def build_design(study: Study, settings: GroupSettings) -> Design:
    cells = pd.concat(
        [study.cells, study.scans[["session_id", "pipeline"]].drop(columns=study.cells.columns, errors="ignore")],
        axis=1,
    )

    def column(name: str) -> pd.Series:
        return cells[choose(name, cells.columns, "column")]

    def level(name: str, of: pd.Series) -> str:
        return choose(name, of.dropna().unique(), f"{of.name} level")

    def is_numeric(of: pd.Series) -> bool:
        listed = set(to_levels(of).dropna()) <= study.levels.get(str(of.name), set())
        return of.name != "pipeline" and not listed and looks_numeric(of)

    site = (
        to_levels(column(settings.site_column or "site"))
        if settings.site_column or ("site" in cells and cells["site"].notna().any())
        else None
    )
    contrast, variable = settings.contrast, None
    if contrast and contrast.levels:
        variable = to_levels(column(contrast.column))
        contrast = Contrast(str(variable.name), tuple(level(name, variable) for name in contrast.levels))
        if len(set(contrast.levels)) < 2:
            raise UsageError("--contrast needs two different levels")
    elif contrast:
        variable = column(contrast.column)
        if not is_numeric(variable) or (site is not None and variable.name == site.name):
            raise UsageError(
                f"--contrast {variable.name} needs two of its levels: {', '.join(sorted(variable.dropna().unique()))}"
            )
        contrast, variable = Contrast(str(variable.name)), to_numbers(variable)

    covariates = pd.DataFrame(index=cells.index)
    for covariate in map(column, settings.covariates):
        if contrast and covariate.name == contrast.column:
            raise UsageError(f"{covariate.name} is the contrast, so it cannot also be a covariate")
        if site is None or covariate.name != site.name:
            covariates[covariate.name] = to_numbers(covariate) if is_numeric(covariate) else to_levels(covariate)

    reference = study.included
    if settings.harmonise_on:
        chosen = to_levels(column(settings.harmonise_on[0]))
        reference = reference & (chosen == level(settings.harmonise_on[1], chosen))
    return Design(study.scans["participant_id"], site, covariates, contrast, variable, reference)


def exclusion_reasons(study: Study, design: Design) -> pd.Series:
    """Why each scan is left out of the statistics; None for those that are in."""
    reasons = pd.Series(None, study.scans.index, object)
    if design.contrast and design.variable is not None:
        reasons[design.effect.isna()] = "in neither group"
        for name, column in pd.concat([design.nuisance, design.variable], axis=1).items():
            reasons[column.isna()] = f"no {name}"
    reasons[study.scans["rating"] == "fail"] = "rated fail"
    unmeasured = ~study.scans["state"].isin(["done", "flagged"])
    return reasons.mask(unmeasured, study.scans["state"])


def require_separable(design: Design, excluded: pd.Series) -> None:
    """Stop when the effect cannot be told apart from site or a covariate."""
    assert design.contrast
    used = excluded.isna()
    effect, nuisance = design.effect[used], design.nuisance[used]
    if effect.nunique() < 2:
        raise UsageError(
            f"{design.contrast.column} does not vary among the {len(effect)} scans that can be used. "
            f"Left out: {excluded.value_counts().to_dict()}"
        )
    for names in (*([name] for name in nuisance.columns[::-1]), list(nuisance.columns)):
        if not is_estimable(effect.to_numpy(), design_matrix(nuisance[names])):
            raise UsageError(
                f"{design.contrast.column} and {' with '.join(names)} are confounded: one determines the other, "
                "so their effects cannot be told apart. No statistics were computed"
            )
