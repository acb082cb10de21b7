"""The data dictionaries of the group tables."""

from collections.abc import Iterable

from bids_app.group.layouts import USERS_WIN, wide_name
from bids_app.group.lesions import column_name
from bids_app.group.study import Study
from bids_app.schema import glossary

MEASURES = {
    "volume": ("Volume", "mm^3"),
    "area": ("Area of the white surface", "mm^2"),
    "thickness": ("Mean sub-voxel cortical thickness", "mm"),
    "thickness_chord": ("Trimmed mean shortest-chord cortical thickness", "mm"),
    "log_volume": ("Natural logarithm of the volume in mL plus 0.1", "ln(mL)"),
    "log_count": ("Natural logarithm of the number of lesions plus 1", "n/a"),
}
COLUMNS = {
    "scan": "The source file's name without its suffix. _FLAIR marks a session's white-matter lesions without a T1w",
    "participant_id": "The person",
    "session_id": "The visit",
    "state": "done, flagged, failed, killed, started (unfinished), missing or outdated (its scan is gone or changed)",
    "reason": "Why the scan is flagged or has no values",
    "rating": "The rating from ratings.tsv; fail excludes the scan",
    "excluded": "Why the scan is left out of the statistics; n/a if it is in",
    "version": "The version of bids_app that measured the scan",
    "pipeline": "A checksum of the version, the models and the normalisation",
    "voxel_mm": "The longest side of the scan's voxels, in mm",
    "scanner": "Make, model and field strength, from the scan's sidecars",
    "years": "Time since the person's first visit",
    "ICV": "Intracranial volume in mm^3",
    "region": "FreeSurfer's name for the region, or a lobe, Cortex, ICV or WMH",
    "measure": "volume (mm^3), area (mm^2), thickness (mm), thickness_chord (mm), dice, hd95 (mm) or, of white-matter "
    "lesions, log_volume, which is ln(mL + 0.1), and log_count, which is ln(count + 1)",
    "value": "The measurement, in the measure's unit",
    "n": "Number of people",
    "n_people": "Number of people",
    "n_visits": "Number of visits; the runs of a session are averaged",
    "n_scans": "Number of scans",
    "r": "Pearson's correlation across people",
    "change_per_year": "Slope of the line through the person's visits, in the measure's unit; n/a within a month",
    "percent_per_year": "That slope, as a percentage of the line's value at the first visit; on a log scale, "
    "100 (exp(slope) - 1)",
    "span_years": "Time from the first of those visits to the last",
    "same_scanner": "Whether the site and the scanner stayed the same, as far as they are known",
    "control": "Whether the scan is a control's, which is scored by norms fitted without that person",
    "z": "Normal score among controls of that age, sex, site and, for volume and area, head size",
    "centile": "The percentage of such controls with a lower value",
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
ANALYSIS_COLUMNS = COLUMNS | {
    "contrast": "What is tested",
    "label": "The region as ggseg's dk and aseg atlases name it",
    "estimate": "The adjusted effect, in the measure's unit",
    "ci_low": "Its lower 95% limit",
    "ci_high": "Its upper 95% limit",
    "se": "Its standard error",
    "cohens_d": "The adjusted effect over the SD that the model leaves between people, at their first visit",
    "cohens_d_low": "Lower 95% limit of d",
    "cohens_d_high": "Upper 95% limit of d",
    "r": "Partial correlation, from t and df",
    "partial_eta2": "Partial eta squared, from F and its degrees of freedom",
    "t": "The adjusted effect over its standard error",
    "F": "Wald's F of an omnibus test",
    "df_effect": "Its numerator's degrees of freedom",
    "df": "Degrees of freedom of t, or of F's denominator",
    "p": "Two-sided p value of the adjusted test",
    "p_fdr": "p after Benjamini-Hochberg correction over the regions of one measure and contrast",
    "model": "ols; mixed, with a random intercept for each person; or mixed_slope, with their own slope too",
    "n_lesioned": "Number of scans left out because a lesion touches the region",
    "n_a": "People in level A",
    "n_b": "People in level B",
    "mean_a": "Unadjusted mean of level A",
    "mean_b": "Unadjusted mean of level B",
    "t_unadjusted": "Student's t with one value a person, which ignores site and covariates",
    "p_unadjusted": "Its two-sided p value",
    "r_unadjusted": "Pearson's correlation across people",
    "cohens_d_unadjusted": "A minus B over the pooled SD",
    "cohens_d_low_unadjusted": "Its lower 95% limit",
    "cohens_d_high_unadjusted": "Its upper 95% limit",
    "axis": "The column along which the trajectory runs",
    "at": "Its value, at which the estimate is the group's adjusted mean",
    "hemisphere": "L or R",
    "regions": "The parcels of the cluster, with their shares of its area",
    "n_vertices": "Number of connected vertices at family-wise p < 0.05",
    "area_mm2": "Their area on fsaverage5's white surface",
    "p_fwe": "Their lowest family-wise p, by TFCE",
    "peak_vertex": "The vertex with the largest t or F, counted from 0 in its hemisphere",
    **{f"peak_{axis}": f"Its {axis} on fsaverage5's white surface, in mm (MNI305)" for axis in "xyz"},
    **{f"peak_{name}": f"Its {name}, as in contrast.tsv" for name in ("region", "t", "F", "estimate", "cohens_d")},
}
LESION_COLUMNS = COLUMNS | {
    "rating": "The rating from ratings.tsv; fail takes white-matter lesions out of the models",
    **{column_name(region): f"{text}, in mL" for region, text in glossary.WMH.items()},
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
    "lesion_f1": "Harmonic mean of the share of the reference's lesions that are touched, and of those found that are",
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


def describe_analysis_columns(table: str, names: Iterable[str], model: str) -> dict[str, dict[str, str]]:
    texts = ANALYSIS_COLUMNS | {"p": f"{ANALYSIS_COLUMNS['p']}. {model}"}
    if table == "sample":
        texts = {name: texts[name] for name in ("scan", "participant_id", "session_id", "excluded")}
    if table == "trajectories":
        texts["estimate"] = "The adjusted mean, in the measure's unit"
    return {name: {"Description": texts.get(name, "A variable, as the model has it")} for name in names}


def describe_columns(names: Iterable[str], study: Study) -> dict[str, dict[str, str]]:
    names, ours = list(names), {"scan", "excluded", *study.scans} - {*USERS_WIN}
    texts = COLUMNS | {name: f"Median of: {text}" for name, text in glossary.QUALITY.items()}
    texts |= {f"qc_{name}": text for name, text in glossary.QUALITY.items()}
    if "rating" in names:  # a wide table, in which these names are the user's
        texts = {name: text for name, text in texts.items() if name not in study.cells or name in ours}
    entries = {name: {"Description": text} for name, text in texts.items()}
    for region, measure in study.values.columns:
        text, unit = MEASURES.get(measure, (measure, "n/a"))
        entries[wide_name((region, measure))] = {"Description": f"{text}: {region}", "Units": unit}
    return {
        name: entries.get(name, {"Description": "From the dataset's participants or sessions table"}) for name in names
    }
