"""GIFTI meshes, vertex maps and labels."""

from pathlib import Path

import nibabel as nib
import numpy as np


def load_arrays(path: Path) -> list[np.ndarray]:
    return [array.data for array in nib.GiftiImage.from_filename(path).darrays]
