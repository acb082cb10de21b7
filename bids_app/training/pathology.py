"""What is not healthy brain: lesions, cavities, and the dura, vessels, marrow and fat around it."""

import torch

from bids_app.networks.inference import lattice
from bids_app.schema import labels
from bids_app.training import augment
from bids_app.training.augment import Rng
from bids_app.training.scene import Scene

TISSUE = sorted(labels.TISSUE_CLASSES["GM"] + labels.TISSUE_CLASSES["WM"])


def add_lesions(rng: Rng, scene: Scene) -> None:
    """Dark patches of deep white matter and, at times, a confluent band along the ventricles' walls."""
    deep = augment.blurred(scene.share("Cerebral-White-Matter", "WM-hypointensities", "Lateral-Ventricle"), 1.5)
    lesion = augment.blobs(rng, deep.shape, int(rng.integers(4, 10)))
    if rng.random() < 0.6:
        near = (augment.blurred(scene.fractions[labels.VENTRICLE], 4.0) + 1e-6).log()
        band = near + rng.uniform(2, 7) + 1.5 * augment.smooth_noise(rng, deep.shape, 6)[0]
        lesion = lesion.maximum((rng.uniform(0.5, 3) * band).clamp(0, 1))
    lesion *= (10 * (deep - 0.88)).clamp(0, 1)
    scene.fill(lesion * scene.fractions[labels.WHITE], scene.cortex * rng.uniform(0.7, 1.2))
    scene.convert((3 * lesion - 1).clamp(0, 1), [labels.WHITE], labels.HYPOINTENSITY)


def add_cavity(rng: Rng, scene: Scene) -> None:
    """CSF in place of tissue, as after a resection or an old stroke."""
    shape = scene.image.shape
    away = (lattice(shape) - torch.from_numpy(rng.random(3)).float() * torch.tensor(shape)).norm(dim=-1)
    cavity = (rng.uniform(8, 26) + 2 * augment.smooth_noise(rng, shape, 5)[0] - away).clamp(0, 1)
    scene.fill(cavity * (scene.depth < 2), scene.csf * rng.uniform(0.8, 1.4))
    scene.convert(cavity, TISSUE, labels.OUTSIDE)
    scene.weight *= augment.blurred(cavity, 2.0) < 0.05


def add_surroundings(rng: Rng, scene: Scene) -> None:
    """Dura with the falx, lumps such as sinuses, marrow and fat beyond it, and vessels; at times with gadolinium."""
    shape, enhanced = scene.image.shape, rng.random() < 0.35
    wander, texture = (augment.smooth_noise(rng, shape, knots)[0] for knots in (5, 16))
    beyond = scene.depth - rng.uniform(0, 2.5) - 0.7 * wander
    sheet = torch.minimum(beyond.abs(), (scene.places[..., 0] - wander).abs()) / rng.uniform(0.4, 1.3)
    lumps = augment.blobs(rng, shape, int(rng.integers(3, 7))) if rng.random() < 0.7 else 1
    tubes = augment.length(augment.smooth_noise(rng, shape, int(rng.integers(6, 12)), 2)) / rng.uniform(0.1, 0.45)
    free = scene.fractions[labels.OUTSIDE] * (1 - rng.random() ** 2 * augment.blurred(1 - scene.share("Unknown"), 0.8))
    layers = (
        ((beyond - rng.uniform(-1, 2)).clamp(0, 1) * lumps, rng.uniform(0.5, rng.choice((1.1, 2.2)))),
        (torch.exp(-(sheet**2)), rng.uniform(1.0, 2.2) if enhanced else rng.uniform(0.4, 0.9)),
        (torch.exp(-(tubes**4)), rng.uniform(1.1, 2.4) if enhanced else rng.uniform(0.4, 1.3)),
    )
    for share, level in layers:
        if rng.random() < 0.75:
            scene.image += share * free * (level * (1 + 0.12 * texture) - scene.image.clamp(max=scene.cortex))
    if enhanced:
        scene.image += rng.uniform(0, 1) * scene.share("choroid-plexus")
