"""ITK's affine transform files. Our affines map moving to fixed RAS+ millimetres; ITK's map fixed to moving LPS+."""

from pathlib import Path

import numpy as np
import scipy
from nibabel import affines

RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
KIND = "AffineTransform_double_3_3"


def save_transform(moving_to_fixed: np.ndarray, path: Path) -> None:
    """As `.txt` or `.mat`. With it, `antsApplyTransforms` resamples a moving image to the fixed space."""
    pull = RAS_TO_LPS @ np.linalg.inv(moving_to_fixed) @ RAS_TO_LPS
    parameters = np.append(pull[:3, :3], pull[:3, 3])
    if path.suffix == ".mat":
        scipy.io.savemat(path, {KIND: parameters, "fixed": np.zeros(3)}, format="4", oned_as="column")
        return
    path.write_text(
        f"#Insight Transform File V1.0\n#Transform 0\nTransform: {KIND}\n"
        f"Parameters: {' '.join(map(repr, parameters.tolist()))}\nFixedParameters: 0 0 0\n"
    )


def load_transform(path: Path) -> np.ndarray:
    """From a `.txt` file."""
    fields = dict(line.split(":", 1) for line in path.read_text().splitlines() if ":" in line)
    parameters, centre = (np.array(fields[name].split(), float) for name in ("Parameters", "FixedParameters"))
    matrix = parameters[:9].reshape(3, 3)
    pull = affines.from_matvec(matrix, parameters[9:] + centre - matrix @ centre)
    return RAS_TO_LPS @ np.linalg.inv(pull) @ RAS_TO_LPS
