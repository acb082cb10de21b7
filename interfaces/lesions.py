"""The steps that segment glioma and white-matter lesions in a FLAIR scan."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from nipype.interfaces.base import File, TraitedSpec, traits

from bids_app.errors import naming
from bids_app.image.rigid import register_rigidly
from bids_app.interfaces import files
from bids_app.interfaces.base import (
    InputFile,
    Inputs,
    NetworkInputs,
    Step,
    derivative,
    derivatives,
    flag_list,
    lesion_kind,
    model_card,
    required,
)
from bids_app.io.images import load_grid
from bids_app.io.masks import load_mask
from bids_app.lesions import extent, screening, segmentation, wmh
from bids_app.networks.cards import read_card
from bids_app.schema.flags import Flag
from bids_app.schema.lesions import KINDS
from bids_app.settings import Lesion, Recipe
from bids_app.volume import Volume, bounding_box

LOCATORS = {"glioma": extent.touched_regions, "wmh": extent.lobe_volumes}


class Standardise(Step):
    """Remove a FLAIR scan's bias, check its contrast, and bring it to the model's grid and intensity scale."""

    class input_spec(Inputs):
        in_file = required("a FLAIR head, raw or conformed")
        mask_file = required("its brain mask, on any grid")
        model = model_card("glioma")  # or that of wmh

    class output_spec(TraitedSpec):
        brain_file = File(exists=True, desc="the standardised brain")
        flags = flag_list("for a contrast that may not be FLAIR")

    def compute(self) -> dict[str, Any]:
        scan, card = files.read_scan(self.inputs.in_file), read_card(Path(self.inputs.model))
        mask = files.read_brain_mask(self.inputs.mask_file, scan)
        head, share = segmentation.working_head(scan, mask, card["architecture"]["recipe"], card["task"])
        flags = screening.check_contrast(head, share)
        head = segmentation.standardised(head, share, card["recipe"]["normalisation"], card["statistics"])
        return {"brain_file": files.write(segmentation.stripped(head, share), "brain"), "flags": flags}


class SegmentInputs(NetworkInputs):
    in_file = required("a FLAIR head, raw or conformed")
    mask_file = required("its brain mask, on any grid")
    brain_file = required("from Standardise, with the same model")
    corrected_mask = InputFile(desc="a lesion mask to use in place of the network's")


class SegmentOutputs(TraitedSpec):
    probability_file = File(exists=True, desc="the network's probability of lesion")
    lesion_file = File(exists=True, desc="the mask that counts: the corrected one, if there is one")
    flags = flag_list("what makes the volume doubtful")
    notes = traits.List(traits.Str, desc="names a corrected mask")


class SegmentLesions(Step):
    """What follows the network, for either kind."""

    kind: ClassVar[Lesion]

    def segmented(self, probability: Volume, mask: Volume, recipe: Recipe) -> dict[str, Any]:
        if corrected := self.given("corrected_mask"):
            lesion = load_mask(Path(corrected), probability.grid)
        else:
            lesion = segmentation.lesion_mask(probability, recipe, self.kind)
        return {
            "probability_file": files.write(probability, "probability"),
            "lesion_file": files.write(lesion, "lesion"),
            "flags": screening.cautions(lesion, mask, self.kind),
            "notes": [f"The lesion mask and its volumes are those of {corrected}."] if corrected else [],
        }


class SegmentTumour(SegmentLesions):
    """Find the whole tumour, on the scan's own voxels."""

    kind = "glioma"
    output_spec = SegmentOutputs

    class input_spec(SegmentInputs):
        model = model_card("glioma")

    def compute(self) -> dict[str, Any]:
        scan, network = files.read_scan(self.inputs.in_file), self.load_model().network
        mask, brain = files.read_brain_mask(self.inputs.mask_file, scan), files.read(self.inputs.brain_file)
        probability = segmentation.on_scan(segmentation.tumour_probability(brain, network), mask, scan.grid, self.kind)
        return self.segmented(probability, mask, network.architecture.recipe)


class SegmentWMH(SegmentLesions):
    """Measure the white matter's intensity, and then find its lesions, on the scan's own voxels."""

    kind = "wmh"

    class input_spec(SegmentInputs):
        model = model_card("wmh")
        tumour_mask = InputFile(desc="a tumour, which is not counted, nor is the brightness that runs on from it")

    class output_spec(SegmentOutputs):
        ventricles_file = File(exists=True, desc="the lateral ventricles")

    def compute(self) -> dict[str, Any]:
        scan, network = files.read_scan(self.inputs.in_file), self.load_model().network
        mask, flags = files.read_brain_mask(self.inputs.mask_file, scan), []
        found, ventricles = wmh.find_lesions(files.read(self.inputs.brain_file), network)
        probability = segmentation.on_scan(found, mask, scan.grid, self.kind)
        if (path := self.given("tumour_mask")) and (tumour := load_mask(Path(path), scan.grid)).data.any():
            zone = wmh.tumour_zone(probability, tumour)
            ml = (probability.data[zone] > 0.5).sum() * scan.grid.voxel_volume / 1000
            probability.data[zone] = 0
            message = f"{ml:.1f} mL in and around the tumour is not counted as white-matter lesion."
            flags += [] if self.given("corrected_mask") else [Flag("tumour_excluded", message)]
        if not ventricles.data.any():
            flags.append(Flag("no_ventricles", "No ventricles were found, so periventricular and deep volume are n/a."))
        results = self.segmented(probability, mask, network.architecture.recipe)
        return results | {"flags": results["flags"] + flags, "ventricles_file": files.write(ventricles, "ventricles")}


class MeasureLesion(Step):
    """Measure a lesion, and put a FLAIR scan's results on its own grid."""

    class input_spec(Inputs):
        source_file = required("the raw scan")
        mask_file = required("the working mask")
        probability_file = required("from SegmentTumour or SegmentWMH")
        lesion_file = required("from the same")
        ventricles_file = InputFile(desc="from SegmentWMH, for periventricular and deep volume")
        kind = lesion_kind()

    class output_spec(TraitedSpec):
        brain_mask = derivative("the brain mask")
        lesion_mask = derivative("the lesion")
        probability = derivative("the network's probability of lesion")
        volumes = derivative("TSV: the volume in mL, that of the largest part, and the number of parts")

    def compute(self) -> dict[str, Any]:
        grid, write = load_grid(Path(self.inputs.source_file)), files.image_derivative
        mask, lesion = files.read_mask(self.inputs.mask_file), files.read_mask(self.inputs.lesion_file)
        probability = files.read(self.inputs.probability_file).on_file_grid(grid, quantum=files.PROBABILITY)
        volumes = [extent.volume_rows(lesion, (kind := KINDS[self.inputs.kind]).region)]
        if ventricles := self.given("ventricles_file"):
            volumes.append(extent.depth_rows(lesion, files.read_mask(ventricles)))
        return {
            "brain_mask": write(mask.on_file_grid(grid), kind.brain_mask, Type="Brain"),
            "lesion_mask": write(lesion.on_file_grid(grid), kind.mask, Type="Lesion"),
            "probability": write(probability, kind.probability, files.PROBABILITY[0]),
            "volumes": files.table_derivative(pd.concat(volumes), kind.volumes),
        }


class LocateLesion(Step):
    """In each T1w scan of the session: the regions that a tumour touches, or white-matter lesions by lobe."""

    class input_spec(Inputs):
        brain_file = required("from Standardise")
        lesion_file = required("from SegmentTumour or SegmentWMH")
        kind = lesion_kind()
        t1ws = traits.Dict(
            traits.Str,
            traits.Tuple(InputFile, InputFile, InputFile),
            mandatory=True,
            desc="by each T1w scan's name, its bias-corrected head, brain mask and FreeSurfer ids",
        )

    class output_spec(TraitedSpec):
        regions = derivative("TSV: the volume in each region and, of a tumour, the share that it covers")
        transforms = derivatives("with one T1w scan, the rigid motion to it, as .txt and .mat")

    def compute(self) -> dict[str, Any]:
        brain, lesion, tables = files.read(self.inputs.brain_file), files.read_mask(self.inputs.lesion_file), []
        kind, locate = KINDS[self.inputs.kind], LOCATORS[self.inputs.kind]
        for name, (head_file, mask_file, labels_file) in self.inputs.t1ws.items():
            head, mask = files.load(head_file), files.load(mask_file, bool)
            box = bounding_box(mask.data)
            with naming(Path(head_file)):
                to_t1w = register_rigidly(brain, head.like(head.data * mask.data).crop(box))
            table = locate(lesion, to_t1w, files.load(labels_file, np.int16).crop(box))
            tables.append(table.assign(t1w=name)[["t1w", *table]])
        return {
            "regions": files.table_derivative(pd.concat(tables), kind.regions),
            "transforms": files.transform_derivatives(to_t1w, "FLAIR", "T1w", kind.tag) if len(tables) == 1 else [],
        }
