"""From the working grid to the derivatives."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import TraitedSpec, traits

from bids_app.anatomy import tissues
from bids_app.image import bias
from bids_app.image.morphology import dilated
from bids_app.interfaces import files
from bids_app.interfaces.base import InputFile, Inputs, Step, derivative, derivatives, required
from bids_app.io.images import load_grid
from bids_app.io.working_maps import WorkingMaps, save_maps
from bids_app.schema import outputs

THICKNESS_MM = (0.001, np.int16)


class ResampleToScan(Step):
    """Put a T1w scan's results on its own grid."""

    class input_spec(Inputs):
        source_file = required("the raw scan")
        conformed_file = required("from Conform")
        scale = traits.Float(mandatory=True, desc="from Conform")
        field_file = required("from CorrectBias")
        mask_file = required("the working mask")
        intracranial_file = InputFile(desc="from SkullStrip")
        tissue_files = traits.List(InputFile, mandatory=True, desc="from Segment")
        labels_file = required("from Parcellate")
        thickness_file = required("from MeasureThickness")
        has_thickness = traits.Bool(mandatory=True, desc="from Tabulate")

    class output_spec(TraitedSpec):
        preproc = derivative("the bias-corrected head, in the source's intensity units")
        brain_mask = derivative("the brain mask")
        intracranial_mask = derivative("the space that ICV measures; undefined for a stripped scan")
        aparcaseg = derivative("FreeSurfer's ids")
        dseg = derivative("1 grey matter, 2 white matter, 3 CSF")
        tpms = derivatives("the probabilities of those three")
        thickness = derivative("millimetres, in each cortex voxel; undefined if the scan cannot give thickness")

    def compute(self) -> dict[str, Any]:
        inputs, write = self.inputs, files.image_derivative
        grid = load_grid(Path(inputs.source_file))
        mask, ids = files.read_mask(inputs.mask_file), files.read(inputs.labels_file)
        head = bias.remove_bias(files.read(inputs.conformed_file), files.read(inputs.field_file))
        step = max(2**-12, float(head.data.max()) / 32000)
        head = head.quantised(step, np.int16).on_file_grid(grid)
        results = {
            "preproc": write(head, outputs.PREPROC, step * inputs.scale, SkullStripped=False),
            "brain_mask": write(mask.on_file_grid(grid), outputs.BRAIN_MASK, Type="Brain"),
            "aparcaseg": write(ids.on_file_grid(grid), outputs.APARCASEG),
            "dseg": write(tissues.tissue_labels(ids, mask).on_file_grid(grid), outputs.TISSUES),
            "tpms": [
                write(files.read(path).on_file_grid(grid, "linear", files.PROBABILITY), ending, files.PROBABILITY[0])
                for path, ending in zip(inputs.tissue_files, outputs.TISSUE_PROBABILITIES.values(), strict=True)
            ],
        }
        if intracranial := self.given("intracranial_file"):
            results["intracranial_mask"] = write(
                files.read_mask(intracranial).on_file_grid(grid), outputs.INTRACRANIAL_MASK, Type="ROI"
            )
        if inputs.has_thickness:
            thickness = files.read(inputs.thickness_file).on_file_grid(grid, quantum=THICKNESS_MM)
            results["thickness"] = write(thickness, outputs.THICKNESS, THICKNESS_MM[0], Units="mm")
        return results


class KeepMaps(Step):
    """Keep the 1 mm maps from which the surfaces are built, now or in a later run."""

    class input_spec(Inputs):
        white_file = required("from Segment")
        cortex_file = required("from Segment")
        labels_file = required("from Parcellate")
        unmasked_file = required("from MeasureThickness")
        chords_file = required("from MeasureThickness")
        has_thickness = traits.Bool(mandatory=True, desc="from Tabulate")

    class output_spec(TraitedSpec):
        working_maps = derivative("a 4D image; undefined if the scan cannot give thickness")

    def compute(self) -> dict[str, Any]:
        inputs = self.inputs
        if not inputs.has_thickness:
            return {}
        paths = inputs.white_file, inputs.cortex_file, inputs.unmasked_file, inputs.chords_file
        ids, (white, cortex, thickness, chords) = (
            files.read(inputs.labels_file),
            (files.read(own).data for own in paths),
        )
        near = dilated(dilated(dilated(white > 0.25)))  # the rest is not needed, and would not compress
        maps = WorkingMaps(ids.affine, ids.data, white, cortex, thickness * near, chords)
        save_maps(maps, path := Path(outputs.WORKING_MAPS).absolute())
        return {"working_maps": path}
