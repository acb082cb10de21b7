"""The CPUs and memory that this job was given, which may be far less than the host has."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from bids_app.settings import Resources

CGROUP, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
SCANS_PER_GPU = 3


def allocated_cpus() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += _numbers(os.environ.get("SLURM_CPUS_PER_TASK", ""))
    for folder in _cgroups("cpu"):
        if len(quota := _read(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def allocated_memory_gb() -> float:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [size for folder in _cgroups("memory") for size in _read(folder, "memory.max", "memory.limit_in_bytes")]
    limits += [mb * 2**20 for mb in _numbers(os.environ.get("SLURM_MEM_PER_NODE", ""))]
    limits += [mb * 2**20 * allocated_cpus() for mb in _numbers(os.environ.get("SLURM_MEM_PER_CPU", ""))]
    return min(limits) / 2**30


def share_out(resources: Resources, scans: int, gb_per_scan: float) -> tuple[int, int]:
    """How many scans run at once, and the threads of each, once the device is settled."""
    by_memory = int(resources.memory_gb // gb_per_scan) if resources.memory_gb else scans
    by_device = SCANS_PER_GPU if resources.device == "cuda" else scans
    processes = max(1, min(scans, by_memory, by_device, resources.cpus // (resources.threads or 1)))
    return processes, min(resources.threads or resources.cpus // processes, resources.cpus)


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's group and those above it, in version 1 or 2."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            yield from (CGROUP / controllers / folder for folder in (own, *own.parents))


def _read(folder: Path, *names: str) -> list[int]:
    return _numbers(" ".join((folder / name).read_text() for name in names if os.access(folder / name, os.R_OK)))


def _numbers(text: str) -> list[int]:
    return [int(word) for word in text.split() if word.isdigit() and int(word)]
