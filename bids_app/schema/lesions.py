"""The kinds of lesion: the names of their records and outputs, and the regions of their tables."""

from dataclasses import dataclass

from bids_app.schema import outputs
from bids_app.settings import Lesion


@dataclass(frozen=True)
class LesionKind:
    """A FLAIR scan can have both kinds, so no name is shared."""

    record: str
    raters_record: str
    label: str
    region: str  # all of its lesions, in its table
    tag: str  # sets its figures, transforms and group tables apart
    brain_mask: str
    volumes: str
    regions: str
    scores: str

    def image(self, suffix: str, desc: str = "") -> str:
        return f"label-{self.label}_{f'desc-{desc}_' if desc else ''}{suffix}.nii.gz"

    @property
    def mask(self) -> str:
        return self.image("mask")

    @property
    def probability(self) -> str:
        return self.image("probseg")

    @property
    def drawn(self) -> tuple[str, str]:
        """The endings of a mask that someone drew."""
        return self.mask, self.image("mask", "*")


GLIOMA = LesionKind(
    record="FLAIR",
    raters_record="raters",
    label="L",
    region="Lesion",
    tag="",
    brain_mask=outputs.FLAIR_BRAIN_MASK,
    volumes=outputs.LESION_VOLUMES,
    regions=outputs.LESION_REGIONS,
    scores=outputs.RATER_SCORES,
)
WMH = LesionKind(
    record="WMH",
    raters_record="WMHraters",
    label="WMH",
    region="WMH",
    tag="wmh",
    brain_mask="desc-wmhbrain_mask.nii.gz",
    volumes=f"label-WMH_{outputs.LESION_VOLUMES}",
    regions=f"label-WMH_{outputs.LESION_REGIONS}",
    scores=f"label-WMH_{outputs.RATER_SCORES}",
)
KINDS: dict[Lesion, LesionKind] = {"glioma": GLIOMA, "wmh": WMH}

PERIVENTRICULAR_MM = 10  # from the lateral ventricles (DeCarli et al. 2005)
WMH_DEPTHS = ("Periventricular-WMH", "Deep-WMH")
WMH_LOBES = {f"{lobe}-WMH": f"{lobe}-Lobe" for lobe in ("Frontal", "Parietal", "Temporal", "Occipital")}
INFRATENTORIAL = "Infratentorial-WMH"
WMH_REGIONS = (WMH.region, *WMH_DEPTHS, *WMH_LOBES, INFRATENTORIAL)

# Loads are skewed, so the statistics take the natural logarithm, after adding this much to allow for none.
LOG_OFFSETS = {"log_volume": 0.1, "log_count": 1}  # mL, lesions
