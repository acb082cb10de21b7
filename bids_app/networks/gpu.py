"""Whether torch can compute on a GPU. Run as a script, it prints the reason why not, and leaves no CUDA context."""

from functools import cache

import torch


@cache
def gpu_fault() -> str | None:
    """Torch also finds GPUs for which its build has no kernels, or that are full, so a convolution is tried."""
    if not torch.cuda.is_available():
        return "torch finds no CUDA device"
    try:
        cube = torch.ones(1, 1, 3, 3, 3, device="cuda")
        torch.nn.functional.conv3d(cube, cube).item()
    except Exception as error:  # its kind differs between builds
        return f"torch cannot use the GPU ({' '.join(str(error).splitlines()[:1])})"
    return None


if __name__ == "__main__":
    print(gpu_fault() or "", end="")
