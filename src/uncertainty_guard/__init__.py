"""Stops LLM applications from giving confident wrong answers.

Only the names here, `uncertainty_guard.evaluation` and `uncertainty_guard.testing` are public.
They load on first use, so that scoring alone needs neither LangChain nor litellm.
"""

import logging

import lazy_loader

# The public names are listed once, in __init__.pyi, where editors and type checkers read them too.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)

# A star import and help() must work without the extras.
_NEEDING_EXTRAS = {"UncertaintyGuardrail", "UncertaintyMiddleware", "UncertaintyTelemetry"}
__all__ = [name for name in _names if name not in _NEEDING_EXTRAS]

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __dir__() -> list[str]:
    return list(__all__)
