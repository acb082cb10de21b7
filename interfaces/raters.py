"""The comparison of a lesion with the masks that raters drew."""

from functools import partial
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from nipype.interfaces.base import TraitedSpec, traits

from bids_app.interfaces import files
from bids_app.interfaces.base import InputFile, Inputs, Step, derivative, derivatives, flag_list, lesion_kind, required
from bids_app.io.images import load_volume
from bids_app.io.masks import load_mask
from bids_app.lesions.segmentation import lesion_mask
from bids_app.lesions.staple import staple
from bids_app.reports.layers import index_layer
from bids_app.schema.flags import Flag
from bids_app.schema.lesions import KINDS
from bids_app.settings import Recipe
from bids_app.stats.raters import MODEL, score_mask


class ScoreRaters(Step):
    """Score the model and each rater against the raters' STAPLE consensus, or against a single rater."""

    class input_spec(Inputs):
        probability = required("the model's probability of lesion. A corrected mask earns the model nothing")
        raters = traits.Dict(traits.Str, InputFile, mandatory=True, desc="each rater's mask, by name")
        recipe = traits.Enum(*get_args(Recipe), usedefault=True, desc="the model's, which sets the smallest lesion")
        kind = lesion_kind()

    class output_spec(TraitedSpec):
        scores = derivative("TSV: a row for each rater and for the model")
        consensus = derivatives("with several raters, the consensus's mask and probability")
        figures = derivatives("the reference, as a layer for the report's viewer")
        flags = flag_list("for raters who disagree on whether there is a lesion")

    def compute(self) -> dict[str, Any]:
        kind, score = KINDS[self.inputs.kind], partial(score_mask, by_lesion=self.inputs.kind == "wmh")
        found = lesion_mask(load_volume(Path(self.inputs.probability)), self.inputs.recipe, self.inputs.kind)
        drawn = {name: load_mask(Path(path), found.grid) for name, path in self.inputs.raters.items()}
        (name, reference), images, rows = next(iter(drawn.items())), [], []
        if len(drawn) > 1:
            consensus = staple([mask.data for mask in drawn.values()])
            name, reference = "STAPLE", reference.like(consensus.mask)
            stored = reference.like(consensus.probability).quantised(*files.PROBABILITY)
            images = [
                files.image_derivative(reference, kind.image("mask", "staple"), Type="Lesion"),
                files.image_derivative(stored, kind.image("probseg", "staple"), files.PROBABILITY[0]),
            ]
            rows = [
                {"rater": rater, **score(drawn[rater], reference), "sensitivity": p, "specificity": q}
                for rater, p, q in zip(drawn, consensus.sensitivity, consensus.specificity, strict=True)
            ]
        table = pd.DataFrame([*rows, {"rater": MODEL, **score(found, reference)}])
        table.insert(1, "reference", name)
        split = len({bool(mask.data.any()) for mask in drawn.values()}) > 1
        return {
            "scores": files.table_derivative(table, kind.scores),
            "consensus": images,
            "figures": files.figure_derivatives("raters", {"reference": index_layer(reference)}, kind=self.inputs.kind),
            "flags": [Flag("raters_disagree", "The raters disagree on whether there is a lesion at all.")] * split,
        }
