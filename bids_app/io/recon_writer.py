"""Writing the files of a FreeSurfer subject folder."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import affines, freesurfer

from bids_app import __version__
from bids_app.io.images import save_image
from bids_app.schema.legends import Legend
from bids_app.volume import Grid

SHAPE = (256, 256, 256)
LIA = np.array([[-1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
MNI305_TO_MNI152 = affines.from_matvec(
    np.array([[0.9975, -0.0073, 0.0176], [0.0146, 1.0009, -0.0024], [-0.0130, -0.0093, 0.9971]]),
    [-0.0429, 1.5496, 1.1840],
)


@dataclass(frozen=True)
class SubjectFolder:
    """Points are given in scanner RAS mm. Surface files hold them less `centre`, the middle of the volumes."""

    path: Path
    centre: np.ndarray

    @property
    def grid(self) -> Grid:
        """FreeSurfer's conformed one."""
        return Grid(SHAPE, affines.from_matvec(LIA, self.centre - LIA @ np.divide(SHAPE, 2)))

    def volume(self, data: np.ndarray, name: str, *copies: str) -> None:
        save_image(nib.MGHImage(data, self.grid.affine), path := self._file(f"mri/{name}.mgz"))
        for copy in copies:
            shutil.copyfile(path, path.with_stem(copy))

    def talairach(self, to_mni152: np.ndarray) -> None:
        rows = "\n".join(
            " ".join(f"{own:.6f}" for own in row) for row in np.linalg.solve(MNI305_TO_MNI152, to_mni152)[:3]
        )
        text = f"MNI Transform File\n\nTransform_Type = Linear;\nLinear_Transform =\n{rows};\n"
        self._file("mri/transforms/talairach.xfm").write_text(text)

    def surface(self, name: str, points: np.ndarray, faces: np.ndarray) -> None:
        geometry: dict[str, object] = {
            "head": [2, 0, 20],
            "valid": "1  # volume info valid",
            "filename": "../mri/orig.mgz",
        }
        geometry |= {"volume": SHAPE, "voxelsize": (1, 1, 1), "cras": self.centre}
        geometry |= dict(zip(("xras", "yras", "zras"), LIA.T, strict=True))
        moved = points if "sphere" in name else points - self.centre
        freesurfer.write_geometry(
            self._file(f"surf/{name}"), moved, faces, f"created by bids_app {__version__}", geometry
        )

    def vertex_map(self, name: str, values: np.ndarray) -> None:
        freesurfer.write_morph_data(self._file(f"surf/{name}"), values, 2 * len(values) - 4)

    def label(self, name: str, points: np.ndarray, where: np.ndarray) -> None:
        rows = np.c_[np.flatnonzero(where), points[where] - self.centre].tolist()
        lines = "".join(f"{vertex:.0f} {x:.3f} {y:.3f} {z:.3f} 0\n" for vertex, x, y, z in rows)
        self._file(f"label/{name}.label").write_text(f"#!ascii label, vox2ras=TkReg\n{len(rows)}\n{lines}")

    def annotation(self, name: str, parcels: np.ndarray, legend: Legend) -> None:
        """The format knows a parcel by its colour, so colours are nudged until they differ."""
        numbers, codes = range(max(legend.names) + 1), [0]
        for number in numbers:
            code = int(legend.colours.get(number, "#010101")[1:], 16)
            while code in codes:
                code = (code + 1) % 2**24
            codes.append(code)
        table = np.array([[*code.to_bytes(3), 0] for code in codes[1:]])
        names = [one_word(legend.names.get(number, f"unused{number}")) for number in numbers]
        freesurfer.write_annot(self._file(f"label/{name}.annot"), parcels, table, names)

    def stats(self, name: str, measures: Iterable[Sequence[object]], columns: str, rows: Iterable[Sequence]) -> None:
        """A measure is its structure, short name, description, value and unit."""
        lines = [f"# generating_program bids_app {__version__}", f"# subjectname {self.path.name}"]
        lines += [f"# Measure {', '.join(map(_cell, measure))}" for measure in measures]
        lines += [f"# ColHeaders {columns}", *(" ".join(map(_cell, row)) for row in rows)]
        self._file(f"stats/{name}.stats").write_text("\n".join(lines) + "\n", "utf-8")

    def _file(self, name: str) -> Path:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        return self.path / name


def one_word(name: str) -> str:
    """In ASCII, as FreeSurfer's formats need."""
    return name.encode("ascii", "backslashreplace").decode().replace(" ", "_")


def _cell(value: object) -> str:
    return f"{value:.4f}" if isinstance(value, float) else str(value)
