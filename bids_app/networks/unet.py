"""A residual 3D U-Net without normalisation layers, so that a patch and a whole brain are treated alike."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from bids_app.networks.architecture import Architecture, Network, rows_of
from bids_app.volume import bounding_box

SLAB = 14  # planes at the finest resolution that are computed together, and stay in the cache


def padded(images: torch.Tensor, halvings: int) -> torch.Tensor:
    """Channels-last, in the precision of the convolutions, and with sides that can be halved this often."""
    x, y, z = images.shape[2:]
    shape = *images.shape[:2], *(size + -size % 2**halvings for size in (x, y, z))
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else images.dtype
    wider = torch.empty(shape, dtype=dtype, device=images.device, memory_format=torch.channels_last_3d).zero_()
    wider[..., :x, :y, :z] = images
    return wider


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
        fine = self.encoders[0](self._stem(images))
        return self._decoded(0, self._below(0, fine), fine).permute(0, 2, 3, 4, 1)[:, :x, :y, :z]

    def features_in(self, image: torch.Tensor, where: np.ndarray) -> Iterator[torch.Tensor]:
        """The same numbers as `forward` gives, without its large tensors, and decoded only near the mask."""
        fine = self._stem(image)
        self._encode_in_place(fine)
        coarse = self._below(0, fine)
        for start in range(1 - SLAB, len(where), SLAB):  # odd, so that one more plane on each side makes it even
            slab = np.zeros(fine.shape[2:], bool)
            planes = slice(max(start, 0), min(start + SLAB, len(where)))
            slab[planes, : where.shape[1], : where.shape[2]] = where[planes]
            if slab[planes].any():
                halves = [slice(side.start // 2, (side.stop + 1) // 2) for side in bounding_box(slab, margin=1)]
                box = tuple(slice(2 * side.start, 2 * side.stop) for side in halves)
                features = self._decoded(0, coarse[:, :, *halves], fine[:, :, *box])
                yield rows_of(features[0].movedim(0, -1), slab[box])

    def _stem(self, images: torch.Tensor) -> torch.Tensor:
        return self.stem(padded(images, len(self.downs))).relu_()

    def _encode_in_place(self, fine: torch.Tensor) -> None:
        """A slab is written only when the next one has read its edge."""
        reach, last = self.architecture.depths[0], None
        for start in range(0, fine.shape[2], SLAB) if reach else ():
            low = max(start - reach, 0)
            encoded = self.encoders[0](fine[:, :, low : start + SLAB + reach])[:, :, start - low :][:, :, :SLAB]
            if last:
                torch.Tensor.copy_(*last)
            last = fine[:, :, start : start + SLAB], encoded
        if last:
            torch.Tensor.copy_(*last)

    def _below(self, level: int, features: torch.Tensor) -> torch.Tensor:
        """What the coarser levels make of this one's features, at the next resolution."""
        coarse = self.encoders[level + 1](self.downs[level](features).relu_())
        return (
            coarse if level + 1 == len(self.downs) else self._decoded(level + 1, self._below(level + 1, coarse), coarse)
        )

    def _decoded(self, level: int, coarse: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        return self.decoders[level](self.ups[level](coarse).add_(skip))
