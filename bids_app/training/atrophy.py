"""Known atrophy: thinner cortex, a shrunken medial temporal lobe and swollen ventricles."""

import numpy as np
import torch
from scipy import fft, ndimage

from bids_app.image.sampling import sample
from bids_app.schema import labels
from bids_app.training import augment
from bids_app.training.augment import Rng
from bids_app.training.scene import Scene

CURVATURE = 0.12  # per mm; gentler convergence is a fold's bend, not a sulcus
AREA_FOUND = 0.525  # of the area of Colin27's pial mesh, once bends are left out
REACH_MM = 12.0  # over which the tissue around a structure takes up its change
FLOW_STEPS = 4
HIPPOCAMPUS, AMYGDALA, HORN = (labels.CLASS[name] for name in ("Hippocampus", "Amygdala", "Inf-Lat-Vent"))


def pial_area(classes: np.ndarray) -> np.ndarray:
    """Roughly the mm² of pial surface in each 1 mm voxel, including where a sulcus's banks touch.

    A flow that leaves the white matter at unit speed ends at that surface, so the area is the flow's convergence.
    """
    distance = ndimage.distance_transform_edt(~np.isin(classes, labels.CEREBRAL_WHITE)).astype(np.float32)
    distance = ndimage.gaussian_filter(distance, 0.6)
    tissue = ndimage.gaussian_filter((classes != labels.OUTSIDE).astype(np.float32), 0.5)
    convergence = np.zeros_like(distance)
    for axis in range(3):
        slope = np.roll(distance, -1, axis) - distance
        flow = slope * np.where(slope > 0, np.roll(tissue, -1, axis), tissue)
        convergence += np.roll(flow, 1, axis) - flow
    in_cortex = 2 * ndimage.gaussian_filter((classes == labels.CORTEX).astype(np.float32), 0.7)
    area = (convergence - CURVATURE).clip(min=0) * in_cortex.clip(max=1) * (distance - 0.8).clip(0, 1)
    return ndimage.gaussian_filter(area, 0.55) / AREA_FOUND  # or the labels' staircase would show in the image


def thin_cortex(scene: Scene, mm: float, spread: float) -> None:
    """Turn up to `mm` of cortex to CSF, in a layer blurred by `spread`. The targets lose what the image does."""
    contrast, cortex = scene.cortex - scene.csf, scene.fractions[labels.CORTEX]
    greyness = ((scene.image - scene.csf) / contrast).clamp(0, 1)
    lost = (mm * augment.blurred(scene.pial_area, spread)).clamp(max=1) * greyness
    part = (lost * lost.sum() / ((lost * cortex).sum() + 1e-3)).clamp(max=1)  # the labels are coarser than the image
    moved = scene.convert(part, [labels.CORTEX], labels.OUTSIDE).sum()
    scene.image -= lost * contrast * moved / (lost.sum() + 1e-3)
    scene.thickness -= moved / (scene.pial_area.sum() + 1) * (scene.thickness / 2).clamp(max=1)


def shrinking_flows(classes: np.ndarray) -> torch.Tensor:
    """(4, 3, x, y, z) velocities at every second voxel. Sampled after unit time along one, the hippocampi or the
    amygdalae are e times smaller, or the temporal horns or the ventricles e times larger.
    """

    def coarse(*wanted: int) -> np.ndarray:
        return ndimage.gaussian_filter(np.isin(classes, wanted).astype(np.float32), 0.8, truncate=2)[::2, ::2, ::2]

    fluid, sources = coarse(labels.OUTSIDE, HORN, labels.CLASS["choroid-plexus"]), []
    for structure in (coarse(HIPPOCAMPUS), coarse(AMYGDALA)):
        beside = fluid * ndimage.gaussian_filter(structure, 1.2)
        sources.append(structure - 0.7 * beside * structure.sum() / (beside.sum() + 1))
    sources += [-coarse(HORN), -coarse(labels.VENTRICLE, labels.CLASS["3rd-Ventricle"])]
    waves = np.ix_(*(2 * np.pi * fft.fftfreq(size, 2).astype(np.float32) for size in fluid.shape))
    potentials = -fft.fftn(np.stack(sources), axes=(1, 2, 3)) / (sum(wave**2 for wave in waves) + REACH_MM**-2)
    return torch.from_numpy(np.stack([fft.ifftn(1j * wave * potentials, axes=(1, 2, 3)).real for wave in waves], 1))


def carried(points: torch.Tensor, flows: torch.Tensor, times: np.ndarray) -> torch.Tensor:
    """Voxel coordinates, after each of the flows has run for its time."""
    velocity = torch.tensordot(torch.from_numpy(times / FLOW_STEPS).float(), flows, 1)
    for _ in range(FLOW_STEPS):
        points = points + sample(velocity, points / 2).movedim(0, -1)
    return points


def exclude_temporal_fluid(scene: Scene) -> None:
    """Beside a wide temporal horn, FreeSurfer's hippocampus and amygdala take in CSF. The network should not."""
    greyness = (augment.blurred(scene.image, 0.5) - scene.csf) / (scene.cortex - scene.csf)
    part = (2 - 4 * greyness).clamp(0, 1)
    horn, outside = (augment.blurred(scene.fractions[fluid], 2.0) for fluid in (HORN, labels.OUTSIDE))
    scene.convert(part * (horn > outside), [HIPPOCAMPUS, AMYGDALA], HORN)
    scene.convert(part * (horn <= outside), [HIPPOCAMPUS, AMYGDALA], labels.OUTSIDE)


def open_temporal_fluid(rng: Rng, scene: Scene) -> None:
    """Let the temporal horn and the cisterns eat into the hippocampus and amygdala, with a sharp edge."""
    near = (8 * augment.blurred(scene.share("Hippocampus", "Amygdala"), 2.0)).clamp(max=1)
    uneven = 0.08 * augment.smooth_noise(rng, near.shape, 7)[0]
    for fluid, least in ((HORN, 0.06), (labels.OUTSIDE, 0.15)):
        edge = (rng.uniform(least, 0.5) + uneven).clamp(min=least)
        part = (5 * (augment.blurred(scene.fractions[fluid], 1.2) - edge)).clamp(0, 1) * near
        scene.convert(part, [HIPPOCAMPUS, AMYGDALA], fluid)
        scene.fill(part * scene.fractions[fluid], scene.csf * rng.uniform(0.9, 1.4))
