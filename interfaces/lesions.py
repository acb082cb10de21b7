"""The steps that segment glioma in a FLAIR scan. `tumour` and `probability` lie on the scan's own voxels."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.errors import naming
from bids_app.image import registration
from bids_app.image.conform import RAS
from bids_app.interfaces.preprocessing import ModelInput
from bids_app.interfaces.step import Findings, Step
from bids_app.io import lesions as names
from bids_app.io.derivatives import PROBABILITY, Derivatives
from bids_app.io.images import load_grid, load_volume
from bids_app.io.masks import load_mask
from bids_app.lesions import extent, screening, segmentation
from bids_app.lesions.staple import staple
from bids_app.networks.cards import read_card
from bids_app.reports import figures
from bids_app.stats.raters import MODEL, score_mask
from bids_app.volume import Volume, bounding_box


class Standardise(Step):
    gives = ("brain", "findings")

    @staticmethod
    def compute(scan: Volume, mask: Volume, model: ModelInput) -> tuple[Volume, Findings]:
        card = read_card(model.card)
        head, share = segmentation.working_head(scan, mask, card["architecture"]["recipe"])
        findings = Findings(flags=screening.check_contrast(head, share))
        return segmentation.standardised(head, share, card["recipe"]["normalisation"], card["statistics"]), findings


class SegmentTumour(Step):
    """`found` is the model's mask, and `tumour` the one that counts: the corrected one, if there is one."""

    gives = ("probability", "found", "tumour", "findings")

    @staticmethod
    def compute(
        scan: Volume, brain: Volume, mask: Volume, model: ModelInput, corrected: Path | None
    ) -> tuple[Volume, Volume, Volume, Findings]:
        network = model.load().network
        probability = segmentation.on_scan(segmentation.tumour_probability(brain, network), mask, scan.grid)
        found = segmentation.tumour_mask(probability, network.architecture.recipe)
        tumour = load_mask(corrected, scan.grid) if corrected else found
        notes = [f"The lesion mask and its volumes are those of {corrected}."] if corrected else []
        return probability, found, tumour, Findings(flags=screening.cautions(tumour, mask), notes=notes)


class WriteLesion(Step):
    gives = ("findings",)

    @staticmethod
    def compute(derivatives: Derivatives, mask: Volume, probability: Volume, tumour: Volume) -> Findings:
        grid, table = load_grid(derivatives.scan.path), extent.volume_rows(tumour)
        stored = probability.filed(grid, quantum=PROBABILITY)
        return Findings(
            [
                *derivatives.write_image(mask.filed(grid), "desc-flairbrain_mask", Type="Brain"),
                *derivatives.write_image(tumour.filed(grid), "label-L_mask", Type="Lesion"),
                *derivatives.write_image(stored, "label-L_probseg", PROBABILITY[0]),
                *derivatives.write_table(table, names.VOLUMES),
            ]
        )


class LocateLesion(Step):
    """`t1ws` are the results of the session's T1w scans."""

    gives = ("findings",)

    @staticmethod
    def compute(derivatives: Derivatives, t1ws: tuple[Derivatives, ...], brain: Volume, tumour: Volume) -> Findings:
        tables, files = [], []
        for t1w in t1ws:
            head, mask, ids = (
                load_volume(t1w.path(f"{ending}.nii.gz")).oriented(RAS)
                for ending in ("desc-preproc_T1w", "desc-brain_mask", "seg-aparcaseg_dseg")
            )
            box = bounding_box(mask.data > 0)
            with naming(t1w.scan.path):
                to_t1w = registration.register_rigidly(brain, head.like(head.data * mask.data).crop(box))
            table = extent.touched_regions(tumour, to_t1w, ids.like(ids.data.astype(np.int16)).crop(box))
            tables.append(table.assign(t1w=t1w.scan.prefix.name)[["t1w", *table]])
        if len(t1ws) == 1:
            files = derivatives.write_transform(to_t1w, "from-FLAIR_to-T1w")
        return Findings(files + derivatives.write_table(pd.concat(tables), names.REGIONS))


class ScoreRaters(Step):
    gives = ("findings",)

    @staticmethod
    def compute(derivatives: Derivatives, raters: Mapping[str, Path], found: Volume) -> Findings:
        grid = load_grid(derivatives.scan.path)
        drawn = {name: load_mask(path, grid) for name, path in raters.items()}
        (name, reference), files, rows = next(iter(drawn.items())), [], []
        if len(drawn) > 1:
            consensus = staple([mask.data for mask in drawn.values()])
            name, reference = "STAPLE", reference.like(consensus.mask)
            stored = reference.like(consensus.probability).filed(grid, quantum=PROBABILITY)
            files += derivatives.write_image(reference, "label-L_desc-staple_mask", Type="Lesion")
            files += derivatives.write_image(stored, "label-L_desc-staple_probseg", PROBABILITY[0])
            rows = [
                {"rater": rater, **score_mask(drawn[rater], reference), "sensitivity": p, "specificity": q}
                for rater, p, q in zip(drawn, consensus.sensitivity, consensus.specificity, strict=True)
            ]
        table = pd.DataFrame([*rows, {"rater": MODEL, **score_mask(found.on(grid, "nearest"), reference)}])
        table.insert(1, "reference", name)
        split = len({bool(mask.data.any()) for mask in drawn.values()}) > 1
        flags = ["The raters disagree on whether there is a lesion at all."] * split
        return Findings(files + derivatives.write_table(table, names.SCORES), flags=flags)


class DrawLesion(Step):
    gives = ("findings",)

    @staticmethod
    def compute(derivatives: Derivatives, scan: Volume, mask: Volume, tumour: Volume) -> Findings:
        drawn = {"mask": figures.mask_figure(scan, mask), "lesion": figures.lesion_figure(scan, mask, tumour)}
        return Findings([figures.save(figure, derivatives.figure(name)) for name, figure in drawn.items()])
