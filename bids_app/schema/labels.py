"""FreeSurfer's ids and names, and the classes that the networks predict."""

from typing import Literal, NamedTuple

import numpy as np

Tissue = Literal["GM", "WM", "CSF"]
TISSUE_INDEX: dict[Tissue, int] = {"GM": 1, "WM": 2, "CSF": 3}  # BIDS's standard indices


class Structure(NamedTuple):
    """A class of the anatomy network. Left and right share a class; a midline structure has one id."""

    name: str
    left: int
    right: int
    tissue: Tissue


STRUCTURES = (
    Structure("Unknown", 0, 0, "CSF"),
    Structure("Cerebral-Cortex", 3, 42, "GM"),
    Structure("Cerebral-White-Matter", 2, 41, "WM"),
    Structure("WM-hypointensities", 77, 77, "WM"),
    Structure("Corpus-Callosum", 251, 251, "WM"),
    Structure("Lateral-Ventricle", 4, 43, "CSF"),
    Structure("Inf-Lat-Vent", 5, 44, "CSF"),
    Structure("choroid-plexus", 31, 63, "CSF"),
    Structure("Thalamus", 10, 49, "GM"),
    Structure("Caudate", 11, 50, "GM"),
    Structure("Putamen", 12, 51, "GM"),
    Structure("Pallidum", 13, 52, "GM"),
    Structure("Accumbens-area", 26, 58, "GM"),
    Structure("VentralDC", 28, 60, "GM"),
    Structure("Hippocampus", 17, 53, "GM"),
    Structure("Amygdala", 18, 54, "GM"),
    Structure("3rd-Ventricle", 14, 14, "CSF"),
    Structure("4th-Ventricle", 15, 15, "CSF"),
    Structure("Brain-Stem", 16, 16, "WM"),
    Structure("Cerebellum-White-Matter", 7, 46, "WM"),
    Structure("Cerebellum-Cortex", 8, 47, "GM"),
    Structure("Optic-Chiasm", 85, 85, "WM"),
)
CLASS = {structure.name: index for index, structure in enumerate(STRUCTURES)}
TISSUE_CLASSES = {
    tissue: [index for index, structure in enumerate(STRUCTURES) if structure.tissue == tissue]
    for tissue in TISSUE_INDEX
}
OUTSIDE, CORTEX, WHITE, HYPOINTENSITY, CALLOSUM, VENTRICLE = range(6)
CEREBRAL_WHITE = [WHITE, HYPOINTENSITY, CALLOSUM]
SUBCORTICAL = ("Thalamus", "Caudate", "Putamen", "Pallidum", "Hippocampus", "Amygdala", "Accumbens-area")
CALLOSUM_PARTS = {
    251: "CC_Posterior",
    252: "CC_Mid_Posterior",
    253: "CC_Central",
    254: "CC_Mid_Anterior",
    255: "CC_Anterior",
}

# Desikan-Killiany parcels in FreeSurfer's order, each with its lobe.
PARCEL_LOBES = {
    "bankssts": "temporal",
    "caudalanteriorcingulate": "cingulate",
    "caudalmiddlefrontal": "frontal",
    "cuneus": "occipital",
    "entorhinal": "temporal",
    "fusiform": "temporal",
    "inferiorparietal": "parietal",
    "inferiortemporal": "temporal",
    "isthmuscingulate": "cingulate",
    "lateraloccipital": "occipital",
    "lateralorbitofrontal": "frontal",
    "lingual": "occipital",
    "medialorbitofrontal": "frontal",
    "middletemporal": "temporal",
    "parahippocampal": "temporal",
    "paracentral": "frontal",
    "parsopercularis": "frontal",
    "parsorbitalis": "frontal",
    "parstriangularis": "frontal",
    "pericalcarine": "occipital",
    "postcentral": "parietal",
    "posteriorcingulate": "cingulate",
    "precentral": "frontal",
    "precuneus": "parietal",
    "rostralanteriorcingulate": "cingulate",
    "rostralmiddlefrontal": "frontal",
    "superiorfrontal": "frontal",
    "superiorparietal": "parietal",
    "superiortemporal": "temporal",
    "supramarginal": "parietal",
    "frontalpole": "frontal",
    "temporalpole": "temporal",
    "transversetemporal": "temporal",
    "insula": "insula",
}
LEFT_PARCEL_IDS = np.array([number for number in range(1001, 1036) if number != 1004])  # 1004 is not cortex
RIGHT_PARCEL_IDS = LEFT_PARCEL_IDS + 1000
PARCEL_NAMES = {
    int(number): f"ctx-{hemisphere}-{name}"
    for hemisphere, ids in (("lh", LEFT_PARCEL_IDS), ("rh", RIGHT_PARCEL_IDS))
    for number, name in zip(ids, PARCEL_LOBES, strict=True)
}


def _aseg_names() -> dict[int, str]:
    names: dict[int, str] = {}
    for name, left, right, _ in STRUCTURES[WHITE:]:
        names |= {left: name} if left == right else {left: f"Left-{name}", right: f"Right-{name}"}
    return dict(sorted((names | CALLOSUM_PARTS).items()))


ASEG_NAMES = _aseg_names()
NAMES = ASEG_NAMES | PARCEL_NAMES
MAX_ID = 2035


def _cortical_groups() -> dict[str, list[int]]:
    """The whole cortex and each lobe, for both hemispheres together and for each."""
    members = {"Cortex": np.ones(len(PARCEL_LOBES), bool)}
    for lobe in ("frontal", "parietal", "temporal", "occipital", "cingulate", "insula"):
        members[f"{lobe.title()}-Lobe"] = np.array(list(PARCEL_LOBES.values())) == lobe
    groups: dict[str, list[int]] = {}
    for name, member in members.items():
        left, right = LEFT_PARCEL_IDS[member].tolist(), RIGHT_PARCEL_IDS[member].tolist()
        sided = "Cerebral-Cortex" if name == "Cortex" else name
        groups |= {name: left + right, f"Left-{sided}": left, f"Right-{sided}": right}
    return groups


def _whole_brain() -> dict[str, list[int]]:
    """FreeSurfer 7's sums. A hemisphere's white matter has its own hypointensities and half the callosum."""

    def both_sides(*names: str) -> list[int]:
        return sorted({number for name in names for number in STRUCTURES[CLASS[name]][1:3]})

    deep, shared = both_sides(*SUBCORTICAL, "VentralDC"), [77, *CALLOSUM_PARTS]
    grey, white = [*deep, *both_sides("Cerebellum-Cortex"), *PARCEL_NAMES], [2, 41, *shared]
    tissue = [*grey, *white, *both_sides("Cerebellum-White-Matter")]
    ventricles = both_sides("Lateral-Ventricle", "Inf-Lat-Vent", "choroid-plexus", "3rd-Ventricle", "4th-Ventricle")
    return {
        "BrainSegVol": tissue + ventricles,
        "BrainSegVolNotVent": tissue,
        "TotalGrayVol": grey,
        "SubCortGrayVol": deep,
        "CerebralWhiteMatterVol": white,
        "lhCerebralWhiteMatterVol": [2, *shared],
        "rhCerebralWhiteMatterVol": [41, *shared],
    }


# The regions of the tables, each with its ids.
WHOLE_BRAIN = _whole_brain()
CORTICAL_REGIONS = _cortical_groups() | {name: [number] for number, name in PARCEL_NAMES.items()}
REGIONS = CORTICAL_REGIONS | {name: [number] for number, name in ASEG_NAMES.items()} | WHOLE_BRAIN
SIDED_HYPOINTENSITIES = (78, 79)  # only in sums of volume; a label map has 77

# Ids that we do not predict, by the class that absorbs them: vessels, lesions, fifth ventricle, choroid plexus.
_ABSORBED = {
    CORTEX: range(1000, MAX_ID + 1),
    WHITE: (30, 62),
    HYPOINTENSITY: (25, 57, 78, 79, 80),
    CALLOSUM: tuple(CALLOSUM_PARTS),
    VENTRICLE: (72,),
    CLASS["choroid-plexus"]: (136, 137, 163, 164),
}


def inside_white(classes: np.ndarray) -> np.ndarray:
    """Where these classes are white matter, or a deep structure that the reports draw inside it."""
    return (classes >= WHITE) & (classes <= CLASS["VentralDC"])


def to_classes(ids: np.ndarray) -> np.ndarray:
    """The network's class for each FreeSurfer id."""
    table = np.zeros(MAX_ID + 2, np.uint8)
    for index, structure in enumerate(STRUCTURES):
        table[[structure.left, structure.right, *_ABSORBED.get(index, ())]] = index
    return table.take(ids, mode="clip")
