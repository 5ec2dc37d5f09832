"""Counts the cores that this process may use, which in a container are not the host's."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """The least of the affinity and every quota that applies."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min([allowed or 1, *map(math.ceil, _quotas())]))


def _quotas() -> Iterator[float]:
    for folder in _folders():
        # Version 2 of cgroups has one file, and version 1 has two. No limit is "max" or -1.
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError, ZeroDivisionError):
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if (cores := int(quota) / int(period)) > 0:
                    yield cores


def _folders() -> set[Path]:
    own = {Path()}
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            controllers, _, path = line.partition(":")[2].partition(":")
            if not controllers or "cpu" in controllers.split(","):
                innermost = Path(path.lstrip("/"))
                own |= {innermost, *innermost.parents}
    return {root / group for root in (_GROUPS, _GROUPS / "cpu") for group in own}
