"""Regions, measures and states in plain words."""

import re
from functools import cache

from bids_app.schema import labels
from bids_app.schema.lesions import WMH_REGIONS

STATES = {
    "missing": "not processed",
    "failed": "failed",
    "killed": "interrupted",
    "started": "unfinished",
    "outdated": "outdated",
    "flagged": "flagged",
    "done": "measured",
}  # the worst first
# Each with its unit and decimals.
MEASURES = {
    "volume": ("Volume", "mm³", 0),
    "thickness": ("Thickness", "mm", 2),
    "thickness_chord": ("Chord thickness", "mm", 2),
    "area": ("Area", "mm²", 0),
    "volume_ml": ("Volume", "mL", 2),
    "largest_component_ml": ("Largest part", "mL", 2),
    "dice": ("Dice", "", 2),
    "hd95": ("HD95", "mm", 1),
    "components": ("Separate parts", "", 0),
    "log_volume": ("Log volume", "ln mL", 2),
    "log_count": ("Log count", "", 2),
}
QUALITY = {
    "score": "Quality score",
    "snr": "Signal to noise",
    "cnr": "Contrast to noise",
    "wm_unevenness": "Unevenness of white matter",
    "grey_white_ratio": "Grey over white",
    "csf_white_ratio": "CSF over white",
    "wm_mean": "White-matter mean",
    "wm_sd": "White-matter SD",
    "template_overlap": "Overlap with the template",
    "mean_thickness": "Mean thickness (mm)",
    "surface_crossings": "Surface crossings (%)",
    "dice_cortex": "Dice of cortex",
    "dice_wm": "Dice of white matter",
    "dice_subcortical": "Dice of subcortical structures",
    "dice_parcels": "Dice of parcels",
}
REGIONS = {
    "ICV": "intracranial space",
    "Cortex": "whole cortex",
    "Lesion": "tumour",
    **{name: f"{name.removesuffix('WMH').replace('-', ' ').lower()}white-matter lesions" for name in WMH_REGIONS},
    "BrainSegVol": "brain with ventricles",
    "BrainSegVolNotVent": "brain without ventricles",
    "TotalGrayVol": "all grey matter",
    "SubCortGrayVol": "subcortical grey matter",
    "CerebralWhiteMatterVol": "all cerebral white matter",
    "lhCerebralWhiteMatterVol": "left white matter with lesions and callosum",
    "rhCerebralWhiteMatterVol": "right white matter with lesions and callosum",
    "Inf-Lat-Vent": "temporal horn of the ventricle",
    "VentralDC": "ventral diencephalon",
    "Accumbens-area": "accumbens",
    "WM-hypointensities": "white-matter hypointensities",
    "3rd-Ventricle": "third ventricle",
    "4th-Ventricle": "fourth ventricle",
    "Brain-Stem": "brainstem",
    "Insula-Lobe": "insular lobe",
    "bankssts": "banks of the superior temporal sulcus",
    "entorhinal": "entorhinal cortex",
    **{name: f"corpus callosum, {name[3:].replace('_', '-').lower()}" for name in labels.CALLOSUM_PARTS.values()},
}
# Other words by which people look for a region, by a part of its plain name.
SYNONYMS = {
    "intracranial": "head size etiv tiv",
    "whole cortex": "mean total cortical",
    "grey": "gray",
    "white-matter lesions": "hyperintensities hyperintensity",
    "precentral": "motor",
    "postcentral": "somatosensory",
    "pericalcarine": "visual",
    "transverse temporal": "auditory heschl",
    "pars opercularis": "broca inferior frontal",
    "pars triangularis": "broca inferior frontal",
    "pars orbitalis": "inferior frontal",
    "hippocampus": "hippocampal hippocampi",
    "cerebellum": "cerebellar",
    "ventricle": "ventricles ventricular csf",
    "pallidum": "globus pallidus",
}
PREFIXES = "caudal|rostral|anterior|posterior|superior|inferior|middle|lateral|medial|isthmus|pars|transverse"
SIDES = {"ctx-lh-": "left", "ctx-rh-": "right", "Left-": "left", "Right-": "right"}
CODES = re.compile(
    rf"(?<![\w-])({'|'.join(sorted({*labels.REGIONS, *WMH_REGIONS} - {'Cortex'}, key=len, reverse=True))})\b"
)


@cache
def region(name: str) -> str:
    start = next((own for own in SIDES if name.startswith(own)), "")
    rest = name.removeprefix(start)
    words = re.sub(rf"({PREFIXES}|(?:frontal|temporal)(?=pole))\B", r"\1 ", rest).replace("-", " ").lower()
    text = f"{SIDES.get(start, '')} {REGIONS.get(rest, words)}".strip()
    return text[0].upper() + text[1:]


def keywords(name: str) -> str:
    """What a search finds a region by, beside its plain name."""
    lobe = labels.PARCEL_LOBES.get(name[7:])
    others = (words for part, words in SYNONYMS.items() if part in region(name).lower())
    return " ".join([name, *([f"{lobe} lobe cortex"] if lobe else []), *others])


def measure(name: str) -> str:
    title, unit, _ = MEASURES.get(name, (name, "", 0))
    return f"{title} ({unit})" if unit else title


def quality(name: str) -> str:
    return QUALITY.get(name, name.replace("_", " ").capitalize())


def plain(text: str) -> str:
    """A message with plain words for FreeSurfer's names."""
    text = CODES.sub(lambda found: region(found[0]).lower(), text)
    return text.replace("thickness_chord", "chord thickness").replace(" log_", " log ")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
