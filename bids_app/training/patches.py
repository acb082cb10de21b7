"""Augmented patches of one labelled brain."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_app.anatomy import segmentation
from bids_app.image import pose
from bids_app.image.sampling import sample
from bids_app.networks.inference import transformed
from bids_app.schema import labels
from bids_app.training import atrophy, augment, painting, pathology, scanners
from bids_app.training.augment import Rng
from bids_app.training.boundaries import boundary_targets
from bids_app.training.brains import LabelledBrain, partial_volumes
from bids_app.training.scene import Scene

Focus = Literal["cortex", "temporal", "cerebellum", "ventricle", "any"]
CENTRES = {
    "cortex": [labels.CORTEX],
    "temporal": [atrophy.HIPPOCAMPUS, atrophy.AMYGDALA],
    "cerebellum": [labels.CLASS["Cerebellum-Cortex"]],
    "ventricle": [labels.VENTRICLE],
}
INWARD = {"cortex": 0.08, "any": 0.08, "cerebellum": -0.06}  # so that less of a patch is empty, or more is sinus
UNTOUCHED_SHARE = 0.35  # keep the scan's own voxels, since interpolation blurs
# SD of pitch, roll and yaw about the template's pose. In use, the deep structures are always seen in that pose.
TILT_DEGREES = {"cortex": (22, 14, 14), "temporal": (7, 5, 5), "cerebellum": (18, 10, 10)}
OTHER_TILT_DEGREES = (11, 7, 7)
MAX_ZOOM = 0.24  # as a logarithm
MAX_THINNING_MM = 1.1
WHITE_SLOPE = 0.425  # per mm: that of `white` at the white surface, less that at the pial surface
FAR = 24.0  # mm; beyond the scan's array, everything is this far from the brain
BORDER = 3  # voxels of a patch that see too little of the cortex to learn its boundaries


@dataclass(frozen=True)
class Patch:
    inputs: torch.Tensor
    scored: torch.Tensor  # the voxels that the loss covers
    fractions: torch.Tensor  # their partial volumes: (structures, voxels)
    boundaries: torch.Tensor  # (3, voxels): distance from the white surface, thickness, and their weight


class PatchSource:
    def __init__(self, scan: LabelledBrain, image: np.ndarray, levels: tuple[float, float], *, painted: bool) -> None:
        """`image` has white matter at 1, and CSF and cortex at `levels`. If `painted`, it lacks the brain."""
        classes = scan.classes
        self.levels, self.painted = levels, painted
        self.to_template = scan.to_template @ scan.head.affine
        self.upright = torch.from_numpy(pose.rotation_of(self.to_template).T).float()
        self.classes = torch.from_numpy(classes)
        distance, *others = boundary_targets(scan.head.like(scan.ids), scan.reference)
        channels = [image, scan.distance - FAR, atrophy.pial_area(classes), distance - FAR, *others]
        self.channels = torch.from_numpy(np.stack(channels, axis=-1)).movedim(-1, 0)  # a voxel's lie together
        self.white = torch.from_numpy(ndimage.gaussian_filter(np.tanh(distance / 1.5) - 1, 0.5))[None]
        self.flows = atrophy.shrinking_flows(classes)
        centres = (np.argwhere(classes[::2, ::2, ::2] == index) * 2 for index in range(len(labels.STRUCTURES)))
        self.centres = {index: voxels for index, voxels in enumerate(centres) if index and len(voxels)}

    def draw(self, place: Rng, view: Rng, focus: Focus, size: int, *, paired: bool = False) -> Patch:
        """`place` picks what a pair of patches shares; `view` picks the atrophy and the scanner."""
        scene = self._scene(place, view, focus, size, paired)
        if self.painted:
            painting.paint(place, scene)
        else:
            atrophy.exclude_temporal_fluid(scene)
        if focus == "temporal" and view.random() < (0.25 if self.painted else 0.5):
            atrophy.open_temporal_fluid(view, scene)
        if view.random() < (0.45 if paired else 0.15):
            atrophy.thin_cortex(scene, view.uniform(0, MAX_THINNING_MM), view.uniform(0.1, 0.8))
        for change, chance, rng in (
            (pathology.add_lesions, 0.6 if focus == "ventricle" else 0.2, view),
            (pathology.add_cavity, 0.05, place),
            (pathology.add_surroundings, 0.7 if self.painted or focus == "cerebellum" else 0.35, view),
        ):
            if rng.random() < chance:
                change(rng, scene)
        image = scanners.spoilt(view, scene.image) if not paired and view.random() < 0.05 else scene.image
        widest = 10 if focus == "cerebellum" else place.choice((4, 8))  # the mask often takes in the sinuses there
        margin = place.uniform(0.5, widest) + augment.smooth_noise(place, image.shape, 4)[0]
        mask = scene.depth < margin
        scored = mask & (scene.places[..., 0].abs() > 4) if self.painted else mask  # label maps have no callosum
        places = scene.places @ augment.random_matrix(place, 2, 0.02, 0.02) + 1.5 * augment.white_noise(place, (3,))
        weight = torch.nn.functional.pad(scene.weight[(slice(BORDER, -BORDER),) * 3], (BORDER,) * 6)
        return Patch(
            segmentation.network_input(scanners.acquired(view, image, self.levels) * mask, places.unbind(-1)),
            scored,
            _scored(scene.fractions, scored),
            _scored(torch.stack([scene.distance, scene.thickness, weight]), scored),
        )

    def _scene(self, place: Rng, view: Rng, focus: Focus, size: int, paired: bool) -> Scene:
        choices = [index for index in CENTRES.get(focus, ()) if index in self.centres] or list(self.centres)
        voxels = self.centres[place.choice(choices)]
        centre = voxels[place.integers(len(voxels))]
        inward = INWARD.get(focus, 0) * (np.array(self.classes.shape) - 2 * centre)
        origin = torch.from_numpy((centre + inward).round() + place.integers(-6, 7, 3) + 0.5).float()
        shape, mirror = (size,) * 3, torch.tensor([place.choice((-1.0, 1.0)), 1.0, 1.0]).float()
        if not self.painted and place.random() < UNTOUCHED_SHARE:
            return self._sampled(origin + augment.warped_lattice(place, shape, mirror.diag(), 0, knots=2))

        angles = place.normal(0, TILT_DEGREES.get(focus, OTHER_TILT_DEGREES))
        tilt = torch.from_numpy(Rotation.from_rotvec(angles, degrees=True).as_matrix()).float()
        zoom = view.uniform(-MAX_ZOOM, MAX_ZOOM) if view.random() < (0.5 if paired else 0.35) else 0
        matrix = self.upright @ tilt @ augment.random_matrix(place, 0, 0.04, 0.035) * mirror * float(np.exp(zoom))
        points = origin + augment.warped_lattice(place, shape, matrix, place.uniform(0, 1.3), knots=4)
        if view.random() < {"temporal": 0.8, "any": 0.35, "ventricle": 0.35}.get(focus, 0.05):
            severity = view.uniform(-0.5, 0.7) if self.painted else view.uniform(-0.2, 0.85)
            times = severity * view.uniform((0.6, 0.6, 0, 0), (1.1, 1.4, 2.5, 1.6))
            times[:2] += view.normal(0, (0.08, 0.15))  # so that neither's size tells the other's
            points = atrophy.carried(points, self.flows, times)
        # Moving along this gradient shifts the white surface alone, so thickness is not tied to the size of the folds.
        thickening = view.uniform(-0.5, 0.5) if view.random() < (0.35 if paired else 0.2) else 0
        axes, outward = points.movedim(-1, 0).contiguous(), torch.stack(torch.gradient(sample(self.white, points)[0]))
        across = (torch.stack(torch.gradient(axes, dim=(1, 2, 3))) * outward[:, None]).sum(0)
        stretch = ((augment.length(across) + 1e-4) / (augment.length(outward) + 1e-4)).clamp(0.5, 2)
        scene = self._sampled((axes + thickening / WHITE_SLOPE * across / stretch**2).movedim(0, -1))
        scene.distance /= stretch
        scene.thickness = (scene.thickness + thickening) / stretch
        scene.pial_area *= float(np.exp(zoom))
        return scene

    def _sampled(self, points: torch.Tensor) -> Scene:
        image, depth, pial_area, distance, thickness, weight = sample(self.channels, points)
        fractions = partial_volumes(self.classes, points)
        # The surface says better than the labels do how a voxel is shared between white matter and cortex.
        both = fractions[labels.WHITE] + fractions[labels.CORTEX]
        white = both * (0.5 - 0.85 * (distance + FAR)).clamp(0, 1)
        fractions[labels.WHITE].lerp_(white, (10 * weight).clamp(max=1))
        fractions[labels.CORTEX] = both - fractions[labels.WHITE]
        places = transformed(self.to_template, points)
        return Scene(image, fractions, depth + FAR, pial_area, distance + FAR, thickness, weight, places, *self.levels)


def _scored(channels: torch.Tensor, scored: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(channels.flatten(1).numpy().take(np.flatnonzero(scored), axis=1))
