"""A study's scans and measurements, and which of them may be pooled."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.group.acquisitions import acquisition_names
from bids_app.group.pipelines import Pipelines
from bids_app.io.participants import Participants
from bids_app.io.ratings import RatingSheet
from bids_app.schema import labels
from bids_app.settings import Unlike
from bids_app.stats.model import ICV

REASONS: dict[Unlike, str] = {"enhanced": "contrast agent", "coarse": "coarse voxels"}
DIVIDED = [name for name in labels.CORTICAL_REGIONS if not name.endswith("Cortex")]  # parcels and lobes


def is_flair(scans: pd.DataFrame) -> pd.Series:
    """A session's white-matter lesions are on the rows of its T1w scans or, if none can be used, on their own."""
    return scans.index.to_series().str.endswith("_FLAIR")


def exclusions(scans: pd.DataFrame, unlike: dict[Unlike, pd.Series]) -> pd.Series:
    """A study of only enhanced scans, or only coarse ones, keeps them."""
    reasons = scans["state"].mask(scans["state"].isin(["done", "flagged"]), None)
    reasons[reasons.isna() & (scans["rating"] == "fail")] = "rated fail"
    for kind, marked in unlike.items():
        if (reasons.isna() & ~marked & ~is_flair(scans)).any():
            reasons[reasons.isna() & marked] = REASONS[kind]
    return reasons


@dataclass(frozen=True)
class Study:
    """Tables are indexed by scan name, with each person's visits in order. Numbers have (region, measure) columns."""

    scans: pd.DataFrame
    prefixes: dict[str, Path]
    cells: pd.DataFrame  # the users' columns, as text
    participants: Participants
    ratings: RatingSheet
    quality: pd.DataFrame
    values: pd.DataFrame
    freesurfer: pd.DataFrame  # its volumes and thickness, and our Dice and HD95 against it
    pipelines: Pipelines  # by the `pipeline` column
    unlike: dict[Unlike, pd.Series]  # whether a scan is enhanced, and whether it is coarse
    lesioned: dict[str, list[str]]  # the regions that a lesion touches, by scan
    warnings: list[str]
    include: tuple[Unlike, ...] = ()

    @cached_property
    def excluded(self) -> pd.Series:
        """Why a scan is in no statistic, or None."""
        return exclusions(self.scans, {kind: own for kind, own in self.unlike.items() if kind not in self.include})

    @property
    def flair_only(self) -> pd.Series:
        return is_flair(self.scans)

    @property
    def included(self) -> pd.Series:
        return self.excluded.isna()

    @cached_property
    def touched(self) -> pd.DataFrame:
        """Whether a lesion touches each value. Any lesion touches the whole-brain volumes."""
        regions = self.values.columns.get_level_values("region")
        touched = pd.DataFrame(False, self.values.index, self.values.columns)
        for name, own in self.lesioned.items():
            touched.loc[name] = regions.isin([*own, *labels.WHOLE_BRAIN])
        return touched

    @property
    def has_surfaces(self) -> pd.Series:
        return self.quality.reindex(columns=["surface_defects"]).iloc[:, 0].notna()

    @cached_property
    def other_borders(self) -> pd.Series:
        """Surfaces move the parcels' borders. These are the scans with them or without, whichever are fewer."""
        built, t1ws = self.has_surfaces, self.included & ~self.flair_only
        return t1ws & (built != (built[t1ws].mean() >= 0.5))

    @cached_property
    def usable(self) -> pd.DataFrame:
        """The values that statistics may use."""
        values = self.values.where(self.included, axis=0)
        values.loc[self.other_borders, values.columns.get_level_values("region").isin(DIVIDED)] = np.nan
        return values if "lesioned" in self.include else values.mask(self.touched)

    @property
    def people(self) -> pd.Series:
        return self.scans["participant_id"]

    @cached_property
    def visits(self) -> pd.Series:
        """A number for each, in the scans' order."""
        return self.scans.groupby(["participant_id", "session_id"], sort=False, dropna=False).ngroup()

    @cached_property
    def head_size(self) -> pd.Series:
        """A head has one ICV: differences between its scans are noise, and must not set a slope."""
        return self.usable.reindex(columns=[ICV]).iloc[:, 0].groupby(self.people).transform("mean")

    @property
    def mean_thickness(self) -> pd.Series:
        return self.values.reindex(columns=[("Cortex", "thickness")]).iloc[:, 0]

    def by_visit(self, values: pd.DataFrame) -> pd.DataFrame:
        """From some scans' rows: the mean over each visit's acquisitions, each the mean of its images."""
        visits = self.visits[values.index]
        if visits.is_unique:
            return values.set_axis(visits.to_numpy())
        return values.groupby([visits.to_numpy(), acquisition_names(values.index)]).mean().groupby(level=0).mean()
