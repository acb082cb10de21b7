"""The CPUs and memory that this job was given, which may be far less than the host has."""

import math
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def allocated_cpus() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += _numbers(os.environ.get("SLURM_CPUS_PER_TASK", ""))
    if len(quota := _numbers(_cgroup("cpu.max"))) == 2:
        limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def allocated_memory_gb() -> float:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_numbers(_cgroup("memory.max"))]
    limits += [mb * 2**20 for mb in _numbers(os.environ.get("SLURM_MEM_PER_NODE", ""))]
    limits += [mb * 2**20 * allocated_cpus() for mb in _numbers(os.environ.get("SLURM_MEM_PER_CPU", ""))]
    return min(limits) / 2**30


def _cgroup(name: str) -> str:
    return (CGROUP / name).read_text() if os.access(CGROUP / name, os.R_OK) else ""


def _numbers(text: str) -> list[int]:
    return [int(word) for word in text.split() if word.isdigit() and int(word)]
