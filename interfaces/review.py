"""The steps that judge and picture the results. Their failure never costs a measurement."""

from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.anatomy import quality
from bids_app.anatomy.preindicator import Intensities
from bids_app.anatomy.segmentation import probability_map, white_and_cortex
from bids_app.errors import naming
from bids_app.interfaces.step import Findings, Step
from bids_app.io.derivatives import Derivatives
from bids_app.io.freesurfer import read_labels, read_stats
from bids_app.reports import figures
from bids_app.schema import labels
from bids_app.stats import comparison
from bids_app.volume import Volume


class AssessQuality(Step):
    gives = ("findings",)

    @staticmethod
    def compute(
        brain: Volume,
        ids: Volume,
        mask: Volume,
        probabilities: np.ndarray,
        white_area: float,
        intensities: Intensities,
        table: pd.DataFrame,
        template_overlap: float,
        white_level: float,
        scale: float,
    ) -> Findings:
        measures = {
            "score": quality.quality_score(probability_map(probabilities, mask, labels.CEREBRAL_WHITE), white_area),
            **quality.quality_measures(brain, ids, intensities, table),
            "template_overlap": template_overlap,
            "wm_mean": intensities.wm_mean * white_level * scale,
            "wm_sd": intensities.wm_sd * white_level * scale,
        }
        return Findings(quality=measures, flags=quality.flags(measures))


class DrawFigures(Step):
    gives = ("findings",)

    @staticmethod
    def compute(
        derivatives: Derivatives,
        scan: Volume,
        field: Volume,
        brain: Volume,
        normalised: Volume,
        mask: Volume,
        probabilities: np.ndarray,
        ids: Volume,
        thickness: Volume,
        table: pd.DataFrame,
    ) -> Findings:
        drawn = {
            "mask": figures.mask_figure(scan, mask),
            "bias": figures.bias_figure(brain, field),
            "intensities": figures.intensity_figure(brain, normalised, ids),
            "outlines": figures.outline_figure(brain, *white_and_cortex(probabilities, mask)),
            "parcels": figures.parcel_figure(brain, ids),
            "thumbnail": figures.thumbnail(brain, ids),
        }
        if table.loc[table["measure"] == "thickness", "value"].notna().any():
            drawn["thickness"] = figures.thickness_figure(brain, thickness)
        return Findings(files=[figures.save(figure, derivatives.figure(name)) for name, figure in drawn.items()])


class CompareWithFreeSurfer(Step):
    gives = ("findings",)

    @staticmethod
    def compute(derivatives: Derivatives, recon: Path, brain: Volume, ids: Volume, table: pd.DataFrame) -> Findings:
        rows, (reference, notes) = comparison.difference_rows(table, read_stats(recon)), read_labels(recon)
        if reference is None:
            files = derivatives.write_table(rows, "desc-freesurfer_agreement") if len(rows) else []
            return Findings(files, notes=notes)
        with naming(recon):
            ours, reference = comparison.on_one_grid(ids, reference)
        rows = pd.concat([rows, comparison.overlap_rows(ours, reference)])
        figure = figures.disagreement_figure(brain, ids, reference.on(ids.grid, "nearest"))
        files = [
            *derivatives.write_table(rows, "desc-freesurfer_agreement"),
            figures.save(figure, derivatives.figure("freesurfer")),
        ]
        return Findings(files, quality=comparison.summary(rows), notes=notes)
