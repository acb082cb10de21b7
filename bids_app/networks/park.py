"""The 3D U-Net of Park et al.: batch norm, max pooling and concatenated skips."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.unet import padded


class ParkUNet(Network):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths, depths = architecture.widths, architecture.depths
        self.encoders = nn.ModuleList(map(_block, (architecture.inputs, *widths), widths, depths))
        self.ups = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(widths))
        self.decoders = nn.ModuleList(map(_block, (2 * width for width in widths[:-1]), widths, depths))
        self.head = nn.Linear(widths[0], architecture.outputs)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x, y, z = images.shape[2:]
        features, skips = self.encoders[0](padded(images, len(self.ups))), []
        for level in range(len(self.ups)):
            skips.append(features)
            features = self.encoders[level + 1](functional.max_pool3d(features, 2))
        for level in reversed(range(len(self.ups))):
            features = self.decoders[level](torch.cat([self.ups[level](features), skips.pop()], dim=1))
        return features.permute(0, 2, 3, 4, 1)[:, :x, :y, :z]


def _block(inputs: int, width: int, depth: int) -> nn.Sequential:
    block = nn.Sequential()
    for channels in (inputs, *[width] * (depth - 1)):
        block.extend([nn.Conv3d(channels, width, 3, padding=1, bias=False), nn.BatchNorm3d(width), nn.ReLU(True)])
    return block
