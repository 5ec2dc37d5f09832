"""Joins a Ray cluster, or starts one that keeps to this machine."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from uncertainty_guard.core.errors import SettingsError, missing_extra

try:
    import ray
    import ray.data
except ImportError as error:
    raise missing_extra("Scoring on Ray", "ray") from error

__all__ = ["LOCAL", "connected", "ray"]

LOCAL = "local"

_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}
_ON_LOOPBACK = {
    # Despite its name, this is the switch on every system. Ray rewrites a loopback address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}


@contextmanager
def connected(address: str, **resources: Any) -> Iterator[None]:
    """`resources`, such as `num_cpus`, size a local Ray. A connection that is open is kept."""
    if "://" in address:
        raise SettingsError(
            "Ray Data does not work through Ray Client. Run this on a node of the cluster, or "
            "through `ray job submit`, with --ray auto."
        )
    if ray.is_initialized():
        yield
        return
    try:
        if address == LOCAL:
            _start_on_loopback(resources)
        else:
            _join(address)
        yield
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise SettingsError(
            f"No Ray cluster could be joined at {address} ({type(error).__name__}). Check its "
            "HOST:PORT and its token, or give --ray alone to start one here."
        ) from None


def _start_on_loopback(resources: dict[str, Any]) -> None:
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _ON_LOOPBACK))
        # This process read the switch when it imported Ray.
        stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        # With the dashboard and usage statistics both off, Ray still starts their server, which
        # then queries the cloud providers' metadata addresses. No setting prevents that.
        stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
        ray.init(LOCAL, include_dashboard=False, **_QUIET, **resources)
