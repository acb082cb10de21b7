"""The experiment of Park et al.: on other sites, on simulated scanners, and on a cohort with known thinning.

Usage: python benchmarks/park.py OUT [real|scanners|cohort...]     (`real` trains the networks that the others use)
"""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from cases import load
from harness import DATA, FREESURFER, HERE, bids_app, new_dataset, record
from perturbations import Image, Subject
from scipy import ndimage

from bids_app.experiment import tables
from bids_app.experiment.scores import REFERENCE
from bids_app.io.tables import write_table

SITE, STEPS, THINNING_MM = "avanto", 3000, 0.2
OPTIONS = "--train-site", SITE, "--steps", STEPS
RESULTS = HERE / "results" / "park"
PEOPLE = pd.read_csv(DATA / "t1w" / "participants.tsv", sep="\t", index_col="participant_id")
TRAINED = PEOPLE.query("site == @SITE and split == 'train'").index
# Their white matter's SD over its mean is nearest to the training site's, so a scanner can take it to either side.
ALIKE = ("sub-avanto10", "sub-bert", "sub-colin", "sub-mne")


@dataclass(frozen=True)
class Scanner:
    """Factors on a scan that has the training site's levels, in units of its brightest voxel."""

    mean: float = 1  # of white matter; everything moves with it
    contrast: float = 1  # about that mean, so white matter's SD changes too
    noise: float = 0  # added everywhere, in units of the training site's white-matter SD

    def scan(self, subject: Subject, data: np.ndarray, site: dict[str, float]) -> Image:
        apart = site["wm_mean"] * (data / data[subject.white].mean() - 1)
        noise = self.noise * site["wm_sd"] * subject.rng.standard_normal(data.shape, np.float32)
        data = (self.mean * site["wm_mean"] + self.contrast * apart + noise).clip(0.01, 0.9) * (data > 0)
        data[tuple(slice(int(at) - 1, int(at) + 2) for at in ndimage.center_of_mass(subject.ids == 16))] = 1  # a vessel
        return subject.image(data)


SHIFTED = {
    "dim": Scanner(mean=0.8),
    "bright": Scanner(mean=1.2),
    "flat": Scanner(contrast=0.6),
    "steep": Scanner(contrast=1.4),
}
SCANNERS = {"same": Scanner(), **SHIFTED, "noisy": Scanner(noise=1)}


def real(output: Path) -> None:
    if not (folder := output / "real").joinpath("scores.tsv").exists():
        bids_app(DATA / "t1w", folder, "experiment", "--labels", FREESURFER, *OPTIONS)
    RESULTS.mkdir(exist_ok=True)
    for name in ("summary", "paired_tests", "dice_by_wm_sd"):
        shutil.copy(folder / f"{name}.tsv", RESULTS)
    at_home = pd.read_csv(folder / "validation.tsv", sep="\t")
    write_table(at_home[[*tables.CONDITION, "n", "dice_cortex", "dice_cortex_2mm"]], RESULTS / "validation.tsv")
    cards = {path.parent.name: json.loads(path.read_bytes()) for path in sorted(folder.glob("models/*/anatomy.json"))}
    curves = {
        name: {row["step"]: round(row["cortex_dice"], 4) for row in own["history"]} for name, own in cards.items()
    }
    record("park", {"validation_cortex_dice": curves})


def scanners(output: Path) -> None:
    """The same people on every scanner."""
    scores = measured(output, "scanners", {source: [(name, "control") for name in SCANNERS] for source in ALIKE})
    effects = {}
    for name in SCANNERS:
        own = scores[scores["site"] == name]
        tests = tables.paired_tests(own).query("measure == 'dice_cortex' and against_network == network")
        without = own.query("form == 'none'").groupby("network")[["wm_mean_ratio", "wm_sd_ratio", "dice_cortex"]].mean()
        effects[name] = tests.drop(columns=["measure", "against_network", "against_form"]).join(without, on="network")
    write_table(pd.concat(effects, names=["scanner"]).reset_index("scanner"), RESULTS / "scanners.tsv")


def cohort(output: Path) -> None:
    """Each person as they are on one scanner, and thinned on the next, so that both groups have the same scanners.

    The command takes the two scans for two people, so its t and d only describe them. The interval is of the pairs.
    """
    names, sources = list(SHIFTED) * 3, PEOPLE.index.drop(TRAINED)
    plan = {source: [(names[n], "control"), (names[n + 1], "thinned")] for n, source in enumerate(sources)}
    scores = measured(output, "cohort", plan, "--contrast", "group", "thinned", "control")
    scores = scores[~scores["network"].str.startswith(REFERENCE)]  # the labels were not thinned
    pairs = scores.pivot_table("thickness", ["group", "source"], tables.CONDITION, sort=False)
    change = tables.mean_with_interval(pairs.loc["thinned"] - pairs.loc["control"], "change")
    tests = pd.read_csv(output / "cohort" / "out" / "contrast.tsv", sep="\t", index_col=tables.CONDITION)
    write_table(change.join(tests[["t", "cohens_d"]]).reset_index(), RESULTS / "cohort.tsv")


def measured(output: Path, name: str, plan: dict[str, list[tuple[str, str]]], *options: str) -> pd.DataFrame:
    """`plan` gives each person's scanners and groups. The training site is linked in, with its finished networks."""
    folder, models = output / name, output / "real" / "models"
    site = json.loads((models / tables.AUGMENTED / "anatomy.json").read_bytes())["statistics"]
    bids, rows = new_dataset(folder / "bids"), {source: {"site": SITE, "source": source} for source in TRAINED}
    for source, scans in plan.items():
        subject = load(source)
        subject.adopt(subject.with_levels(grey=site["cortex"], csf=site["csf"]))
        for scanner, group in scans:
            rows[label := source + scanner] = {"site": scanner, "group": group, "source": source}
            data = subject.thinned(THINNING_MM).get_fdata(dtype=np.float32) if group == "thinned" else subject.data
            (bids / label / "anat").mkdir(parents=True, exist_ok=True)
            SCANNERS[scanner].scan(subject, data, site).to_filename(bids / label / "anat" / f"{label}_T1w.nii")
    (folder / "labels").mkdir(exist_ok=True)
    links = {folder / "labels" / label: FREESURFER / row["source"] for label, row in rows.items()}
    for link, target in (links | {bids / source: DATA / "t1w" / source for source in TRAINED}).items():
        if not link.exists():
            link.symlink_to(target)
    people = pd.DataFrame(rows).T.rename_axis("participant_id")
    write_table(people.reset_index(), bids / "participants.tsv")
    if not (scores := folder / "out" / "scores.tsv").exists():
        shutil.copytree(models, folder / "out" / "models", dirs_exist_ok=True)
        bids_app(bids, folder / "out", "experiment", "--labels", folder / "labels", *OPTIONS, *options)
    return pd.read_csv(scores, sep="\t").join(people["source"], on="participant_id")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (real, scanners, cohort)}
    for chosen in sys.argv[2:] or PARTS:
        PARTS[chosen](Path(sys.argv[1]))
