"""The experiment of Park et al., on the other sites' people, on simulated scanners and on a cohort with known thinning.

Usage: python benchmarks/park.py OUT [STEPS]
"""

import itertools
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
from bids_app.stats.unadjusted import compare_groups

SITE, THINNING_MM = "avanto", 0.2
PEOPLE = pd.read_csv(DATA / "t1w" / "participants.tsv", sep="\t", index_col="participant_id")
TRAINED = PEOPLE.query("site == @SITE and split == 'train'").index


@dataclass(frozen=True)
class Scanner:
    """Factors on a scan that has the training site's levels, in units of its brightest voxel."""

    mean: float = 1  # of white matter; everything moves with it
    contrast: float = 1  # about that mean, so white matter's SD changes too
    noise: float = 1  # white matter's SD alone

    def scan(self, subject: Subject, site: dict[str, float]) -> Image:
        data = subject.with_levels(grey=site["cortex"], csf=site["csf"]).get_fdata(dtype=np.float32)
        apart = site["wm_mean"] * (data / data[subject.white].mean() - 1)
        fine = apart - ndimage.gaussian_filter(apart * subject.white, 8) / (
            1e-6 + ndimage.gaussian_filter(subject.white.astype(np.float32), 8)
        )
        if self.noise > 1:
            apart += fine[subject.white].std() * np.sqrt(self.noise**2 - 1) * subject.rng.standard_normal(data.shape)
        else:
            apart -= (1 - self.noise) * fine * subject.white
        data = (self.mean * site["wm_mean"] + self.contrast * apart).clip(0.01, 0.9) * (data > 0)
        data[tuple(slice(int(at) - 1, int(at) + 2) for at in ndimage.center_of_mass(subject.ids == 16))] = 1  # a vessel
        return subject.image(data)


SCANNERS = {
    "dim": Scanner(mean=0.8),
    "bright": Scanner(mean=1.2),
    "flat": Scanner(contrast=0.6),
    "steep": Scanner(contrast=1.4),
    "smooth": Scanner(noise=0.6),
    "noisy": Scanner(noise=1.4),
}


def simulate(folder: Path, site: dict[str, float]) -> None:
    """Each unseen person on each scanner, and thinned on every second one. The training site is linked in."""
    bids, rows = new_dataset(folder / "bids"), {}
    (folder / "labels").mkdir(exist_ok=True)
    for number, source in enumerate(PEOPLE.index.drop(TRAINED)):
        subject = load(source)
        versions = {"control": subject.data, "thinned": subject.thinned(THINNING_MM).get_fdata(dtype=np.float32)}
        for (name, scanner), group in zip(
            SCANNERS.items(), itertools.islice(itertools.cycle(versions), number, None), strict=False
        ):
            rows[label := source + name] = {"site": name, "group": group, "source": source}
            if not (path := bids / label / "anat" / f"{label}_T1w.nii").exists():
                path.parent.mkdir(parents=True)
                subject.data = versions[group]
                scanner.scan(subject, site).to_filename(path)
    for source in TRAINED:
        rows[source] = {"site": SITE, "source": source}
        if not (bids / source).exists():
            (bids / source).symlink_to(DATA / "t1w" / source)
    for label, row in rows.items():
        if not (link := folder / "labels" / label).exists():
            link.symlink_to(FREESURFER / row["source"])
    write_table(pd.DataFrame(rows).T.rename_axis("participant_id").reset_index(), bids / "participants.tsv")


def by_scanner(scores: pd.DataFrame) -> pd.DataFrame:
    """Without the thinned scans, whose labels are no longer right."""
    effects = {}
    for name in SCANNERS:
        own = scores.query("site == @name and group == 'control'")
        tests = tables.paired_tests(own).query("measure == 'dice_cortex' and against_network == network")
        without = own.query("form == 'none'").groupby("network")[["wm_mean_ratio", "wm_sd_ratio", "dice_cortex"]].mean()
        effects[name] = tests.drop(columns=["measure", "against_network", "against_form"]).join(without, on="network")
    return pd.concat(effects, names=["scanner"]).reset_index("scanner")


def true_contrast(scores: pd.DataFrame) -> dict[str, float]:
    """The paper's estimator on the reference's labels, less the thinning."""
    own = scores[scores["network"] == REFERENCE].set_index("participant_id")
    thinned = (own["group"] == "thinned").astype(float)
    true = (own["thickness"] - THINNING_MM * thinned).to_frame()
    return compare_groups(true, thinned, own.index.to_series()).iloc[0].round(3).to_dict()


def main(output: Path, steps: int) -> None:
    real, simulated, results = output / "real", output / "simulated", HERE / "results" / "park"
    options = "--train-site", SITE, "--steps", steps
    bids_app(DATA / "t1w", real, "experiment", "--labels", FREESURFER, *options)
    cards = {path.parent.name: json.loads(path.read_bytes()) for path in sorted(real.glob("models/*/anatomy.json"))}
    simulate(output, cards[tables.AUGMENTED]["statistics"])
    shutil.copytree(real / "models", simulated / "models", dirs_exist_ok=True)
    options += "--labels", output / "labels", "--contrast", "group", "thinned", "control"
    bids_app(output / "bids", simulated, "experiment", *options)

    scores = pd.read_csv(simulated / "scores.tsv", sep="\t")
    write_table(by_scanner(scores), results / "scanners.tsv")
    shutil.copy(simulated / "contrast.tsv", results)
    for name in ("validation", "summary", "paired_tests", "dice_by_wm_sd"):
        shutil.copy(real / f"{name}.tsv", results)
    curves = {
        name: {row["step"]: round(row["cortex_dice"], 4) for row in card["history"]} for name, card in cards.items()
    }
    record("park", {"validation_cortex_dice": curves, "true_contrast": true_contrast(scores)})


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3000)
