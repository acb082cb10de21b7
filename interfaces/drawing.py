"""The steps that draw what the reports show. In the command, their failure never costs a measurement."""

from typing import Any

from nipype.interfaces.base import TraitedSpec, traits

from bids_app.image.bias import field_on
from bids_app.interfaces import files
from bids_app.interfaces.base import Inputs, Step, derivatives, lesion_kind, required
from bids_app.reports import figures, layers
from bids_app.reports.mosaic import Mosaic
from bids_app.schema.lesions import KINDS
from bids_app.volume import Volume


class HeadInputs(Inputs):
    in_file = required("the head, raw or conformed")
    mask_file = required("its brain mask, on any grid")


class Drawn(TraitedSpec):
    figures = derivatives("WebP pictures, and layers for the report's viewer")


class DrawHead(Step):
    """Draw a scan and its brain mask. That needs no later step, so a scan that is refused still has a picture."""

    class input_spec(HeadInputs):
        kind = traits.Enum(*KINDS, desc="for a FLAIR scan, the kind of lesion, which names the files")

    output_spec = Drawn

    def compute(self) -> dict[str, Any]:
        (head, mask), kind = _near_brain(self.inputs), self.given("kind")
        head = figures.in_greys(head, mask, "FLAIR" if kind else "T1w")
        picture = Mosaic.through(mask.data).picture(head.data, outlined=mask.data)
        drawn = {"head": layers.grey_layer(head), "mask": layers.index_layer(mask)}
        return {"figures": files.figure_derivatives("head", drawn, {"mask": picture}, kind)}


class DrawAnatomy(Step):
    """Draw a T1w scan's labels, thickness, bias field and intensities."""

    class input_spec(HeadInputs):
        field_file = required("from CorrectBias")
        brain_file = required("from CorrectBias")
        normalised_file = required("from Normalise")
        labels_file = required("from Parcellate")
        thickness_file = required("from MeasureThickness")
        has_thickness = traits.Bool(mandatory=True, desc="from Tabulate")

    output_spec = Drawn

    def compute(self) -> dict[str, Any]:
        inputs, read = self.inputs, files.read
        (head, mask), ids, field = _near_brain(inputs), read(inputs.labels_file), read(inputs.field_file)
        corrected = figures.in_greys(head.like(head.data / field_on(field, head.grid)), mask, "T1w")
        pictures = figures.anatomy_pictures(corrected, mask, ids)
        pictures["intensities"] = figures.intensity_picture(read(inputs.brain_file), read(inputs.normalised_file), ids)
        coarse = mask.at_spacing(2, "nearest")
        drawn = {
            "labels": layers.label_layer(ids),
            "bias": layers.index_layer(coarse.like(field_on(field, coarse.grid) * coarse.data), layers.GAIN_STEP),
        }
        if inputs.has_thickness:
            drawn["thickness"] = layers.index_layer(read(inputs.thickness_file), layers.THICKNESS_STEP_MM)
        return {"figures": files.figure_derivatives("anatomy", drawn, pictures)}


class DrawLesion(Step):
    """Draw a FLAIR scan's lesions, and find a tumour's side."""

    class input_spec(HeadInputs):
        lesion_file = required("from SegmentTumour or SegmentWMH")
        kind = lesion_kind()

    output_spec = Drawn

    def compute(self) -> dict[str, Any]:
        (head, mask), lesion = _near_brain(self.inputs), files.read_mask(self.inputs.lesion_file)
        layer, kind = layers.index_layer(lesion), self.inputs.kind
        if kind == "glioma":
            layer["left_share"] = figures.left_share(head, mask, lesion)
        pictures = figures.lesion_pictures(figures.in_greys(head, mask, "FLAIR"), mask, lesion)
        return {"figures": files.figure_derivatives("lesion", {kind: layer}, pictures, kind)}


def _near_brain(inputs: HeadInputs) -> tuple[Volume, Volume]:
    scan = files.read_scan(inputs.in_file)
    return figures.near_brain(scan, files.read_brain_mask(inputs.mask_file, scan))
