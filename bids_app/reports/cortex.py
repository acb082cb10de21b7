"""Values drawn on the inflated cortex."""

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from bids_app.group.fsaverage import load_mesh
from bids_app.surfaces.fsaverage import VERTICES
from bids_app.surfaces.mesh import directions

# Each with its hemisphere, and the way that the x axis points: towards the viewer or away.
VIEWS = {"Left lateral": (0, -1), "Left medial": (0, 1), "Right medial": (1, -1), "Right lateral": (1, 1)}
BELOW_THRESHOLD, UNTESTED = (0.86, 0.86, 0.86), (0.5, 0.5, 0.5)
BLUES, REDS = np.linspace(0, 0.36, 128), np.linspace(0.64, 1, 128)  # no pale middle, which would pass for grey


def cortex_figure(values: np.ndarray, passed: np.ndarray, title: str, scale: str, *, signed: bool) -> Figure:
    """Each vertex that has `passed` gets its value's colour. The rest are light grey, or dark where NaN.

    The faces are projected and sorted here, since Matplotlib's 3D axes take ten times as long.
    """
    mesh, limit = load_mesh("inflated"), max(np.nanmax(np.abs(values)), 1e-6)
    stops = colormaps["RdBu_r"](np.r_[BLUES, REDS] if signed else REDS)
    key = ScalarMappable(Normalize(-limit * signed, limit), ListedColormap(stops))
    colours = np.where(passed[:, None], key.to_rgba(np.nan_to_num(values))[:, :3], BELOW_THRESHOLD)
    colours = np.where(np.isnan(values)[:, None], UNTESTED, colours)[mesh.faces].mean(axis=1)
    a, b, c = mesh.points[mesh.faces.T]
    figure, normals = Figure((7.2, 1.75)), directions(np.cross(b - a, c - a))
    for place, (view, (hemisphere, toward)) in enumerate(VIEWS.items()):
        facing = toward * normals[:, 0]
        faces = np.flatnonzero((mesh.faces[:, 0] // VERTICES == hemisphere) & (facing > 0))
        faces = faces[np.argsort(toward * mesh.points[mesh.faces[faces, 0], 0])]
        lit = colours[faces] * (0.7 + 0.3 * facing[faces, None])
        corners = mesh.points[mesh.faces[faces], 1:] * [toward, 1]
        axes = figure.add_axes((0.225 * place, 0.1, 0.225, 0.76), aspect="equal")
        axes.add_collection(PolyCollection(corners, facecolors=lit, linewidths=0, antialiaseds=False))
        axes.margins(0.02)
        axes.set_axis_off()
        figure.text(0.225 * (place + 0.5), 0.04, view, ha="center")
    figure.text(0.01, 0.91, title)
    if passed.any():
        figure.colorbar(key, figure.add_axes((0.91, 0.12, 0.012, 0.72)), label=scale)
    return figure
