"""From a T1w scan's measurements to its table, without the values that the scan cannot give."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import TraitedSpec, traits

from bids_app.anatomy import artefacts, coverage, damage, morphometry
from bids_app.anatomy.withholding import Fault, withhold
from bids_app.interfaces import files
from bids_app.interfaces.base import Inputs, Step, derivative, flag_list, measures, required
from bids_app.schema import labels, outputs


class FindFaults(Step):
    """Find what spoils some of a scan's measurements: coarse voxels, a cut, damage, motion or contrast agent."""

    class input_spec(Inputs):
        source_file = required("the raw scan, whose name may have a ce- entity")
        in_file = required("the head, raw or conformed")
        mask_file = required("the working mask")
        to_template = required("from Register")
        normalised_file = required("from Normalise")
        labels_file = required("from Parcellate")
        icv = traits.Float(mandatory=True, desc="from SkullStrip")

    class output_spec(TraitedSpec):
        faults = traits.List(traits.Instance(Fault), desc="each with its flag and the regions that it spoils")
        artefacts = measures("ghosting and enhancement")

    def compute(self) -> dict[str, Any]:
        inputs = self.inputs
        scan, mask, ids = (
            files.read_scan(inputs.in_file),
            files.read_mask(inputs.mask_file),
            files.read(inputs.labels_file),
        )
        brain, classes = files.read(inputs.normalised_file).data, labels.to_classes(ids.data)
        found = {
            "ghosting": artefacts.ghosting(brain, mask.data, classes),
            "enhancement": artefacts.enhancement(brain, classes),
        }
        faults = [
            *coverage.find_gaps(scan, ids, stripped=bool(np.isnan(inputs.icv))),
            *damage.find_damage(scan, mask, ids, files.read_transform(inputs.to_template)),
            *artefacts.artefact_faults(found, named_enhanced="_ce-" in Path(inputs.source_file).name),
        ]
        return {"faults": faults, "artefacts": found}


class Tabulate(Step):
    """Make the table, with n/a for what a fault spoils."""

    class input_spec(Inputs):
        volumes_file = required("from Parcellate")
        thickness_rows = required("from MeasureThickness")
        icv = traits.Float(mandatory=True, desc="from SkullStrip")
        faults = traits.List(traits.Instance(Fault), mandatory=True, desc="from FindFaults")

    class output_spec(TraitedSpec):
        morph = derivative("TSV: region, measure and value")
        has_thickness = traits.Bool(desc="whether any region's thickness could be measured")
        flags = flag_list("why values are n/a")
        notes = traits.List(traits.Str, desc="says that a stripped scan has no ICV")

    def compute(self) -> dict[str, Any]:
        icv, faults = self.inputs.icv, self.inputs.faults
        volumes = morphometry.volume_rows(files.read_rows(self.inputs.volumes_file)["volume"].to_numpy(), icv)
        table = withhold(pd.concat([volumes, files.read_rows(self.inputs.thickness_rows)], ignore_index=True), faults)
        return {
            "morph": files.table_derivative(table, outputs.MORPH),
            "has_thickness": bool(table.loc[table["measure"] == "thickness", "value"].notna().any()),
            "flags": [fault.flag for fault in faults],
            "notes": ["The scan came without its skull, so ICV is n/a."] * bool(np.isnan(icv)),
        }
