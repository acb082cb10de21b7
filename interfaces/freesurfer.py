"""The comparison with an existing FreeSurfer result."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import Directory, TraitedSpec, traits

from bids_app.errors import naming
from bids_app.interfaces import files
from bids_app.interfaces.base import InputFile, Inputs, Step, derivative, derivatives, measures, required
from bids_app.io.freesurfer import is_dkt, read_labels, read_stats
from bids_app.reports import layers
from bids_app.schema import outputs
from bids_app.stats import comparison
from bids_app.volume import Volume, bounding_box


class CompareWithFreeSurfer(Step):
    """Score a scan's labels, volumes and thickness against those of recon-all."""

    always_run = True  # Nipype's cache cannot see into a folder

    class input_spec(Inputs):
        subject_dir = Directory(exists=True, resolve=True, mandatory=True, desc="the scan's recon-all folder")
        preproc = InputFile(desc="the bias-corrected head, which is not needed")
        brain_mask = required("the scan's brain mask")
        aparcaseg = required("its FreeSurfer ids, on the same grid")
        morph = required("its table")

    class output_spec(TraitedSpec):
        agreement = derivative("TSV: Dice and HD95 by structure, and differences by region")
        figures = derivatives("where the labels differ, as a layer for the report's viewer")
        quality = measures("the mean Dice of four kinds of structure")
        notes = traits.List(traits.Str, desc="what could not be compared")

    def compute(self) -> dict[str, Any]:
        recon = Path(self.inputs.subject_dir)
        rows = comparison.difference_rows(files.read_rows(self.inputs.morph), read_stats(recon))
        reference, notes = read_labels(recon)
        if reference is None:
            table = {"agreement": files.table_derivative(rows, outputs.FREESURFER_AGREEMENT)} if len(rows) else {}
            return {**table, "notes": notes}
        ids = self._labels_at_1_mm()
        with naming(recon):
            ours, reference = comparison.on_one_grid(ids, reference)
        rows = pd.concat([rows, comparison.overlap_rows(ours, reference)])
        layer = layers.difference_layer(ours, reference, parcels=not is_dkt(reference.data))
        return {
            "agreement": files.table_derivative(rows, outputs.FREESURFER_AGREEMENT),
            "figures": files.figure_derivatives("freesurfer", {"freesurfer": layer}),
            "quality": comparison.summary(rows),
            "notes": notes,
        }

    def _labels_at_1_mm(self) -> Volume:
        mask = files.load(self.inputs.brain_mask, bool).at_spacing(1, "nearest")
        grid = mask.grid.crop(bounding_box(mask.data, margin=2))
        return files.load(self.inputs.aparcaseg, np.int16).on(grid, "nearest")
