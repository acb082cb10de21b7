"""The data dictionaries of the group tables."""

from collections.abc import Iterable

from bids_app.group.analysis import Analysis
from bids_app.group.layouts import wide_name
from bids_app.schema import glossary

MEASURES = {
    "volume": ("Volume", "mm^3"),
    "thickness": ("Mean sub-voxel cortical thickness", "mm"),
    "thickness_chord": ("Trimmed mean shortest-chord cortical thickness", "mm"),
}
COLUMNS = {
    "scan": "The source file's name without its suffix",
    "participant_id": "The person",
    "session_id": "The visit",
    "state": "done, flagged, failed, killed, started (unfinished) or missing",
    "reason": "Why the scan is flagged or has no values",
    "rating": "The rating from ratings.tsv; fail excludes the scan",
    "excluded": "Why the scan is left out of the statistics; n/a if it is in",
    "version": "The version of bids_app that measured the scan",
    "pipeline": "A checksum of the version, the models and the normalisation",
    "ICV": "Intracranial volume in mm^3",
    "region": "FreeSurfer's name for the region, or a lobe, Cortex or ICV",
    "measure": "volume (mm^3), thickness (mm), thickness_chord (mm), dice or hd95 (mm)",
    "value": "The measurement, in the measure's unit",
    "n": "Number of people",
    "n_a": "People in level A",
    "n_b": "People in level B",
    "n_people": "Number of people",
    "n_visits": "Number of visits; the runs of a session are averaged",
    "n_scans": "Number of scans",
    "mean_a": "Mean of level A",
    "mean_b": "Mean of level B",
    "t": "Unadjusted Student's t, with one value a person",
    "p": "Its two-sided p value",
    "r": "Pearson's correlation across people",
    "cohens_d": "A minus B over the pooled SD",
    "cohens_d_low": "Lower 95% limit of d",
    "cohens_d_high": "Upper 95% limit of d",
    "model": "ols, or mixed with a random intercept for each person",
    "estimate": "The adjusted effect, in the measure's unit",
    "se": "Its standard error",
    "ci_low": "Its lower 95% limit",
    "ci_high": "Its upper 95% limit",
    "df": "Degrees of freedom of the adjusted test",
    "t_adjusted": "The adjusted effect over its standard error",
    "p_adjusted": "Its two-sided p value",
    "p_fdr": "p_adjusted after Benjamini-Hochberg correction over the regions of one measure",
    "site": "The site",
    "group": "The level of the contrast's column",
    "outcome": "included, or why not",
    "raw": "Adjusted partial R^2 of site, after the covariates",
    "harmonised": "The same after ComBat",
    "by": "The column that divides the scans, or all",
    "level": "Its value",
    "interval": "Whether the two scans come from the same session",
    "icc": "Intraclass correlation for absolute agreement, ICC(A,1)",
    "bias": "Mean of ours minus FreeSurfer's, or of the second scan minus the first",
    "limit_low": "Lower 95% Bland-Altman limit of agreement",
    "limit_high": "Upper 95% Bland-Altman limit of agreement",
    "mean_abs_error": "Mean absolute difference",
    "mean_abs_percent": "Mean absolute difference, as a percentage of each pair's mean",
    "mean": "Mean Dice or HD95 against FreeSurfer",
    "lesion": "Whether a lesion in the session's FLAIR touches the region, which makes the value unreliable",
}
LESION_COLUMNS = COLUMNS | {
    "volume_ml": "Volume of the lesion mask in mL",
    "largest_component_ml": "Volume of its largest connected part in mL",
    "components": "Number of its connected parts",
    "t1w": "The T1w scan that has the region",
    "lesion_ml": "Volume of the lesion in the region, in mL",
    "share": "That volume over the region's",
    "rater": "The name of the rater's folder, or model",
    "reference": "STAPLE, or the scan's only rater",
    "dice": "Dice against the reference; 1 if both are empty",
    "jaccard": "Jaccard index against the reference; 1 if both are empty",
    "tpf": "True positive volume over the reference's",
    "fpf": "False positive volume over the reference's; it can pass 1",
    "hd95": "95th percentile Hausdorff distance in mm; 374 if just one mask is empty",
    "reference_ml": "Volume of the reference in mL",
    "volume_error_ml": "volume_ml minus reference_ml",
    "abs_volume_error_ml": "Its absolute value",
    "sensitivity": "STAPLE's estimate for the rater",
    "specificity": "STAPLE's estimate for the rater, over the whole image",
    "measure": "A column of rater_scores.tsv",
    "n": "Number of scans",
    **{name: f"The {name} over the scans" for name in ("mean", "sd", "max", "min", "median")},
    "q1": "First quartile",
    "q3": "Third quartile",
    "first": "A rater",
    "second": "Another rater, or the model",
    "mean_difference": "Mean of first minus second",
    "p": "Two-sided p value of Wilcoxon's signed-rank test, uncorrected",
    "model_mean": "The model's mean over the scans with several raters",
    "lowest_rater_mean": "The lowest of the raters' means",
    "highest_rater_mean": "The highest of the raters' means",
    "within": "Whether the model's mean is no worse than some rater's, on that rater's scans",
}


def describe_lesion_columns(names: Iterable[str]) -> dict[str, dict[str, str]]:
    return {name: {"Description": LESION_COLUMNS.get(name, name)} for name in names}


def describe_columns(names: Iterable[str], analysis: Analysis) -> dict[str, dict[str, str]]:
    names, study = list(names), analysis.study
    texts = COLUMNS | {name: f"Median of: {text}" for name, text in glossary.QUALITY.items()}
    texts |= {f"qc_{name}": text for name, text in glossary.QUALITY.items()}
    adjusted = ", ".join([*analysis.design.adjusted_for(), "ICV for volumes"])
    texts["estimate"] += f" ({analysis.design.contrast}; adjusted for {adjusted})"
    if "rating" in names:  # a wide table, in which these names are the user's
        texts = {
            name: text
            for name, text in texts.items()
            if name not in study.cells or name in (*study.scans, "scan", "excluded")
        }
    entries = {name: {"Description": text} for name, text in texts.items()}
    for region, measure in study.values.columns:
        text, unit = MEASURES.get(measure, (measure, "n/a"))
        entries[wide_name((region, measure))] = {"Description": f"{text}: {region}", "Units": unit}
    return {
        name: entries.get(name, {"Description": "From the dataset's participants or sessions table"}) for name in names
    }
