"""The steps that measure a T1w scan. Except for the head and the bias field, images lie on the working mask's grid."""

from dataclasses import asdict
from typing import Any, get_args

import pandas as pd
from nipype.interfaces.base import File, TraitedSpec, traits

from bids_app.anatomy import aparcaseg, morphometry, preindicator, screening, segmentation, tissues
from bids_app.anatomy.chords import shortest_chords
from bids_app.anatomy.parcellation import parcellate
from bids_app.anatomy.probabilities import most_probable, white_and_cortex
from bids_app.anatomy.thickness import measure_thickness
from bids_app.image import bias, n4
from bids_app.interfaces import files
from bids_app.interfaces.base import (
    InputFile,
    Inputs,
    NetworkInputs,
    Step,
    measures,
    model_card,
    required,
)
from bids_app.schema import labels
from bids_app.settings import Normalisation


class PlacedBrainInputs(NetworkInputs):
    mask_file = required("the working mask")
    to_template = required("the affine to the bundled template, from Register")


class CorrectBias(Step):
    """Fit N4's bias field in the brain, and bring the corrected brain to the working grid."""

    class input_spec(Inputs):
        in_file = required("a T1w head, raw or conformed")
        mask_file = required("its brain mask, on any grid")

    class output_spec(TraitedSpec):
        field_file = File(exists=True, desc="the multiplicative field, at 7 mm")
        brain_file = File(exists=True, desc="the corrected brain, with white matter near 1")
        white_level = traits.Float(desc="the conformed intensity that became 1")

    def compute(self) -> dict[str, Any]:
        scan = files.read_scan(self.inputs.in_file)
        mask = files.read_brain_mask(self.inputs.mask_file, scan)
        screening.require_unsaturated(scan, mask)
        field = n4.fit_bias(scan, mask)
        head, level = preindicator.rescale(bias.remove_bias(scan, field, mask.grid), mask)
        return {
            "field_file": files.write(field, "field"),
            "brain_file": files.write(head.like(head.data * mask.data), "brain"),
            "white_level": level,
        }


class Normalise(Step):
    """Measure the tissues in a first segmentation, and make the brain look like the model's training data."""

    memory_gb = 1.8

    class input_spec(PlacedBrainInputs):
        brain_file = required("the brain, from CorrectBias")
        model = model_card("anatomy")
        normalisation = traits.Enum(*get_args(Normalisation), desc="the preindicator's form; by default the model's")

    class output_spec(TraitedSpec):
        out_file = File(exists=True, desc="the normalised brain")
        intensities = measures("the tissues' intensities before normalisation")

    def compute(self) -> dict[str, Any]:
        brain, mask = files.read(self.inputs.brain_file), files.read_mask(self.inputs.mask_file)
        model, to_template = self.load_model(), files.read_transform(self.inputs.to_template)
        form = self.given("normalisation") or model.card["recipe"]["normalisation"]
        classes = segmentation.first_pass(brain, mask.data, to_template, model.network)
        measured = preindicator.measure(brain, classes)
        preindicator.require_t1w(classes, measured)
        target = preindicator.Intensities(**model.card["statistics"])
        image = segmentation.normalise_for(model.network.architecture, brain, classes, measured, target, form)
        return {"out_file": files.write(image, "normalised"), "intensities": asdict(measured)}


class Segment(Step):
    """Give each voxel a probability for each structure, with left and right as one."""

    memory_gb = 1.8

    class input_spec(PlacedBrainInputs):
        in_file = required("the normalised brain")
        model = model_card("anatomy")

    class output_spec(TraitedSpec):
        probability_files = traits.List(File(exists=True), desc="one a structure, cropped to where it is not zero")
        tissue_files = traits.List(File(exists=True), desc="the probabilities of grey matter, white matter and CSF")
        white_file = File(exists=True, desc="the probability of cerebral white matter")
        cortex_file = File(exists=True, desc="the probability of cerebral cortex")
        estimate_file = File(exists=True, desc="thickness near the white surface; undefined if the model has none")

    def compute(self) -> dict[str, Any]:
        image, mask = files.read(self.inputs.in_file), files.read_mask(self.inputs.mask_file)
        to_template, network = files.read_transform(self.inputs.to_template), self.load_model().network
        found = segmentation.segment(image, mask.data, to_template, network)
        scores, estimate = found.probabilities, found.thickness(mask)
        white, cortex = white_and_cortex(scores, mask)
        return ({"estimate_file": files.write(estimate, "estimate")} if estimate else {}) | {
            "probability_files": files.write_probabilities(scores, mask),
            "tissue_files": [
                files.write(own, name) for name, own in tissues.tissue_probabilities(scores, mask).items()
            ],
            "white_file": files.write(white, "white"),
            "cortex_file": files.write(cortex, "cortex"),
        }


class Parcellate(Step):
    """Divide the cortex into parcels and the structures into sides, and sum their volumes."""

    memory_gb = 1.3

    class input_spec(PlacedBrainInputs):
        probability_files = traits.List(InputFile, mandatory=True, desc="from Segment")
        model = model_card("parcels")

    class output_spec(TraitedSpec):
        parcels_file = File(exists=True, desc="the nearest parcel of every voxel in the mask")
        labels_file = File(exists=True, desc="FreeSurfer's id of every voxel")
        volumes_file = File(exists=True, desc="TSV: the mm³ of each id")

    def compute(self) -> dict[str, Any]:
        mask, to_template = files.read_mask(self.inputs.mask_file), files.read_transform(self.inputs.to_template)
        probabilities = files.read_probabilities(self.inputs.probability_files, mask)
        classes = mask.holding(most_probable(probabilities))
        parcels = parcellate(classes, to_template, mask.data, self.load_model().network)
        ids, volumes = aparcaseg.label_and_measure(probabilities, parcels, mask, to_template)
        return {
            "parcels_file": files.write(mask.holding(parcels), "parcels"),
            "labels_file": files.write(ids, "labels"),
            "volumes_file": files.write_rows(pd.DataFrame({"volume": volumes}).reset_index(), "volumes"),
        }


class MeasureThickness(Step):
    """Measure the cortex along the white surface's normals, and by the paper's chords."""

    class input_spec(Inputs):
        white_file = required("the probability of cerebral white matter")
        cortex_file = required("the probability of cerebral cortex")
        estimate_file = InputFile(desc="the network's own estimate of thickness, from Segment")
        parcels_file = required("from Parcellate")
        labels_file = required("from Parcellate")

    class output_spec(TraitedSpec):
        thickness_file = File(exists=True, desc="millimetres, in each cortex voxel")
        unmasked_file = File(exists=True, desc="the same, in every voxel near the white surface")
        chords_file = File(exists=True, desc="the shortest chord through each cortex voxel, in mm")
        rows_file = File(exists=True, desc="TSV: each region's thickness")
        white_area = traits.Float(desc="of the white surface, in mm²")

    def compute(self) -> dict[str, Any]:
        parcels, ids = files.read(self.inputs.parcels_file), files.read(self.inputs.labels_file)
        maps = filter(None, map(self.given, ("white_file", "cortex_file", "estimate_file")))
        surface, thickness = measure_thickness(*map(files.read, maps))
        cortex = ids.like(labels.to_classes(ids.data) == labels.CORTEX)
        chords = shortest_chords(cortex)
        rows = pd.concat(
            [morphometry.thickness_rows(surface, parcels.data), morphometry.chord_rows(chords.data, ids.data)]
        )
        return {
            "thickness_file": files.write(thickness.like(thickness.data * cortex.data), "thickness"),
            "unmasked_file": files.write(thickness, "unmasked"),
            "chords_file": files.write(chords, "chords"),
            "rows_file": files.write_rows(rows, "thickness"),
            "white_area": float(surface.area.sum()),
        }
