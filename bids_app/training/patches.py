"""Augmented patches of one labelled brain."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from bids_app.anatomy import preindicator, segmentation
from bids_app.anatomy.preindicator import Intensities
from bids_app.networks.inference import sample, transformed
from bids_app.schema import labels
from bids_app.settings import Normalisation
from bids_app.training import atrophy, augment
from bids_app.training.augment import Rng
from bids_app.training.brains import LabelledBrain, partial_volumes

PATCH = (48, 48, 48)
UNTOUCHED_SHARE = 0.3  # keep the scan's own voxels, since interpolation blurs
FIRST_PASS_SHARE = 0.25  # have any scanner's contrast, as the first pass sees it
MAX_THINNING = 1.9  # times `pial_area`: about 0.8 mm
FLUID_CLASSES = (labels.VENTRICLE, labels.CLASS["Inf-Lat-Vent"], labels.CLASS["choroid-plexus"])


@dataclass(frozen=True)
class Patch:
    inputs: torch.Tensor
    scored: torch.Tensor  # the voxels that the loss covers
    target: torch.Tensor  # their partial volumes: (voxels, structures)


class PatchSource:
    def __init__(self, scan: LabelledBrain, target: Intensities, form: Normalisation, *, painted: bool) -> None:
        classes = scan.classes
        measured = preindicator.measure(scan.brain, classes)
        image = preindicator.normalise(scan.head, classes, measured, target, form).data
        normalised = preindicator.measure(scan.head.like(image), classes)
        self.levels = normalised.csf, normalised.cortex
        self.painted = painted
        self.to_template = scan.to_template @ scan.head.affine
        self.classes = torch.from_numpy(classes)
        self.channels = torch.from_numpy(np.stack([image, 24 - scan.distance, atrophy.pial_area(classes)]))
        # Moving along the gradient of these shifts the pial surface, the white surface, and the walls of the
        # ventricles, which swell as the hippocampi shrink.
        outside = ndimage.gaussian_filter((classes == labels.OUTSIDE).astype(np.float32), 0.8)
        white = ndimage.gaussian_filter(np.isin(classes, labels.CEREBRAL_WHITE).astype(np.float32), 0.8)
        fluid = np.isin(classes, FLUID_CLASSES) - np.float32(0.7) * (classes == labels.CLASS["Hippocampus"])
        fluid = ndimage.gaussian_filter(fluid, 3.0)
        self.potentials = torch.from_numpy(np.stack([outside - 1, white, fluid]))
        centres = (np.argwhere(classes[::2, ::2, ::2] == index) * 2 for index in range(len(labels.STRUCTURES)))
        self.centres = {index: voxels for index, voxels in enumerate(centres) if index and len(voxels)}

    def draw(self, rng: Rng, *, around_cortex: bool, views: int = 1) -> list[Patch]:
        """Views of one place, each on another scanner and some with thinner cortex."""
        voxels = self.centres[labels.CORTEX if around_cortex and not self.painted else rng.choice(list(self.centres))]
        centre = voxels[rng.integers(len(voxels))]
        inward = 0.1 * (np.array(self.classes.shape) - 2 * centre)  # so that less of the patch is empty
        points = self._points(rng, (centre + inward).round() + rng.integers(-7, 8, 3))
        image, depth, pial_area = sample(self.channels, points)
        margin = rng.uniform(0.5, 5) + augment.smooth_noise(rng, PATCH, 4)[0]
        mask = 24 - depth < margin
        places = transformed(self.to_template, points)
        scored = mask & (places[..., 0].abs() > 4) if self.painted else mask  # label maps have no corpus callosum
        target = partial_volumes(self.classes, points[scored])
        if rng.random() < 0.25:
            image = self._with_lesions(rng, image, scored, target)
        places = places @ augment.random_matrix(rng, 2, 0.02, 0.02) + torch.from_numpy(rng.normal(0, 1.5, 3)).float()
        patches = []
        for _ in range(views):
            seen, truth = image, target
            if rng.random() < (0.45 if views > 1 else 0.1):
                share = rng.uniform(0, MAX_THINNING) * augment.blurred(pial_area, rng.uniform(0.1, 0.8))
                seen, truth = atrophy.thinned(image, target, scored, share, self.levels)
            patches.append(Patch(segmentation.network_input(self._acquired(rng, seen) * mask, places), scored, truth))
        return patches

    def _points(self, rng: Rng, centre: np.ndarray) -> torch.Tensor:
        """Where in the scan each voxel of the patch comes from."""
        mirror = torch.tensor([rng.choice((-1.0, 1.0)), 1.0, 1.0]).float()
        origin = torch.from_numpy(centre + 0.5).float()
        if rng.random() < UNTOUCHED_SHARE:
            return origin + augment.warped_lattice(rng, PATCH, mirror.diag(), 0, knots=2)
        matrix = augment.random_matrix(rng, degrees=10, zoom=0.06, stretch=0.04) * mirror
        points = origin + augment.warped_lattice(rng, PATCH, matrix, rng.uniform(0, 1.5), knots=4)
        if rng.random() < 0.6:
            outside, white, fluid = sample(self.potentials, points)
            swelling = rng.uniform(0, 14) * (rng.random() < 0.5)
            potential = rng.uniform(-0.5, 1.5) * outside + rng.uniform(-0.6, 0.7) * white + swelling * fluid
            points = points + torch.stack(torch.gradient(potential), dim=-1) @ matrix.T
        return points

    def _with_lesions(self, rng: Rng, image: torch.Tensor, scored: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """Darken patches of deep white matter, and relabel them in `target`."""
        white = torch.zeros(PATCH)
        white[scored] = target[:, labels.WHITE] + target[:, labels.HYPOINTENSITY] + target[:, labels.VENTRICLE]
        deep = (10 * (augment.blurred(white, 1.5) - 0.88)).clamp(0, 1)
        lesion = (augment.blobs(rng, PATCH, int(rng.integers(4, 10))) * deep)[scored]
        moved = (3 * lesion - 1).clamp(0, 1) * target[:, labels.WHITE]
        level = torch.tensor(self.levels[1] * rng.uniform(0.6, 1.15))
        image[scored] = image[scored].lerp(level, lesion * target[:, labels.WHITE])
        target[:, labels.WHITE] -= moved
        target[:, labels.HYPOINTENSITY] += moved
        return image

    def _acquired(self, rng: Rng, image: torch.Tensor) -> torch.Tensor:
        """Another scanner's sharpness, contrast, bias and noise."""
        choice = rng.random()
        if choice < 0.35:
            image = image + rng.uniform(0, 1.2) * (image - augment.blurred(image, 0.8))
        elif choice < 0.5:
            image = augment.blurred(image, rng.uniform(0.3, 0.7))
        elif choice < 0.58:
            image = augment.thick_slices(rng, image, rng.uniform(0.4, 1.3))
        if rng.random() < FIRST_PASS_SHARE:
            cortex = rng.uniform(0.42, 0.86)
            levels, spread = (cortex * rng.uniform(0.05, 0.6), cortex), 0.07
        else:
            levels, spread = (self.levels[0] * rng.uniform(0.6, 1.4), self.levels[1] + rng.normal(0, 0.02)), 0.025
        image = torch.from_numpy(preindicator.remap(image.numpy(), self.levels, levels))
        image = augment.biased(rng, image, 1.5 * spread) * float(np.exp(rng.normal(0, spread)))
        noise = augment.blurred(augment.white_noise(rng, PATCH), rng.uniform(0.1, 0.6))
        return (image + 0.07 * rng.random() ** 2 * noise / noise.std()).abs()
