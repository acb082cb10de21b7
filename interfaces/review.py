"""The step that judges the results. In the command, its failure never costs a measurement."""

from typing import Any

from nipype.interfaces.base import TraitedSpec, traits

from bids_app.anatomy import quality
from bids_app.anatomy.preindicator import Intensities
from bids_app.interfaces import files
from bids_app.interfaces.base import Inputs, Step, flag_list, measures, required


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
