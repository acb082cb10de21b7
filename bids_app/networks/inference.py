"""Running a network in the fastest form that the hardware has."""

import logging
import math
import os
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from bids_app.errors import UsageError
from bids_app.networks.architecture import Network, rows_of
from bids_app.networks.gpu import gpu_fault

WITHOUT_BFLOAT16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "AVX512_CORE_VNNI")  # oneDNN's names


def choose_device(name: str) -> torch.device:
    """`auto` takes the GPU if torch can compute on it."""
    if name != "cpu" and (fault := gpu_fault()):
        if name == "cuda":
            raise UsageError(f"--device cuda: {fault}. Use --device cpu")
        if torch.cuda.is_available():
            logging.getLogger(__name__).warning("Using the CPU: %s", fault)
        return torch.device("cpu")
    return torch.device("cpu" if name == "cpu" else "cuda")


def place(network: Network, device: torch.device) -> Network:
    layout = torch.channels_last if network.architecture.dimensions == 2 else torch.channels_last_3d
    return network.to(device=device, memory_format=layout)  # type: ignore[call-overload]


def uses_bfloat16(device: torch.device) -> bool:
    """Only CPUs with bfloat16 instructions that oneDNN may use: elsewhere it is emulated, and slower than float32."""
    limited = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in WITHOUT_BFLOAT16
    return device.type == "cpu" and not limited and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def describe_device(device: torch.device) -> str:
    return f"{device.type}, {'bfloat16' if uses_bfloat16(device) else 'float32'}"


def features_of(network: Network, images: torch.Tensor) -> torch.Tensor:
    """Float32 features, (batch, x, y, z, features), on the network's device."""
    return raw_features_of(network, images).float()


def raw_features_of(network: Network, images: torch.Tensor) -> torch.Tensor:
    """The same in the convolutions' precision."""
    device = next(network.parameters()).device
    with _fastest_precision(device):
        return network(images.to(device))


def predict(network: Network, channels: np.ndarray) -> torch.Tensor:
    """Logits, (x, y, z, outputs), for one (inputs, x, y, z) array."""
    shape = channels.shape[1:]
    planes = predict_planes(network, channels, np.ones(shape, bool))
    return torch.from_numpy(np.stack(list(planes)).reshape(*shape, -1))


@torch.inference_mode()
def predict_planes(network: Network, channels: np.ndarray, where: np.ndarray) -> Iterator[np.ndarray]:
    """(voxels, outputs) for each plane of the mask in turn, so that the caller need never hold them all."""
    device = next(network.parameters()).device
    pieces = _features_in(network, torch.from_numpy(channels).to(device), where)
    features = torch.empty(0, next(network.head.parameters()).shape[1], device=device)
    for count in np.count_nonzero(where, axis=(1, 2)).tolist():
        if count > len(features):
            with _fastest_precision(device):
                features = next(pieces)
        yield network.head(features[:count].float()).cpu().numpy()
        features = features[count:]


def _features_in(network: Network, channels: torch.Tensor, where: np.ndarray) -> Iterator[torch.Tensor]:
    image, coarsening = channels[None, : network.architecture.inputs], network.architecture.coarsening
    if coarsening == 1:
        yield from network.features_in(image, where)
    else:
        coarse = network(functional.avg_pool3d(image, coarsening, ceil_mode=True)).float().movedim(-1, 1)
        for plane, kept in enumerate(where):  # the whole brain at once would take hundreds of MB
            if kept.any():
                at = min(max((plane + 0.5) / coarsening - 0.5, 0), coarse.shape[2] - 1)
                between = coarse[:, :, int(at)].lerp(coarse[:, :, math.ceil(at)], at % 1)
                fine = functional.interpolate(between, None, coarsening, "bilinear")[..., : len(kept), : kept.shape[1]]
                yield rows_of(fine.movedim(1, -1), kept)


def _fastest_precision(device: torch.device) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=uses_bfloat16(device))


def lattice(shape: tuple[int, ...]) -> torch.Tensor:
    """The (x, y, z, 3) voxel coordinates of an array."""
    return torch.stack(torch.meshgrid(*(torch.arange(float(size)) for size in shape), indexing="ij"), dim=-1)


def transformed(affine: np.ndarray, points: torch.Tensor) -> torch.Tensor:
    matrix = torch.from_numpy(affine).float()
    return torch.addmm(matrix[:3, 3:], matrix[:3, :3], points.reshape(-1, 3).T).T.reshape(points.shape)
