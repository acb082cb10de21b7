"""The steps that segment glioma in a FLAIR scan."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import File, TraitedSpec, traits

from bids_app.errors import naming
from bids_app.image import registration
from bids_app.interfaces import files
from bids_app.interfaces.base import (
    InputFile,
    Inputs,
    NetworkInputs,
    Step,
    derivative,
    derivatives,
    flag_list,
    model_card,
    required,
)
from bids_app.io.images import load_grid
from bids_app.io.masks import load_mask
from bids_app.lesions import extent, screening, segmentation
from bids_app.networks.cards import read_card
from bids_app.schema import outputs
from bids_app.volume import bounding_box


class Standardise(Step):
    """Remove a FLAIR scan's bias, check its contrast, and bring it to the model's grid and intensity scale."""

    class input_spec(Inputs):
        in_file = required("a FLAIR head, raw or conformed")
        mask_file = required("its brain mask, on any grid")
        model = model_card("glioma")

    class output_spec(TraitedSpec):
        brain_file = File(exists=True, desc="the standardised brain")
        flags = flag_list("for a contrast that may not be FLAIR")

    def compute(self) -> dict[str, Any]:
        scan, card = files.read_scan(self.inputs.in_file), read_card(Path(self.inputs.model))
        mask = files.read_brain_mask(self.inputs.mask_file, scan)
        head, share = segmentation.working_head(scan, mask, card["architecture"]["recipe"])
        flags = screening.check_contrast(head, share)
        brain = segmentation.standardised(head, share, card["recipe"]["normalisation"], card["statistics"])
        return {"brain_file": files.write(brain, "brain"), "flags": flags}


class SegmentTumour(Step):
    """Find the whole tumour, on the scan's own voxels."""

    class input_spec(NetworkInputs):
        in_file = required("a FLAIR head, raw or conformed")
        mask_file = required("its brain mask, on any grid")
        brain_file = required("from Standardise")
        model = model_card("glioma")
        corrected_mask = InputFile(desc="a lesion mask to use in place of the network's")

    class output_spec(TraitedSpec):
        probability_file = File(exists=True, desc="the network's probability of tumour")
        lesion_file = File(exists=True, desc="the mask that counts: the corrected one, if there is one")
        flags = flag_list("what makes the volume doubtful")
        notes = traits.List(traits.Str, desc="names a corrected mask")

    def compute(self) -> dict[str, Any]:
        scan, network = files.read_scan(self.inputs.in_file), self.load_model().network
        mask, brain = files.read_brain_mask(self.inputs.mask_file, scan), files.read(self.inputs.brain_file)
        probability = segmentation.on_scan(segmentation.tumour_probability(brain, network), mask, scan.grid)
        if corrected := self.given("corrected_mask"):
            tumour = load_mask(Path(corrected), scan.grid)
        else:
            tumour = segmentation.tumour_mask(probability, network.architecture.recipe)
        return {
            "probability_file": files.write(probability, "probability"),
            "lesion_file": files.write(tumour, "lesion"),
            "flags": screening.cautions(tumour, mask),
            "notes": [f"The lesion mask and its volumes are those of {corrected}."] if corrected else [],
        }


class MeasureLesion(Step):
    """Measure a lesion, and put a FLAIR scan's results on its own grid."""

    class input_spec(Inputs):
        source_file = required("the raw scan")
        mask_file = required("the working mask")
        probability_file = required("from SegmentTumour")
        lesion_file = required("from SegmentTumour")

    class output_spec(TraitedSpec):
        brain_mask = derivative("the brain mask")
        lesion_mask = derivative("the lesion")
        probability = derivative("the network's probability of lesion")
        volumes = derivative("TSV: the volume in mL, that of the largest part, and the number of parts")

    def compute(self) -> dict[str, Any]:
        grid, write = load_grid(Path(self.inputs.source_file)), files.image_derivative
        mask, lesion = files.read_mask(self.inputs.mask_file), files.read_mask(self.inputs.lesion_file)
        probability = files.read(self.inputs.probability_file).filed(grid, quantum=files.PROBABILITY)
        return {
            "brain_mask": write(mask.filed(grid), outputs.FLAIR_BRAIN_MASK, Type="Brain"),
            "lesion_mask": write(lesion.filed(grid), outputs.LESION_MASK, Type="Lesion"),
            "probability": write(probability, outputs.LESION_PROBABILITY, files.PROBABILITY[0]),
            "volumes": files.table_derivative(extent.volume_rows(lesion), outputs.LESION_VOLUMES),
        }


class LocateLesion(Step):
    """List the regions that a lesion touches in each T1w scan of its session."""

    class input_spec(Inputs):
        brain_file = required("from Standardise")
        lesion_file = required("from SegmentTumour")
        t1ws = traits.Dict(
            traits.Str,
            traits.Tuple(InputFile, InputFile, InputFile),
            mandatory=True,
            desc="by each T1w scan's name, its bias-corrected head, brain mask and FreeSurfer ids",
        )

    class output_spec(TraitedSpec):
        regions = derivative("TSV: the volume and share of each touched region")
        transforms = derivatives("with one T1w scan, the rigid motion to it, as .txt and .mat")

    def compute(self) -> dict[str, Any]:
        brain, lesion, tables = files.read(self.inputs.brain_file), files.read_mask(self.inputs.lesion_file), []
        for name, (head_file, mask_file, labels_file) in self.inputs.t1ws.items():
            head, mask = files.load(head_file), files.load(mask_file, bool)
            box = bounding_box(mask.data)
            with naming(Path(head_file)):
                to_t1w = registration.register_rigidly(brain, head.like(head.data * mask.data).crop(box))
            table = extent.touched_regions(lesion, to_t1w, files.load(labels_file, np.int16).crop(box))
            tables.append(table.assign(t1w=name)[["t1w", *table]])
        return {
            "regions": files.table_derivative(pd.concat(tables), outputs.LESION_REGIONS),
            "transforms": files.transform_derivatives(to_t1w, "FLAIR", "T1w") if len(tables) == 1 else [],
        }
