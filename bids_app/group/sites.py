"""How sites differ, and the study with those differences removed."""

import numpy as np
import pandas as pd

from bids_app.group.design import Design
from bids_app.group.study import Study
from bids_app.stats.combat import fit_combat
from bids_app.stats.linear import basis, design_matrix, residuals

MIN_SITE_PEOPLE = 3
SITE_MEASURES = ["wm_mean", "wm_sd", "grey_white_ratio", "csf_white_ratio", "snr"]


def site_summary(study: Study, site: pd.Series) -> pd.DataFrame:
    """Each site's size and medians."""
    measures = study.quality.reindex(columns=SITE_MEASURES).assign(mean_thickness=study.mean_thickness)
    site = site[study.included].rename("site")
    sizes = study.scans["participant_id"].groupby(site).agg(n_people="nunique", n_scans="size")
    return sizes.join(measures.groupby(site).median()).reset_index()


def site_variance(study: Study, values: pd.DataFrame, site: pd.Series, design: Design) -> pd.Series:
    """The share of the variance left by the covariates that site explains: partial R², adjusted for its size."""
    known = values.notna().any(axis=1) & site.notna() & design.biology.notna().all(axis=1)
    known &= ~study.people.where(known).duplicated()
    without = design_matrix(design.biology[known])
    full = np.hstack([without, design_matrix(site[known].to_frame())])
    shares = pd.Series(np.nan, values.columns)
    patterns = [rows.tobytes() for rows in values[known].notna().to_numpy().T]
    for _, keys in shares.groupby(patterns):
        block = values.loc[known, keys.index].to_numpy()
        rows = ~np.isnan(block[:, 0])
        if rows.any() and rows.sum() > basis(full[rows]).shape[1]:
            left, before = (
                (residuals(block[rows], matrix[rows]) ** 2).sum(axis=0) / (rows.sum() - basis(matrix[rows]).shape[1])
                for matrix in (full, without)
            )
            shares[keys.index] = 1 - left / np.where(np.ptp(block[rows], axis=0) > 0, before, np.nan)
    return shares.clip(lower=0)


def harmonise(study: Study, site: pd.Series, design: Design) -> tuple[pd.DataFrame | None, list[str]]:
    """ComBat for each measure, fitted on the first scan of each reference person at a site; and any warnings."""
    known = study.included & site.notna() & design.biology.notna().all(axis=1)
    lacking = ", ".join(known.index[study.included & ~known])
    warnings = [f"Harmonised values are n/a for scans that lack a site or covariate: {lacking}."] if lacking else []
    fitted = known & design.reference
    fitted &= ~pd.concat([study.people, site], axis=1).where(fitted).duplicated()
    sizes = site[fitted].value_counts()
    large = sorted(sizes.index[sizes >= MIN_SITE_PEOPLE])
    if len(large) < 2:
        return None, [f"No harmonised table: it needs two sites with {MIN_SITE_PEOPLE} people each to fit on."]
    small = sorted(set(site[known]) - set(large))
    known, fitted = known & site.isin(large), fitted & site.isin(large)

    fit_rows = fitted[known].to_numpy()
    sites = pd.Categorical(site[known], large).codes
    covariates = design_matrix(design.biology[known])[:, 1:]
    covariates = covariates[:, np.ptp(covariates[fit_rows], axis=0) > 0]  # such as diagnosis, when fitting on controls
    covariates = covariates - covariates[fit_rows].mean(axis=0)
    both = np.hstack([np.eye(len(large))[sites], covariates])[fit_rows]
    rank = np.linalg.matrix_rank(both)
    if rank < len(large) + (basis(covariates[fit_rows]).shape[1] if covariates.size else 0) or rank >= len(both):
        return None, ["No harmonised table: the covariates cannot be told apart from site in the scans to fit on."]

    harmonised = study.usable * np.nan
    for measure in study.usable.columns.unique("measure"):
        block = study.usable.loc[known, study.usable.columns.get_level_values("measure") == measure]
        block = block.loc[:, (block[fit_rows].std() > 0) & (block[fit_rows].count() > rank)]
        if not block.empty:
            model = fit_combat(block.to_numpy()[fit_rows], sites[fit_rows], covariates[fit_rows])
            harmonised.loc[known, block.columns] = model.apply(block.to_numpy(), sites, covariates)
    if small:
        warnings.append(
            f"Harmonised values are n/a at sites with under {MIN_SITE_PEOPLE} people to fit on: {', '.join(small)}."
        )
    if not design.effects and design.reference.equals(study.included):
        warnings.append(
            f"ComBat kept the effects of {', '.join(design.biology) or 'no variable'}. Whatever else differs between "
            "sites, such as diagnosis, was partly removed with them; name it in --contrast or --covariates, "
            "in a run without --analysis."
        )
    return harmonised, warnings
