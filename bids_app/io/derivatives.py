"""The names, sidecars and dataset-level files of the BIDS-Derivatives folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import scipy

from bids_app import __version__
from bids_app.errors import UsageError
from bids_app.io.atomic import atomic, write_json, write_text
from bids_app.io.images import save_volume
from bids_app.io.scan import Scan
from bids_app.io.tables import write_table
from bids_app.schema import labels
from bids_app.volume import Volume

PROBABILITY = (1 / 255, np.uint8)  # the step and type that store one
RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
# BIDS has no names yet for these.
UNNAMED = (
    "*.html",
    "figures",
    "group",
    "*_morph.*",
    "*_thickness.*",
    "*_xfm.*",
    "*_status.json",
    "*_agreement.*",
    "*_lesion.*",
    "slurm",
)


@dataclass(frozen=True)
class Derivatives:
    """Where one scan's outputs go. Each method returns the files that it wrote."""

    root: Path
    scan: Scan

    def path(self, ending: str) -> Path:
        return self.root / f"{self.scan.prefix}_{ending}"

    def figure(self, name: str) -> Path:
        return figure_path(self.root, self.scan.prefix, name, self.scan.suffix)

    def write_image(self, volume: Volume, ending: str, step: float | None = None, **metadata: object) -> list[Path]:
        image, sidecar = self.path(f"{ending}.nii.gz"), self.path(f"{ending}.json")
        with atomic(image) as partial:
            save_volume(volume, partial, step)
        write_json(sidecar, {"Sources": [f"bids:raw:{quote(self.scan.relative.as_posix())}"], **metadata})
        return [image, sidecar]

    def write_transform(self, moving_to_fixed: np.ndarray, way: str) -> list[Path]:
        """The ITK affine with which `antsApplyTransforms` resamples a moving image to the fixed space."""
        path, pull = self.path(f"{way}_mode-image_xfm.mat"), RAS_TO_LPS @ np.linalg.inv(moving_to_fixed) @ RAS_TO_LPS
        fields = {"AffineTransform_double_3_3": np.append(pull[:3, :3], pull[:3, 3]), "fixed": np.zeros(3)}
        with atomic(path) as partial:
            scipy.io.savemat(partial, fields, format="4", oned_as="column")
        return [path]

    def write_table(self, table: pd.DataFrame, ending: str) -> list[Path]:
        write_table(table, self.path(f"{ending}.tsv"))
        return [self.path(f"{ending}.tsv")]


def figure_path(root: Path, prefix: Path, name: str, suffix: str = "T1w") -> Path:
    return root / prefix.parts[0] / "figures" / f"{prefix.name}_desc-{name}_{suffix}.webp"


def describe_dataset(output_dir: Path, bids_dir: Path) -> None:
    """Write the top-level files, unless the folder is some other dataset's."""
    description = output_dir / "dataset_description.json"
    raw, ours = bids_dir.resolve(), output_dir.resolve()
    in_raw = ours.is_relative_to(raw) and (ours == raw or ours.relative_to(raw).parts[0].startswith("sub-"))
    if in_raw or (description.exists() and not is_our_dataset(output_dir)):
        raise UsageError(f"{output_dir} holds another dataset. Choose a new folder, such as derivatives/bids_app")
    write_json(
        description,
        {
            "Name": "bids_app morphometry",
            "BIDSVersion": "1.10.0",
            "DatasetType": "derivative",
            "GeneratedBy": [{"Name": "bids_app", "Version": __version__}],
            "DatasetLinks": {"raw": bids_dir.resolve().as_uri()},
        },
    )
    ignore = output_dir / ".bidsignore"
    listed = ignore.read_text().splitlines() if ignore.exists() else []
    write_text(ignore, "".join(f"{line}\n" for line in dict.fromkeys([*listed, *UNNAMED])))
    write_table(pd.DataFrame(labels.NAMES.items(), columns=["index", "name"]), output_dir / "seg-aparcaseg_dseg.tsv")


def is_our_dataset(folder: Path) -> bool:
    try:
        description = folder / "dataset_description.json"
        return bool(json.loads(description.read_bytes())["GeneratedBy"][0]["Name"] == "bids_app")
    except (OSError, ValueError, LookupError, TypeError):
        return False
