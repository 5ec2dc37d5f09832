"""One request for extra answers, with its retries. It ends in replies or a named failure."""

from __future__ import annotations

import logging
from dataclasses import replace

from langchain_core.messages import AIMessage

from uncertainty_guard.check.assembling import Failure
from uncertainty_guard.core.secrets import describe_error, scrub
from uncertainty_guard.models.asking import Asker
from uncertainty_guard.models.choices import Choices
from uncertainty_guard.models.client import Call, Source
from uncertainty_guard.models.health import is_an_outage
from uncertainty_guard.models.resilience import retrying

_logger = logging.getLogger("uncertainty_guard")


async def draw(
    asker: Asker, source: Source, call: Call, role: str, count: int, deadline: float
) -> list[AIMessage | Failure]:
    """May give fewer than `count`, and the rest are then asked for one at a time."""
    call, choices = replace(call, deadline=deadline), Choices()
    if count > 1:
        call = replace(call, optional={**call.optional, "n": count})
        asker = replace(asker, config=choices.listening(asker.config))
    try:
        first: AIMessage = await retrying(asker.io, deadline)(asker.ask, source, call, role)
    except Exception as error:
        return [failure(error, source)] * count
    if count > 1 and not choices.others:
        source.takes_n = False
    return [first, *choices.others[: count - 1]]


def failure(error: Exception, source: Source) -> Failure:
    if _logger.isEnabledFor(logging.INFO):
        _logger.info("%s gave no answer: %s", source.name, scrub(str(error), source.secrets))
    return Failure("failed", describe_error(error, source.secrets), is_an_outage(error))
