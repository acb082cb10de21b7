"""What a run was asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Normalisation = Literal["landmarks", "wm", "wm-mean", "wm-sd", "brain", "none"]
Standardisation = Literal["wm", "nyul"]  # of FLAIR
Recipe = Literal["default", "paper"]
Lesion = Literal["glioma", "wmh"]
Task = Literal["anatomy", "parcels", "brainmask", Lesion]
Unlike = Literal["enhanced", "coarse", "lesioned"]  # what the group statistics leave out unless asked

# The longest voxel side, with 2% to spare for rounding.
MAX_THICKNESS_VOXEL_MM = 1.53
MAX_VOXEL_MM = {"T1w": 4.08, "FLAIR": 10.2}

MAX_FWHM_MM = 40


@dataclass(frozen=True)
class Resources:
    cpus: int
    threads: int | None = None  # for each scan; by default the CPUs are shared out
    memory_gb: float | None = None
    device: str = "auto"
    work_dir: Path | None = None


@dataclass(frozen=True)
class ParticipantSettings:
    bids_dir: Path
    output_dir: Path
    resources: Resources
    subjects: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    validate: bool = True
    models: tuple[Path, ...] = ()
    normalisation: Normalisation | None = None  # by default the form that the model was trained with
    surfaces: bool = True
    atlases: tuple[str, ...] = ()
    export_dir: Path | None = None
    output_spaces: tuple[str, ...] = ()
    fs_subjects_dir: Path | None = None
    filter_file: Path | None = None
    corrections: tuple[Path, ...] = ()  # derivatives folders; a later one's mask wins
    lesions: tuple[Lesion, ...] = ()
    raters: tuple[Path, ...] = ()
    verbose: bool = False


@dataclass(frozen=True)
class SlurmSettings:
    options: list[list[str]]  # to repeat in each task, each with its values
    group_options: list[list[str]]
    folders: list[Path]  # that the jobs read
    image: Path | None = None
    memory_gb: float | None = None  # of a task; by default from the scans


@dataclass(frozen=True)
class LabelledDataset:
    bids_dir: Path
    labels: Path


@dataclass(frozen=True)
class TrainingSettings:
    task: Task
    datasets: tuple[LabelledDataset, ...]
    output_dir: Path
    subjects: tuple[str, ...] = ()
    site: str | None = None  # only its scans
    validation: tuple[str, ...] = ()
    validate: bool = True
    label_maps: Path | None = None
    lesion_shapes: Path | None = None
    start_from: Path | None = None  # a model card
    credits: tuple[str, ...] = ()
    normalisation: Normalisation | Standardisation | None = None  # by default the parent's, or the recipe's
    recipe: Recipe = "default"
    width: int = 16  # of the paper's network
    augmented: bool = True  # the paper's recipe only
    minutes: float = 60
    steps: int | None = None
    learning_rate: float | None = None  # by default the recipe's
    seed: int = 0
    device: str = "auto"


@dataclass(frozen=True)
class Contrast:
    """A column or an interaction to test, as typed. With levels, it is A minus B."""

    term: str
    levels: tuple[str, ...] = ()

    @property
    def codes(self) -> dict[str, float]:
        """1 for level A and 0 for level B."""
        return dict(zip(self.levels, (1.0, 0.0), strict=True))


@dataclass(frozen=True)
class ExperimentSettings:
    training: TrainingSettings  # for each network
    train_site: str
    contrast: Contrast | None = None


@dataclass(frozen=True)
class AnalysisSettings:
    """One model and the scans that it is fitted to. It is saved, and fitted again by each later run."""

    name: str | None = None
    contrasts: tuple[Contrast, ...] = ()
    formula: str | None = None
    covariates: tuple[str, ...] = ()
    site_column: str | None = None  # by default `site`, if there is one
    harmonise_on: tuple[str, ...] = ()  # a column and a level
    where: str | None = None
    subjects: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    include: tuple[Unlike, ...] = ()
    vertexwise: bool = False
    fwhm: float = 10.0  # mm
    permutations: int = 1000
    ratings: Path | None = None  # those of the run that saved it, which hold in a run that has none
    filter_file: Path | None = None

    def covers(self, subject: str, session: str | None) -> bool:
        return subject in (self.subjects or [subject]) and session in (self.sessions or [session])


@dataclass(frozen=True)
class NormSettings:
    """The controls are the scans at this level of this column."""

    column: str
    level: str
    site_column: str | None = None


@dataclass(frozen=True)
class GroupSettings:
    bids_dir: Path
    output_dir: Path
    analysis: AnalysisSettings = AnalysisSettings()
    norms: NormSettings | None = None
    ratings: Path | None = None
    allow_mixed_versions: bool = False
    filter_file: Path | None = None
    work_dir: Path | None = None

    @property
    def folder(self) -> Path:
        return self.output_dir / "group"
