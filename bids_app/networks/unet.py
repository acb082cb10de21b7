"""A residual 3D U-Net without normalisation layers, so that a patch and a whole brain are treated alike."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from bids_app.networks.architecture import Architecture, Network


def padded(images: torch.Tensor, halvings: int) -> torch.Tensor:
    """Channels-last, with sides that can be halved this often."""
    x, y, z = (-size % 2**halvings for size in images.shape[2:])
    return functional.pad(images, (0, z, 0, y, 0, x)).contiguous(memory_format=torch.channels_last_3d)


class Residual(nn.Conv3d):
    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return super().forward(features).add_(features).relu_()


class UNet(Network):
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
        self.head = nn.Linear(architecture.hidden or widths[0], architecture.outputs)
        if architecture.hidden:
            self.head = nn.Sequential(nn.Linear(widths[0], architecture.hidden), nn.ReLU(inplace=True), self.head)
        for layer in (self.stem, *self.downs):
            nn.init.kaiming_normal_(layer.get_parameter("weight"))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x, y, z = images.shape[2:]
        features = self.encoders[0](self.stem(padded(images, len(self.downs))).relu_())
        skips = []
        for level, down in enumerate(self.downs):
            skips.append(features)
            features = self.encoders[level + 1](down(features).relu_())
        for level in reversed(range(len(self.ups))):
            features = self.decoders[level](self.ups[level](features).add_(skips.pop()))
        return features.permute(0, 2, 3, 4, 1)[:, :x, :y, :z]
