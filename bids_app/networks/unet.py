"""A residual 3D U-Net without normalisation layers, so that a patch and a whole brain are treated alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


@dataclass(frozen=True)
class Architecture:
    inputs: int
    outputs: int
    widths: Sequence[int]
    depths: Sequence[int]  # encoder convolutions at each resolution


class Residual(nn.Conv3d):
    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return super().forward(features).add_(features).relu_()


class UNet(nn.Module):
    """`forward` gives features; the linear `head` turns those of the voxels that matter into logits."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths = architecture.widths
        self.stem = nn.Conv3d(architecture.inputs, widths[0], 3, padding=1)
        self.encoders = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(depth)))
            for width, depth in zip(widths, architecture.depths, strict=True)
        )
        self.downs = nn.ModuleList(nn.Conv3d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(widths))
        self.decoders = nn.ModuleList(Residual(width) for width in widths[:-1])
        self.head = nn.Linear(widths[0], architecture.outputs)
        for layer in (self.stem, *self.downs):
            nn.init.kaiming_normal_(layer.get_parameter("weight"))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """(batch, inputs, x, y, z) of any size to (batch, x, y, z, features)."""
        x, y, z = images.shape[2:]
        multiple = 2 ** len(self.downs)
        images = functional.pad(images, (0, -z % multiple, 0, -y % multiple, 0, -x % multiple))
        features = self.encoders[0](self.stem(images.contiguous(memory_format=torch.channels_last_3d)).relu_())
        skips = []
        for level, down in enumerate(self.downs):
            skips.append(features)
            features = self.encoders[level + 1](down(features).relu_())
        for level in reversed(range(len(self.ups))):
            features = self.decoders[level](self.ups[level](features).add_(skips.pop()))
        return features.permute(0, 2, 3, 4, 1)[:, :x, :y, :z]
