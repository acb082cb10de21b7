"""One analysis: its model, fitted to every region and, if asked, to every vertex. Nothing is written."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.errors import UsageError
from bids_app.group.cautions import contrast_cautions
from bids_app.group.design import Design, build_design
from bids_app.group.layouts import GGSEG
from bids_app.group.study import Study
from bids_app.group.trajectories import trajectory_table
from bids_app.group.wording import describe_finding, describe_model, name_effect_size
from bids_app.settings import AnalysisSettings
from bids_app.stats.contrasts import contrast_table, effect_size
from bids_app.stats.linear import basis, design_matrix
from bids_app.stats.model import YEARS, Effect, Model

TABLES = ("contrast", "sample", "trajectories", "clusters")


@dataclass(frozen=True)
class Finding:
    """One contrast's results."""

    title: str
    stem: str  # of its files' names
    effect_size: str  # the column that gives it
    scale: str  # its name in words
    sentence: str
    table: pd.DataFrame  # its rows of the contrast table
    maps: dict[str, pd.DataFrame]  # by measure: a row for each vertex of the left hemisphere and then of the right


@dataclass(frozen=True)
class Analysis:
    design: Design
    model: Model
    values: pd.DataFrame  # by visit, as the model's variables are
    sentence: str  # names the model
    findings: list[Finding]
    tables: dict[str, pd.DataFrame]  # those of TABLES that it has
    warnings: list[str]

    @property
    def name(self) -> str | None:
        return self.design.settings.name


def analyse(study: Study, settings: AnalysisSettings, output_dir: Path) -> Analysis:
    study = replace(study, include=settings.include)
    design = build_design(study, settings)
    used = design.excluded.index[design.excluded.isna()]
    model, values = _model(study, design, used), study.by_visit(study.usable.loc[used])
    table = contrast_table(values, model)
    table.insert(3, "label", table["region"].map(GGSEG))
    if study.lesioned and "lesioned" not in study.include:
        counts = study.touched.loc[used].sum().to_numpy()
        table.insert(table.columns.get_loc("n_visits") + 1, "n_lesioned", np.tile(counts, len(design.effects)))
    scans = study.scans[["participant_id", "session_id"]].assign(excluded=design.excluded)
    sample = scans.join(design.variables.drop(columns=["scan", *scans], errors="ignore")).reset_index()
    tables, warnings = {"contrast": table, "sample": sample}, list(contrast_cautions(study, design, table))
    if settings.name:
        tables["exclusions"] = design.count_exclusions()
    if (trajectories := trajectory_table(values, model)) is not None:
        tables["trajectories"] = trajectories
    maps: dict[Effect, dict[str, pd.DataFrame]] = {}
    if settings.vertexwise:
        from bids_app.group.vertices import analyse_vertices  # Numba and Nilearn are slow to import

        maps, tables["clusters"], notes = analyse_vertices(study, design, model, output_dir)
        warnings += notes
    findings: list[Finding] = []
    for effect, hypothesis in zip(model.effects, model.hypotheses, strict=True):
        title, size = str(effect), effect_size(effect, hypothesis)
        stem = "contrast-" + "-".join(re.findall("[A-Za-z0-9]+", title))[:80]
        stem += f"-{len(findings) + 1}" * any(stem.lower() == own.stem.lower() for own in findings)
        own, scale = table[table["contrast"] == title], name_effect_size(effect, size)
        sentence = describe_finding(title, size, scale, own, tables.get("clusters"))
        findings.append(Finding(title, stem, size, scale, sentence, own, maps.get(effect, {})))
    return Analysis(design, model, values, describe_model(design, model, table), findings, tables, warnings)


def _model(study: Study, design: Design, used: pd.Index) -> Model:
    """The runs of a session are one visit."""
    visits = pd.DataFrame({"person": study.people, "years": study.scans[YEARS], "icv": study.head_size})
    variables, visits = (
        table.loc[used].groupby(study.visits[used].to_numpy()).first() for table in (design.variables, visits)
    )
    model = Model(design.terms, design.effects, variables, visits)
    whole = model.linear(np.ones(len(visits), bool), head_size=False)
    for effect, hypothesis in zip(model.effects, model.hypotheses, strict=True):
        if whole.coordinates(hypothesis.rows) is None:
            others = [name for name in reversed(variables.columns) if name not in effect.columns]
            culprits = [name for name in others if _overlap(variables[effect.columns], variables[[name]])]
            raise UsageError(
                f"{':'.join(effect.columns)} and {culprits[0] if culprits else 'the other terms'} are confounded: "
                "one determines the other, or a combination has no scans, so their effects cannot be told apart"
            )
    return model


def _overlap(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Whether they share more than the intercept."""
    a, b, both = (basis(design_matrix(own)).shape[1] for own in (first, second, first.join(second)))
    return both < a + b - 1
