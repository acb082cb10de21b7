"""The steps that relate a T1w scan to templates."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, traits

from bids_app.anatomy import screening
from bids_app.image import registration
from bids_app.image.pose import require_possible_pose
from bids_app.interfaces import files
from bids_app.interfaces.base import Inputs, Step, derivatives, measures, required
from bids_app.io.images import load_grid
from bids_app.io.templates import BUNDLED, Space
from bids_app.schema import outputs
from bids_app.volume import Volume


class Register(Step):
    """Register a brain affinely to the bundled template, and refuse one that is not a whole T1w brain."""

    class input_spec(Inputs):
        brain_file = required("the brain, from CorrectBias")
        mask_file = required("the working mask")

    class output_spec(TraitedSpec):
        to_template = File(exists=True, desc="the ITK affine that resamples the scan to the template, as text")
        transforms = derivatives("that affine and its inverse, as .txt and .mat")
        fit = measures("template_overlap: Dice of the registered mask and the template's")

    def compute(self) -> dict[str, Any]:
        brain, template = files.read(self.inputs.brain_file), registration.load_template()
        affine = registration.register(brain, template)
        overlap = screening.template_overlap(files.read_mask(self.inputs.mask_file), affine, template)
        require_possible_pose(affine)
        screening.require_bright_white_matter(brain, affine, template)
        transforms = _both_ways(affine, BUNDLED)
        return {"to_template": transforms[0], "transforms": transforms, "fit": {"template_overlap": overlap}}


class ResampleToTemplates(Step):
    """Resample a scan's main results affinely to templates."""

    memory_gb = 1.3

    class input_spec(Inputs):
        preproc = required("the bias-corrected head")
        brain_mask = required("its brain mask, on the same grid")
        aparcaseg = required("its FreeSurfer ids")
        dseg = required("its tissue labels")
        to_template = required("its affine to the bundled template")
        spaces = traits.List(traits.Instance(Space), mandatory=True, desc="from io.templates.find_space")

    class output_spec(TraitedSpec):
        images = derivatives("the four images in each space")
        transforms = derivatives("to and from each template but the bundled one")

    def compute(self) -> dict[str, Any]:
        inputs = self.inputs
        head, mask = files.load(inputs.preproc), files.load(inputs.brain_mask, np.uint8)
        maps = {
            outputs.BRAIN_MASK: mask,
            outputs.APARCASEG: files.load(inputs.aparcaseg, np.int16),
            outputs.TISSUES: files.load(inputs.dseg, np.uint8),
        }
        affines, images, transforms = {BUNDLED: files.read_transform(inputs.to_template)}, [], []
        for space in inputs.spaces:
            if space.name not in affines:
                brain = head.like(head.data * mask.data)
                affines[space.name] = registration.register(brain, registration.load_template(space))
                transforms += _both_ways(affines[space.name], space.name)
            target = affines[space.name], load_grid(space.image)
            moved = registration.resample(head, *target)
            step = float(moved.data.max()) / 32000
            images.append(_write(moved.quantised(step, np.int16), space, outputs.PREPROC, step, SkullStripped=False))
            for ending, volume in maps.items():
                images.append(_write(registration.resample(volume, *target, labels=True), space, ending))
        return {"images": images, "transforms": transforms}


def _both_ways(affine: np.ndarray, template: str) -> list[Path]:
    return [
        *files.transform_derivatives(affine, "T1w", template),
        *files.transform_derivatives(np.linalg.inv(affine), template, "T1w"),
    ]


def _write(volume: Volume, space: Space, ending: str, step: float | None = None, **metadata: Any) -> Path:
    metadata["SpatialReference"] = space.uri
    if space.resolution:
        metadata["Resolution"] = f"TemplateFlow's resolution {space.resolution}"
    code = "mni" if space.name.startswith("MNI152") else "template"
    return files.image_derivative(volume, space.ending(ending), step, code, **metadata)
