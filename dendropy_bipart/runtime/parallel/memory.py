"""How much memory this job may use on this machine."""

from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_bytes() -> int:
    """The machine's memory, or the limit of the Slurm job or the container if that is lower."""
    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's control group and of all above it, as Slurm limits the job and not the task.

    A container may have its own group at the top, and then the folders below that are not there.
    """
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # Version 2.
            top, name = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            top, name = _CGROUPS / controllers, "memory.limit_in_bytes"
        else:
            continue
        group = Path(path.lstrip("/"))
        limits = (_text(top / folder / name) for folder in (group, *group.parents))
        yield from (int(limit) for limit in limits if limit.isdigit())


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape").strip()
    except OSError:  # Not Linux, or a group with no such limit.
        return ""
