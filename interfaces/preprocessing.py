"""The first steps of every scan."""

import math
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, cast

from nipype.interfaces.base import File, TraitedSpec, traits

from bids_app.errors import UnusableScanError
from bids_app.image import brainmask
from bids_app.image.conform import conform
from bids_app.interfaces import files
from bids_app.interfaces.base import InputFile, Inputs, NetworkInputs, Step, model_card, required
from bids_app.io.images import load_grid, load_volume, save_volume
from bids_app.io.scan import measurable_grid
from bids_app.lesions.screening import require_brain


class Conform(Step):
    """Check a scan, and give it one axis order and one intensity convention. No voxel is interpolated."""

    class input_spec(Inputs):
        in_file = required("a head or a stripped brain")
        contrast = traits.Enum("T1w", "FLAIR", usedefault=True, desc="sets the thickest slices that are accepted")

    class output_spec(TraitedSpec):
        out_file = File(exists=True, desc="the scan with its background at 0 and bright tissue near 1")
        scale = traits.Float(desc="the intensity that became 1")

    def compute(self) -> dict[str, Any]:
        measurable_grid(path := Path(self.inputs.in_file), self.inputs.contrast)
        scan, scale = conform(load_volume(path))
        return {"out_file": files.write(scan, "conformed"), "scale": scale}


class SkullStrip(Step):
    """Find the brain and the intracranial volume, in any contrast."""

    class input_spec(NetworkInputs):
        in_file = required("a head, raw or conformed")
        model = model_card("brainmask")
        corrected_mask = InputFile(desc="a brain mask to use in place of the network's")
        tumour = traits.Bool(False, usedefault=True, desc="keep more of a stripped scan, where a tumour may lie")
        screen = traits.Bool(False, usedefault=True, desc="refuse a FLAIR with a wrong header, or a head-sized mask")

    class output_spec(TraitedSpec):
        mask_file = File(exists=True, desc="the brain mask on the input's grid")
        working_mask = File(exists=True, desc="the same on the working grid: 1 mm, cropped to the brain")
        icv = traits.Float(desc="mm³ inside the skull; NaN for a scan that came without it")
        intracranial_file = File(exists=True, desc="that space at 1 mm; undefined for such a scan")
        notes = traits.List(traits.Str, desc="names a corrected mask")

    def compute(self) -> dict[str, Any]:
        scan, network = files.read_scan(self.inputs.in_file), self.load_model().network
        corrected, found = self.given("corrected_mask"), None
        drawn = files.read_brain_mask(corrected, scan) if corrected else None
        with suppress(UnusableScanError) if drawn else nullcontext():  # finding no brain may be why the mask was drawn
            found = brainmask.strip_skull(scan, network, tumour=self.inputs.tumour)
        mask = drawn or cast(brainmask.BrainMask, found).mask
        if self.inputs.screen:
            require_brain(scan, mask, corrected=bool(corrected))
        save_volume(
            mask.on_file_grid(load_grid(Path(self.inputs.in_file))), mask_file := Path("brain_mask.nii").absolute()
        )
        results = {
            "mask_file": mask_file,
            "working_mask": files.write(mask, "working_mask"),
            "icv": found.icv if found else math.nan,
            "notes": [f"The brain mask is {corrected}."] if corrected else [],
        }
        if found and found.intracranial:
            results["intracranial_file"] = files.write(found.intracranial, "intracranial")
        return results
