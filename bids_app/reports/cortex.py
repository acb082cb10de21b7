"""Values by parcel, drawn on the cortex with Nilearn."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from nilearn import datasets, plotting

from bids_app.schema import labels

# The parcel of each vertex of Nilearn's fsaverage5, model-labelled by scripts/label_surface.py. For display only.
SURFACE_LABELS = Path(__file__).with_name("fsaverage5_parcels.json")
VIEWS = (("left", "lateral"), ("left", "medial"), ("right", "medial"), ("right", "lateral"))


def cortex_figure(values: Mapping[str, float], title: str) -> Figure:
    """Regions without a value are grey."""
    vertex_ids, mesh = json.loads(SURFACE_LABELS.read_bytes()), datasets.load_fsaverage("fsaverage5")["inflated"]
    by_id = np.array([values.get(labels.PARCEL_NAMES.get(number, ""), np.nan) for number in range(labels.MAX_ID + 1)])
    limit = max(float(np.nanmax(np.abs(by_id))), 1e-6)
    figure = Figure((12, 2.7), 100)
    for place, (side, view) in enumerate(VIEWS):
        axes = figure.add_axes((0.225 * place, 0, 0.225, 0.92), projection="3d")
        vertices = by_id[vertex_ids[side]]
        plotting.plot_surf(
            mesh.parts[side], vertices, hemi=side, view=view, cmap="RdBu_r", vmin=-limit, vmax=limit,
            colorbar=False, avg_method="median", axes=axes, figure=figure,
        )  # fmt: skip
        axes.set_title(f"{side.title()} {view}", fontsize="small")
    figure.colorbar(
        ScalarMappable(Normalize(-limit, limit), "RdBu_r"), figure.add_axes((0.92, 0.12, 0.012, 0.76)), label=title
    )
    return figure
