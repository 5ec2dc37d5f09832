"""Joins a Ray cluster, or starts one that keeps to this machine."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any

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
# Ray has no public setting for either. pyproject.toml caps its version for them.
PRIVATE_SWITCHES = {
    # This process read the switch above when it imported Ray.
    "ray._private.ray_constants:ENABLE_RAY_CLUSTER": False,
    # With the dashboard and usage statistics both off, Ray still starts their server, which
    # then queries the cloud providers' metadata addresses.
    "ray._private.node:Node.start_api_server": lambda *_, **__: None,
}


@contextmanager
def connected(address: str, **resources: Any) -> Iterator[None]:
    """Stay connected to Ray for the block. A connection that is already open is used and kept.

    `resources`, such as `num_cpus`, size a Ray that is started on this machine.
    """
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
        for name, setting in _ON_LOOPBACK.items():
            before = os.environ.get(name)
            stack.callback(_set_variable, name, before)
            _set_variable(name, setting)
        for place, value in PRIVATE_SWITCHES.items():
            stack.enter_context(_replaced(place, value))
        ray.init(LOCAL, include_dashboard=False, **_QUIET, **resources)


@contextmanager
def _replaced(place: str, value: Any) -> Iterator[None]:
    module, _, path = place.partition(":")
    owner_path, _, name = path.rpartition(".")
    try:
        owner = resolve_name(f"{module}:{owner_path}")
        original = getattr(owner, name)
    except (ImportError, AttributeError):
        raise SettingsError(
            f"Ray {ray.__version__} cannot be kept to this machine, so it was not started. Start "
            "Ray yourself and give --ray auto, or install the version that the ray extra names."
        ) from None
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
