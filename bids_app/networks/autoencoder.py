"""The 2D autoencoder of Korfiatis et al.: seven convolutions, and a decoder that unpools with the encoder's indices.

Its 10 x 10 patches can be halved only three times, so the last four convolutions are not pooled.
"""

import torch
from torch import nn
from torch.nn import functional

from bids_app.networks.architecture import Architecture, Network

SIDE = 10
PATCHES_AT_ONCE = 2048


class Autoencoder(Network):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths = architecture.widths
        self.encoders = nn.ModuleList(map(_convolution, (architecture.inputs, *widths), widths))
        self.decoders = nn.ModuleList(map(_convolution, widths, (widths[0], *widths)))
        self.head = nn.Linear(widths[0], architecture.outputs)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Each axial slice is tiled with patches."""
        inputs, x, y = images.shape[1:4]
        tiled = functional.pad(images, (0, 0, 0, -y % SIDE, 0, -x % SIDE))
        tiled = tiled.unflatten(3, (-1, SIDE)).unflatten(2, (-1, SIDE)).permute(0, 2, 4, 6, 1, 3, 5)
        patches = tiled.reshape(-1, inputs, SIDE, SIDE).split(PATCHES_AT_ONCE)
        features = torch.cat([self._features(some) for some in patches]).unflatten(0, tiled.shape[:4])
        return features.permute(0, 1, 5, 2, 6, 3, 4).flatten(3, 4).flatten(1, 2)[:, :x, :y]

    def _features(self, features: torch.Tensor) -> torch.Tensor:
        poolings = []
        for encoder in self.encoders:
            features = encoder(features).relu_()
            if (size := features.shape[2:])[0] > 1:
                features, indices = functional.max_pool2d(features, 2, return_indices=True)
                poolings.append((indices, size))
        for level in reversed(range(len(self.decoders))):
            if level < len(poolings):
                features = functional.max_unpool2d(features, poolings[level][0], (2, 2), output_size=poolings[level][1])
            features = self.decoders[level](features).relu_()
        return features


def _convolution(inputs: int, width: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, width, 3, padding=1)
    nn.init.kaiming_normal_(layer.weight)
    return layer
