"""An analysis in words, for the log, the report and a paper's methods."""

import pandas as pd

from bids_app.group.design import Design
from bids_app.schema import glossary
from bids_app.schema.lesions import LOG_OFFSETS
from bids_app.stats.contrasts import ALPHA
from bids_app.stats.expressions import readable
from bids_app.stats.model import YEARS, Effect, Model, needs_head_size
from bids_app.stats.terms import term_code, term_columns

KINDS = {
    "mixed_slope": "a linear mixed model with a random intercept and slope for each person (REML)",
    "mixed": "a linear mixed model with a random intercept for each person (REML)",
    "ols": "a linear model",
}
EFFECT_SIZES = {"cohens_d": "Adjusted Cohen's d", "r": "Partial r", "partial_eta2": "Partial eta squared"}


def describe_model(design: Design, model: Model, table: pd.DataFrame) -> str:
    settings, fitted = design.settings, table.dropna(subset="p")
    kind = next((name for name in KINDS if name in set(fitted["model"])), "ols")
    formula = " + ".join(readable(term_code(term)) for term in model.terms)
    read = ", ".join(
        f"{name}: {'numeric' if column.dtype == float else f'{column.nunique()} levels'}"
        for name, column in model.variables[design.variables.columns].items()
    )
    sized = any(map(needs_head_size, zip(fitted["region"], fitted["measure"], strict=True)))
    parts = [
        f"Each region was fitted with {KINDS[kind]} on {formula} ({read}){', and ICV for volume and area' * sized}, "
        f"in {len(model.visits)} visits of {model.visits['person'].nunique()} people"
        f"{f' where {settings.where}' if settings.where else ''}."
    ]
    if fitted["measure"].isin(LOG_OFFSETS).any():
        parts += [glossary.LOG_SCALE, *["They were not adjusted for ICV."] * ("ICV" not in model.variables)]
    if settings.include:
        parts.append(f"Scans that are {' or '.join(settings.include)} were kept.")
    with_years = term_columns(term for term in model.terms if YEARS in term_columns([term]))
    if YEARS in model.varying and any(
        YEARS not in own.columns and own.columns[0] in with_years for own in model.effects
    ):
        parts.append("An effect without years is that at the first visit.")
    parts.append("The false discovery rate was controlled over the regions of each measure.")
    if settings.vertexwise:
        parts.append(
            f"The model was also fitted at each vertex of fsaverage5, after smoothing by {settings.fwhm:g} mm FWHM. "
            f"Family-wise p values for each measure come from TFCE with {settings.permutations} "
            f"{'permutations within sites' if exchangeable(design, model) else 'sign flips of whole people'}."
        )
    return " ".join(parts)


def exchangeable(design: Design, model: Model) -> bool:
    """Whether people may change places within their site: each has one visit, and site is not what is tested."""
    tested = term_columns(effect.term for effect in model.effects)
    return model.visits["person"].is_unique and (design.site is None or design.site.name not in tested)


def name_effect_size(effect: Effect, size: str) -> str:
    """A difference of slopes has a d for each unit of the slope's column."""
    slopes = [name for name in effect.columns if name not in effect.groups and size == "cohens_d"]
    return " ".join([EFFECT_SIZES[size], *("a year" if name == YEARS else f"a unit of {name}" for name in slopes)])


def describe_finding(title: str, size: str, scale: str, table: pd.DataFrame, clusters: pd.DataFrame | None) -> str:
    tested, found = table["p"].count(), (table["p_fdr"] < ALPHA).sum()
    sentence = f"{title}. After adjustment, {found} of {tested} regional tests pass FDR < {ALPHA}."
    if found:
        best = table.loc[table["p"].idxmin()]
        limits = f" (95% CI {best['cohens_d_low']:.2f} to {best['cohens_d_high']:.2f})" if size == "cohens_d" else ""
        sentence += (
            f" The clearest is {best['region']} {best['measure']}: {scale[0].lower()}{scale[1:]} "
            f"{best[size]:.2f}{limits}, FDR p {best['p_fdr']:.2g}."
        )
    if clusters is not None:
        sentence += f" Clusters of vertices at family-wise p < {ALPHA}: {(clusters['contrast'] == title).sum()}."
    return sentence
