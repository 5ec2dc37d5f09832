"""A similarity whose encoder runs on a server, so that many processes share one copy."""

from __future__ import annotations

import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, cast

import numpy as np

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.secrets import describe_error, secrets_in
from uncertainty_guard.models.litellm.loop import quiet_litellm
from uncertainty_guard.models.litellm.params import checked_params
from uncertainty_guard.models.runtime import BLOCKING
from uncertainty_guard.similarity.vectors import (
    SAME_VECTOR,
    EncoderError,
    VectorCosine,
    Vectors,
    unit_vectors,
)

_TIMEOUT_SECONDS = 10
_BATCH_SIZE = 32
"""The most texts that Text Embeddings Inference takes by default."""
_DEEPEST_CAUSE = 20
_UNRELATED = "Seventeen purple umbrellas were quietly audited on a Thursday."


class RemoteEmbeddings(VectorCosine):
    """A similarity that compares answers by the cosine of embeddings from a server.

    Pass it as a guard's `similarity`. It takes litellm params, as keywords or as one dict, as in
    `RemoteEmbeddings("openai/all-MiniLM-L6-v2", api_base="http://localhost:8081/v1")`.

    Two more keys are not litellm's: `timeout` is the seconds allowed to fetch the vectors for one
    comparison (10), and `batch_size` is the most texts in one request (32). If the server fails or
    is too slow, the draft is unscored.
    """

    def __init__(self, model: str | Mapping[str, Any] | None = None, **params: Any) -> None:
        given = {**(model if isinstance(model, Mapping) else {"model": model}), **params}
        self._timeout = given.pop("timeout", _TIMEOUT_SECONDS)
        self._batch_size = given.pop("batch_size", _BATCH_SIZE)
        if type(self._timeout) not in (int, float) or not 0 < self._timeout <= 86_400:
            raise SettingsError(
                "The encoder's timeout is a number of seconds, above 0 up to 86400."
            )
        if type(self._batch_size) is not int or self._batch_size < 1:
            raise SettingsError("The encoder's batch_size is a whole number of 1 or more.")
        self._params = _request_params(given)
        # The name omits the provider and the address, since a model scores alike wherever it runs.
        encoder = self._params["model"].split("/", 1)[-1]
        size = self._params.get("dimensions")
        self.name = f"remote:{encoder}" + (f"@{size}" if size else "")

    def __repr__(self) -> str:
        return f"RemoteEmbeddings({self._params['model']!r})"

    def vectors(self, texts: list[str]) -> Vectors:
        # In a thread, because an HTTP timeout starts again with each byte that arrives.
        work = BLOCKING.offload(self._fetch, texts, time.monotonic() + self._timeout)
        try:
            return cast(Future[Vectors], BLOCKING.spawn(work)).result(self._timeout)
        except TimeoutError:
            raise EncoderError(f"{self.name} did not answer in {self._timeout:g} s") from None

    def _fetch(self, texts: list[str], deadline: float) -> Vectors:
        rows = []
        for start in range(0, len(texts), self._batch_size):
            rows += self._request(texts[start : start + self._batch_size], deadline)
        vectors = unit_vectors(rows, len(texts))
        # "Lima" and "lima" may share a vector. A broken server gives that one to any text.
        if len(texts) > 1 and _all_alike(vectors):
            control = self._request([_UNRELATED], deadline)
            if _all_alike(unit_vectors([rows[0], *control], 2)):
                raise EncoderError(f"{self.name} gives every text the same vector")
        return vectors

    def _request(self, texts: list[str], deadline: float) -> list[Any]:
        if time.monotonic() >= deadline:
            raise TimeoutError
        try:
            # Always the same timeout, since litellm opens a client for each value.
            with quiet_litellm() as litellm:
                reply = litellm.embedding(input=texts, timeout=self._timeout, **self._params)
        except Exception as error:
            cause = _unreached(error) or describe_error(error, secrets_in(self._params))
        else:
            return _in_order(reply.model_dump(warnings=False)["data"], len(texts))
        # Outside the handler, so that the original, which can quote a key, is not its context.
        raise EncoderError(f"{self.name} gave no vectors: {cause}")


def _request_params(given: dict[str, Any]) -> dict[str, Any]:
    model = given.get("model")
    if not isinstance(model, str) or not model.strip() or "://" in model:
        raise SettingsError(
            "An encoder needs a model's name, with any address apart from it, as in "
            '{"model": "openai/all-MiniLM-L6-v2", "api_base": "http://localhost:8081/v1"}.'
        )
    if "base_url" in given:
        # litellm reads this name for chat alone, and would send the texts to the provider.
        given.setdefault("api_base", given.pop("base_url"))
    if model.startswith("openai/") and given.get("api_base") and not given.get("api_key"):
        # Else litellm sends OPENAI_API_KEY to a server that is not OpenAI's, or fails without it.
        given["api_key"] = "-"
    return {"max_retries": 0, "caching": False, **checked_params(given)}


def _unreached(error: BaseException | None) -> str | None:
    """A message if a failed connection caused the error, which litellm reports as an HTTP 500."""
    for _ in range(_DEEPEST_CAUSE):
        if isinstance(error, ConnectionError):
            return f"{type(error).__name__}; check that it is up, and its address."
        error = error and (error.__cause__ or error.__context__)
    return None


def _in_order(items: Any, count: int) -> list[Any]:
    try:
        by_index = {item["index"]: item["embedding"] for item in items}
        if len(items) == count:
            return [by_index[index] for index in range(count)]
    except (KeyError, TypeError):
        pass
    raise EncoderError(f"the server did not send one numbered vector for each of {count} texts")


def _all_alike(vectors: Vectors) -> bool:
    return bool(np.all(vectors @ vectors[0] >= SAME_VECTOR))
