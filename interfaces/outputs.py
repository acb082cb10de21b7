"""The steps that write derivatives."""

from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.anatomy import tissues
from bids_app.image import bias, registration
from bids_app.interfaces.step import Findings, Step
from bids_app.io.derivatives import PROBABILITY, Derivatives
from bids_app.io.images import load_grid
from bids_app.io.templates import BUNDLED, Space
from bids_app.volume import Grid, Volume

THICKNESS_MM = (0.001, np.int16)


class WriteNative(Step):
    """Everything on the source's own grid."""

    gives = ("findings",)

    @staticmethod
    def compute(
        derivatives: Derivatives,
        scan: Volume,
        scale: float,
        field: Volume,
        mask: Volume,
        probabilities: np.ndarray,
        ids: Volume,
        thickness: Volume,
        table: pd.DataFrame,
    ) -> Findings:
        grid, write = load_grid(derivatives.scan.path), derivatives.write_image
        files = _write_t1w(derivatives, bias.remove_bias(scan, field), grid, scale, "desc-preproc_T1w")
        files += write(mask.filed(grid), "desc-brain_mask", Type="Brain")
        files += write(ids.filed(grid), "seg-aparcaseg_dseg")
        files += write(tissues.tissue_labels(ids, mask).filed(grid), "dseg")
        for tissue, probability in tissues.tissue_probabilities(probabilities, mask).items():
            files += write(probability.filed(grid, "linear", PROBABILITY), f"label-{tissue}_probseg", PROBABILITY[0])
        if table.loc[table["measure"] == "thickness", "value"].notna().any():
            files += write(thickness.filed(grid, quantum=THICKNESS_MM), "thickness", THICKNESS_MM[0], Units="mm")
        return Findings(files + derivatives.write_table(table, "morph"))


class WriteSpaces(Step):
    """The transforms, and the main images in each space asked for."""

    gives = ("findings",)

    @staticmethod
    def compute(
        derivatives: Derivatives,
        spaces: tuple[Space, ...],
        scan: Volume,
        scale: float,
        field: Volume,
        brain: Volume,
        mask: Volume,
        ids: Volume,
        to_template: np.ndarray,
    ) -> Findings:
        files, transforms = [], {BUNDLED: to_template}
        for space in spaces:
            if space.name not in transforms:
                transforms[space.name] = registration.register(brain, registration.load_template(space))
            target = transforms[space.name], load_grid(space.image)
            metadata = {"SpatialReference": space.name} if space.name != BUNDLED else {}
            metadata |= {"Resolution": f"TemplateFlow's resolution {space.resolution}"} if space.resolution else {}
            head = registration.resample(bias.remove_bias(scan, field), *target)
            files += _write_t1w(derivatives, head, head.grid, scale, space.ending("desc-preproc_T1w"), **metadata)
            maps = {"desc-brain_mask": mask, "seg-aparcaseg_dseg": ids, "dseg": tissues.tissue_labels(ids, mask)}
            for ending, volume in maps.items():
                moved = registration.resample(volume, *target, labels=True)
                files += derivatives.write_image(moved, space.ending(ending), None, **metadata)
        for name, affine in transforms.items():
            files += derivatives.write_transform(affine, f"from-T1w_to-{name}")
            files += derivatives.write_transform(np.linalg.inv(affine), f"from-{name}_to-T1w")
        return Findings(files)


def _write_t1w(
    derivatives: Derivatives, head: Volume, grid: Grid, scale: float, ending: str, **metadata: str
) -> list[Path]:
    """In the source's intensity units."""
    step = max(2**-12, float(head.data.max()) / 32000)
    return derivatives.write_image(
        head.quantised(step, np.int16).filed(grid), ending, step * scale, SkullStripped=False, **metadata
    )
