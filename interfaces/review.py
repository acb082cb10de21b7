"""The steps that judge and picture the results. In the command, their failure never costs a measurement."""

from typing import Any

from nipype.interfaces.base import TraitedSpec, traits

from bids_app.anatomy import quality
from bids_app.anatomy.preindicator import Intensities
from bids_app.interfaces import files
from bids_app.interfaces.base import Inputs, Step, derivatives, flag_list, lesion_kind, measures, required
from bids_app.reports import figures
from bids_app.schema.lesions import KINDS


class AssessQuality(Step):
    """Measure a T1w scan's quality, and flag what is unusual."""

    class input_spec(Inputs):
        brain_file = required("the brain, from CorrectBias")
        white_level = traits.Float(mandatory=True, desc="from CorrectBias")
        scale = traits.Float(mandatory=True, desc="from Conform")
        fit = measures("from Register", mandatory=True)
        artefacts = measures("from FindFaults", mandatory=True)
        intensities = measures("from Normalise", mandatory=True)
        white_file = required("from Segment")
        labels_file = required("from Parcellate")
        white_area = traits.Float(mandatory=True, desc="from MeasureThickness")
        morph = required("from Tabulate")

    class output_spec(TraitedSpec):
        quality = measures("the QC measures")
        flags = flag_list("for the measures outside their usual range")

    def compute(self) -> dict[str, Any]:
        inputs, intensities = self.inputs, Intensities(**self.inputs.intensities)
        brain, ids, table = files.read(inputs.brain_file), files.read(inputs.labels_file), files.read_rows(inputs.morph)
        found = {
            "score": quality.quality_score(files.read(inputs.white_file), inputs.white_area),
            **quality.quality_measures(brain, ids, intensities, table),
            **inputs.fit,
            **inputs.artefacts,
            "wm_mean": intensities.wm_mean * inputs.white_level * inputs.scale,
            "wm_sd": intensities.wm_sd * inputs.white_level * inputs.scale,
        }
        return {"quality": found, "flags": quality.flags(found)}


class DrawAnatomy(Step):
    """Draw the figures of a T1w scan's report."""

    class input_spec(Inputs):
        in_file = required("the head, raw or conformed")
        mask_file = required("the working mask")
        field_file = required("from CorrectBias")
        brain_file = required("from CorrectBias")
        normalised_file = required("from Normalise")
        white_file = required("from Segment")
        cortex_file = required("from Segment")
        labels_file = required("from Parcellate")
        thickness_file = required("from MeasureThickness")
        has_thickness = traits.Bool(mandatory=True, desc="from Tabulate")

    class output_spec(TraitedSpec):
        figures = derivatives("WebP pictures")

    def compute(self) -> dict[str, Any]:
        inputs, read = self.inputs, files.read
        brain, ids = read(inputs.brain_file), read(inputs.labels_file)
        drawn = {
            "mask": figures.mask_figure(files.read_scan(inputs.in_file), files.read_mask(inputs.mask_file)),
            "bias": figures.bias_figure(brain, read(inputs.field_file)),
            "intensities": figures.intensity_figure(brain, read(inputs.normalised_file), ids),
            "outlines": figures.outline_figure(brain, read(inputs.white_file), read(inputs.cortex_file)),
            "parcels": figures.parcel_figure(brain, ids),
            "thumbnail": figures.thumbnail(brain, ids),
        }
        if inputs.has_thickness:
            drawn["thickness"] = figures.thickness_figure(brain, read(inputs.thickness_file))
        return {"figures": files.figure_derivatives(drawn)}


class DrawLesion(Step):
    """Draw the figures of a FLAIR scan's report."""

    class input_spec(Inputs):
        in_file = required("the head, raw or conformed")
        mask_file = required("its brain mask, on any grid")
        lesion_file = required("from SegmentTumour or SegmentWMH")
        kind = lesion_kind()

    class output_spec(TraitedSpec):
        figures = derivatives("WebP pictures")

    def compute(self) -> dict[str, Any]:
        scan, lesion = files.read_scan(self.inputs.in_file), files.read_mask(self.inputs.lesion_file)
        mask = files.read_brain_mask(self.inputs.mask_file, scan)
        drawn = {"mask": figures.mask_figure(scan, mask), "lesion": figures.lesion_figure(scan, mask, lesion)}
        tagged = {KINDS[self.inputs.kind].tag + name: figure for name, figure in drawn.items()}
        return {"figures": files.figure_derivatives(tagged, "FLAIR")}
