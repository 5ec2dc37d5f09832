"""What the routes that ask another model have in common."""

from __future__ import annotations

from typing import Any

from uncertainty_guard.models.client import ModelClient
from uncertainty_guard.routes.base import Route


class AskingRoute(Route):
    def __init__(self, model: Any) -> None:
        self._client = ModelClient(model)

    def load(self) -> None:
        self._client.load()

    @property
    def secrets(self) -> list[str]:
        return self._client.secrets
