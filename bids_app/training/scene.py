"""A training patch before it is scanned."""

from dataclasses import dataclass

import torch

from bids_app.schema import labels


@dataclass
class Scene:
    """Arrays of the patch's shape, which the augmentations change in place. White matter's intensity is 1."""

    image: torch.Tensor
    fractions: torch.Tensor  # (structures, x, y, z) partial volumes
    depth: torch.Tensor  # mm outside the brain's envelope
    pial_area: torch.Tensor  # mm² in each voxel
    distance: torch.Tensor  # mm outside the white surface
    thickness: torch.Tensor  # mm
    weight: torch.Tensor  # of these two in the loss
    places: torch.Tensor  # (x, y, z, 3) template mm
    csf: float
    cortex: float

    def share(self, *names: str) -> torch.Tensor:
        return self.fractions[[labels.CLASS[name] for name in names]].sum(0)

    def convert(self, part: torch.Tensor, old: list[int], new: int) -> torch.Tensor:
        """Relabel this `part` of the classes `old`, and return how much of each voxel that is."""
        moved = self.fractions[old] * part
        self.fractions[old] -= moved
        self.fractions[new] += moved.sum(0)
        return moved.sum(0)

    def fill(self, share: torch.Tensor, level: float | torch.Tensor) -> None:
        self.image += share * (level - self.image)
