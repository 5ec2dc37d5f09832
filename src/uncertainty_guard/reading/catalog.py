"""How the `reader` setting becomes a reader. Nothing here loads a model."""

from __future__ import annotations

import os
from pathlib import Path

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.reading.base import Reader
from uncertainty_guard.reading.words import WordReader

BUILT_IN = ("default", "words")
_WITH_MODELS = ("default", "accurate")


def resolve_reader(setting: object, similarity: str, device: str | None = None) -> Reader:
    """With no setting, a similarity that was chosen to spare the models spares this one too."""
    if setting is None:
        setting = "default" if similarity in _WITH_MODELS else "words"
    if isinstance(setting, Reader):
        return setting
    name = os.fspath(setting) if isinstance(setting, str | os.PathLike) else ""
    if name == "words":
        return WordReader()
    if name == "default":
        from uncertainty_guard.reading.trained import TrainedReader

        return TrainedReader(device)
    if "/" in name or (name and Path(name).is_dir()):
        from uncertainty_guard.reading.classifiers import NamedReader

        return NamedReader(name, device)
    raise SettingsError(
        'reader is "default", "words", a Hugging Face model\'s name or folder, or a function.'
    )
