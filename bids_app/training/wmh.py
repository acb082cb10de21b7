"""What the network for white-matter lesions learns from: painted brains, real ones with grafts, and real lesions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from tqdm import tqdm

from bids_app.lesions import wmh
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import find_cards
from bids_app.training import flair_synthesis, grafts
from bids_app.training.augment import Rng, blurred
from bids_app.training.flairs import mask_dice, prepare_flairs
from bids_app.training.hosts import Host, Shapes, labelled_host, real_host
from bids_app.training.losses import soft_dice
from bids_app.training.samples import Sample

BATCH = 3
SHARES = {"painted": 0.36, "glioma": 0.32, "wmh": 0.32}  # of the patches, by their source
DICE_SMOOTHING = 80.0  # voxels
TEACHER_WEIGHT = 0.3  # of its white matter and ventricles, beside a label map's
VALIDATION_PATCHES = 36


class WmhTask:
    """Real scans have no labels of white matter, so a teacher gives them: the parent, or else the shipped model.

    From scratch with label maps there is none. Only the label maps then teach tissue, and nothing is grafted.
    """

    architecture = Architecture(inputs=2, outputs=6, widths=(16, 32, 64, 64), depths=(0, 1, 2, 1))

    def __init__(
        self,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        label_maps: list[Path],
        shapes: list[Path],
        parent: Network | None,
    ) -> None:
        teacher = parent or (None if label_maps else load_model(find_cards()["wmh"]).network)
        scans, held_out, self.statistics = prepare_flairs(training, validation, "default", "mode", None, "wmh")
        self.shapes, self.taught = Shapes(shapes), teacher is not None
        hosts: dict[str, list[Host]] = {name: [] for name in SHARES}
        hosts["painted"] = [labelled_host(path) for path in tqdm(label_maps, "Preparing label maps")]
        for scan in tqdm(scans, "Finding white matter"):
            hosts[scan.kind].append(real_host(scan, teacher))
        self.hosts = {name: own for name, own in hosts.items() if own}
        self.validation = [scan for scan in held_out if scan.kind == "wmh"]
        healthy = [real_host(scan, teacher) for scan in held_out if scan.kind == "glioma"]
        rng = np.random.default_rng(0)
        self.grafted = [self.example(rng, "glioma", healthy) for _ in range(VALIDATION_PATCHES * bool(healthy))]

    def loss(self, network: Network, rng: Rng, mature: bool) -> torch.Tensor:
        """Cross-entropy, and each patch's own Dice of the lesions, so that a light load counts like a heavy one."""
        shares = np.cumsum([SHARES[name] for name in self.hosts])
        draws = (np.arange(BATCH) + rng.random()) / BATCH * shares[-1]  # spread, so that batches are alike
        sources = [list(self.hosts)[index] for index in np.searchsorted(shares, draws)]
        examples = (self.example(rng, name, self.hosts[name]) for name in sources)
        images, targets = map(torch.stack, zip(*examples, strict=True))
        logits = wmh.logits_of(network, images).flatten(1, 3)
        targets, weight = targets.to(logits.device).flatten(1, 3).split(3, dim=-1)
        errors = functional.binary_cross_entropy_with_logits(logits, targets, weight, reduction="none").mean(dim=1)
        trust = errors.new_tensor([1 if name == "painted" else TEACHER_WEIGHT * self.taught for name in sources])
        found, true = (own * weight[..., 0] for own in (logits[..., wmh.LESION].sigmoid(), targets[..., wmh.LESION]))
        dice = soft_dice(found.T, true.T, DICE_SMOOTHING)
        return (1 - dice + 8 * errors[:, wmh.LESION] + 2 * trust * errors[:, wmh.WHITE :].sum(dim=1)).mean()

    def validate(self, network: Network) -> dict[str, float]:
        """Dice of whole scans with real lesions, and of fixed patches of healthy tissue with grafted ones."""
        scores = {}
        if self.validation:
            dice = [mask_dice(wmh.find_lesions(scan.brain, network)[0], scan, "default") for scan in self.validation]
            scores["wmh_dice"] = float(np.mean(dice))
        if self.grafted:
            found = torch.stack([torch.tensor(wmh.probabilities(image.numpy(), network)) for image, _ in self.grafted])
            true, *_, known = (torch.stack([targets for _, targets in self.grafted]) > 0.5).unbind(-1)
            found, true = ((own & known).flatten(1).T.float() for own in (found[..., wmh.LESION] > 0.5, true))
            scores["grafted_dice"] = float(soft_dice(found, true, DICE_SMOOTHING).mean())
        return scores

    def example(self, rng: Rng, source: str, hosts: list[Host]) -> tuple[torch.Tensor, torch.Tensor]:
        host = hosts[rng.integers(len(hosts))]
        chances = (0.25, 0.2, 0.55) if source == "wmh" else (0.35, 0.65, 0)
        patch = host.patch(rng, str(rng.choice(["brain", "white", "lesion"], p=chances)))
        if source == "painted":
            flair_synthesis.paint(rng, patch)
        elif source == "wmh":  # fainter or brighter lesions
            change = rng.uniform(-0.25, 0.4) * (2 * blurred(patch.lesion, 1.5)).clamp(max=1)
            patch.image += change * (patch.image - 1).clamp(min=0)
        if rng.random() < {"painted": 1, "glioma": 0.7, "wmh": 0.25}[source]:
            grafts.add_lesions(rng, patch, self.shapes, host.slice_mm)
        return flair_synthesis.scanned(rng, patch, slice_mm=host.slice_mm, painted=source == "painted")
