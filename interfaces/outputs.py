"""The steps that write derivatives."""

from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.anatomy import bias, registration, tissues
from bids_app.interfaces.step import Step
from bids_app.io.atomic import atomic
from bids_app.io.derivatives import Derivatives
from bids_app.io.images import load_grid
from bids_app.io.templates import BUNDLED, Space
from bids_app.volume import Volume

THICKNESS_STEP_MM = 0.001


class WriteNative(Step):
    """Everything on the source's own grid."""

    gives = ("files",)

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
    ) -> list[Path]:
        grid, write = load_grid(derivatives.scan.path), derivatives.write_image
        files = _write_t1w(derivatives, bias.remove_bias(scan, field).on(grid), scale, "desc-preproc_T1w")
        files += write(mask.on(grid, "nearest"), "desc-brain_mask", Type="Brain")
        files += write(ids.on(grid, "nearest"), "seg-aparcaseg_dseg")
        files += write(tissues.tissue_labels(ids, mask).on(grid, "nearest"), "dseg")
        for tissue, probability in tissues.tissue_probabilities(probabilities, mask).items():
            files += write(probability.on(grid).quantised(1 / 255, np.uint8), f"label-{tissue}_probseg", 1 / 255)
        if table.loc[table["measure"] == "thickness", "value"].notna().any():
            stored = thickness.quantised(THICKNESS_STEP_MM, np.int16).on(grid, "nearest")
            files += write(stored, "thickness", THICKNESS_STEP_MM, Units="mm")
        return files + derivatives.write_table(table, "morph")


class WriteSpaces(Step):
    """The transforms, and the main images in each space asked for."""

    gives = ("files",)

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
    ) -> list[Path]:
        files, transforms = [], {BUNDLED: to_template}
        for space in spaces:
            if space.name not in transforms:
                transforms[space.name] = registration.register(brain, registration.load_template(space))
            target = transforms[space.name], load_grid(space.image)
            metadata = {"SpatialReference": space.name} if space.name != BUNDLED else {}
            metadata |= {"Resolution": f"TemplateFlow's resolution {space.resolution}"} if space.resolution else {}
            head = registration.resample(bias.remove_bias(scan, field), *target)
            files += _write_t1w(derivatives, head, scale, space.ending("desc-preproc_T1w"), **metadata)
            maps = {"desc-brain_mask": mask, "seg-aparcaseg_dseg": ids, "dseg": tissues.tissue_labels(ids, mask)}
            for ending, volume in maps.items():
                moved = registration.resample(volume, *target, labels=True)
                files += derivatives.write_image(moved, space.ending(ending), None, **metadata)
        for name, affine in transforms.items():
            for way, matrix in {f"from-T1w_to-{name}": affine, f"from-{name}_to-T1w": np.linalg.inv(affine)}.items():
                files.append(derivatives.path(f"{way}_mode-image_xfm.mat"))
                with atomic(files[-1]) as partial:
                    registration.save_transform(matrix, partial)
        return files


def _write_t1w(derivatives: Derivatives, head: Volume, scale: float, ending: str, **metadata: str) -> list[Path]:
    """In the source's intensity units."""
    step = max(2**-12, float(head.data.max()) / 32000)
    return derivatives.write_image(
        head.quantised(step, np.int16), ending, step * scale, SkullStripped=False, **metadata
    )
