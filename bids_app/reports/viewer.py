"""What the viewer of one scan is given: the stages' layers, and how to show them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bids_app.io.results import Results
from bids_app.io.transforms import load_transform
from bids_app.reports import names
from bids_app.reports.layers import DIFFERENCES, Layer, load_layers
from bids_app.schema import labels, outputs
from bids_app.schema.legends import colour_of
from bids_app.schema.lesions import LesionKind

Overlay = dict[str, Any]

WHITE, PIAL = "#4da3ff", "#ff5252"
LESIONS = {
    "glioma": ("Tumour", "g", "#ff9100"),
    "wmh": ("White-matter lesions", "w", "#ff4dd2"),
}  # each with its key and colour
DIFFERENCE_COLOURS = ("#ffd600", "#1a99ff", "#b066ff", "#ff3333")
VIRIDIS = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
BLUE_TO_RED = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")
DEEP = (*labels.SUBCORTICAL, "Lateral-Ventricle", "Cerebellum-Cortex", "Brain-Stem")  # those in the legend


def scan_layers(results: Results) -> dict[str, Layer]:
    """A later stage's layer replaces an earlier one's."""
    return {name: layer for path in results.figures(".layers") for name, layer in load_layers(path).items()}


def to_t1w(flair: Results, kind: LesionKind, t1w: str) -> np.ndarray | None:
    """The motion from a FLAIR to the T1w with this name, if it was registered to that."""
    path = flair.file(outputs.transform("FLAIR", "T1w", desc=kind.tag))
    current = flair.file(kind.regions) and t1w in flair.status.provenance["t1w_sha256"]
    return load_transform(path) if path and current else None


def describe_viewer(layers: Mapping[str, Layer]) -> dict[str, Any] | None:
    """A volume's `matrix` takes the head's voxels to its own, and a mesh's takes its points to the head's voxels."""
    if "head" not in layers:
        return None
    frame, placed = np.array(layers["head"]["affine"]), {}
    for name, layer in layers.items():
        matrix = np.linalg.solve(*(frame, layer["affine"])[:: 1 if "faces" in layer else -1])
        placed[name] = {key: own for key, own in layer.items() if key != "affine"} | {"matrix": matrix[:3].tolist()}
    regions = {}
    if "labels" in layers:
        values = {number: value for value, number in enumerate(layers["labels"]["ids"], 1)}
        regions = {
            name: [values[number] for number in ids if number in values]
            for name, ids in labels.REGIONS.items()
            if name not in labels.WHOLE_BRAIN
        }
    return {"toWorld": frame[:3].tolist(), "layers": placed, "overlays": _overlays(layers), "regions": regions}


def _overlays(layers: Mapping[str, Layer]) -> list[Overlay]:
    found = [_outline("mask", "Mask", "m", "#69f0ae") | {"on": len(layers) == 2}]  # if it is all that there is
    if "labels" in layers:
        found += [_borders(layers), _labels(layers["labels"]["ids"])]
    if "thickness" in layers:
        found.append(_scale("thickness", "Thickness", "t", VIRIDIS, (1, 5), "mm") | {"opacity": 0.9})
    if "bias" in layers:
        found.append(_scale("bias", "Bias field", "b", BLUE_TO_RED, (0.7, 1.3), "× gain"))
    for name in (own for own in layers if own in LESIONS):  # a FLAIR's viewer opens on the first
        found.append(_outline(name, *LESIONS[name]) | {"on": True, "first": "labels" not in layers})
    if "reference" in layers:
        found.append(_outline("reference", "Raters' reference", "r", "#18ffff"))
    if "freesurfer" in layers:
        legend = list(zip(DIFFERENCE_COLOURS, DIFFERENCES, strict=True))
        overlay = {"layer": "freesurfer", "title": "FreeSurfer differences", "key": "f", "opacity": 0.85}
        found.append(overlay | {"fills": legend, "legend": legend})
    return found


def _outline(layer: str, title: str, key: str, colour: str) -> Overlay:
    return {"layer": layer, "title": title, "key": key, "lines": [{"colour": colour}], "legend": [(colour, title)]}


def _borders(layers: Mapping[str, Layer]) -> Overlay:
    """The meshes or, without them, the labels' edges."""
    overlay = {"title": "Outlines", "key": "o", "on": True}
    if "surfaces" in layers:
        lines = [{"colour": PIAL, "mesh": "pial"}, {"colour": WHITE, "mesh": "white"}]
        legend = [(WHITE, "White surface"), (PIAL, "Pial surface")]
        return overlay | {"layer": "surfaces", "lines": lines, "legend": legend}
    classes = labels.to_classes(np.array([0, *layers["labels"]["ids"]]))
    inner = np.flatnonzero(labels.inside_white(classes)).tolist()
    outer = inner + np.flatnonzero(classes == labels.CORTEX).tolist()
    edges = [{"colour": PIAL, "values": outer}, {"colour": WHITE, "values": inner}]
    return overlay | {"layer": "labels", "lines": edges, "legend": [(WHITE, "White matter"), (PIAL, "Cortex")]}


def _labels(ids: list[int]) -> Overlay:
    """White matter has a name and no colour."""
    white = labels.STRUCTURES[labels.WHITE][1:3]
    fills = [(None if own in white else colour_of(own), names.region(labels.NAMES[own])) for own in ids]
    legend = [(colour_of(labels.STRUCTURES[labels.CLASS[name]].left), names.region(name)) for name in DEEP]
    return {"layer": "labels", "title": "Labels", "key": "l", "opacity": 0.5, "fills": fills, "legend": legend}


def _scale(layer: str, title: str, key: str, colours: tuple[str, ...], ends: tuple[float, float], unit: str) -> Overlay:
    scale = {"colours": colours, "ends": ends, "unit": unit}
    return {"layer": layer, "title": title, "key": key, "opacity": 0.6, "scale": scale}
