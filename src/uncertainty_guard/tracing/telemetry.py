"""OpenTelemetry: a span and a few metrics for each check."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from uncertainty_guard.core.errors import is_interrupt, missing_extra
from uncertainty_guard.core.evidence import MODEL, Answer
from uncertainty_guard.core.record import Record
from uncertainty_guard.tracing.callbacks import CheckHandler

try:
    from opentelemetry import metrics, trace
except ImportError as error:
    raise missing_extra("UncertaintyTelemetry", "otel") from error

_SCOPE = "uncertainty_guard"
# Where the conventions' name for a provider is neither LangChain's nor litellm's.
_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "bedrock_converse": "aws.bedrock",
    "gemini": "gcp.gemini",
    "google_genai": "gcp.gen_ai",
    "google_vertexai": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "mistralai": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}
_SCORE_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2, 5)
_SECOND_BUCKETS = tuple(0.01 * 2**power for power in range(14))
_TOKEN_BUCKETS = tuple(4**power for power in range(14))


class UncertaintyTelemetry(CheckHandler):
    """A callback handler that reports each check to OpenTelemetry, as a span and as metrics.

    Pass it in `config={"callbacks": [...]}`. It needs the `otel` extra. `tracer_provider` and
    `meter_provider` default to the global ones. No prompt or answer is recorded unless
    `capture_text` is set.
    """

    def __init__(
        self, *, tracer_provider: Any = None, meter_provider: Any = None, capture_text: bool = False
    ) -> None:
        self._capture_text = capture_text
        self._tracer = trace.get_tracer(_SCOPE, tracer_provider=tracer_provider)
        meter = metrics.get_meter(_SCOPE, meter_provider=meter_provider)

        def histogram(name: str, unit: str, buckets: tuple[float, ...]) -> metrics.Histogram:
            return meter.create_histogram(name, unit, explicit_bucket_boundaries_advisory=buckets)

        self._checks = meter.create_counter("uncertainty.checks", "{check}")
        self._failures = meter.create_counter("uncertainty.peer.failures", "{check}")
        self._calls = meter.create_counter("uncertainty.calls", "{request}")
        self._money = meter.create_counter("uncertainty.cost", "USD")
        self._score = histogram("uncertainty.score", "1", _SCORE_BUCKETS)
        self._seconds = histogram("uncertainty.check.duration", "s", _SECOND_BUCKETS)
        self._tokens = histogram("gen_ai.client.token.usage", "{token}", _TOKEN_BUCKETS)
        self._token_counters = {
            kind: meter.create_counter(f"gen_ai.client.inference.usage.{kind}_tokens", "{token}")
            for kind in ("input", "output")
        }

    @contextmanager
    def around_check(self) -> Iterator[None]:
        # An error's own words can quote the prompt or a key, so only its type is kept.
        with self._tracer.start_as_current_span(
            "uncertainty.check", record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield
            except Exception as error:
                if not is_interrupt(error):
                    span.set_attribute("error.type", type(error).__name__)
                    span.set_status(trace.StatusCode.ERROR)
                raise

    def on_check(self, record: Record) -> None:
        verdict, cost = record.verdict, record.verdict.cost or {}
        shared = {
            "gen_ai.request.model": record.settings.model or "",
            "gen_ai.evaluation.name": verdict.method,
            "uncertainty.action": verdict.action,
            "uncertainty.status": verdict.status,
        }
        details = {
            "gen_ai.evaluation.score.value": verdict.score,
            "gen_ai.evaluation.score.label": verdict.action,
            "gen_ai.usage.input_tokens": cost["input_tokens"],
            "gen_ai.usage.output_tokens": cost["output_tokens"],
            "uncertainty.id": verdict.id,
            "uncertainty.threshold": verdict.threshold,
            "uncertainty.similarity": verdict.similarity,
            "uncertainty.reasons": [reason.code for reason in verdict.reasons],
            "uncertainty.steps": [f"{step.route}:{step.outcome}" for step in verdict.steps],
            "uncertainty.calls": cost["calls"],
            "uncertainty.cost": cost["money"],
            **(_texts(record) if self._capture_text else {}),
        }
        known = {name: value for name, value in details.items() if value is not None}
        trace.get_current_span().set_attributes({**shared, **known})
        result = {
            k: v for k, v in {**shared, **known}.items() if k.startswith("gen_ai.evaluation.")
        }
        trace.get_current_span().add_event("gen_ai.evaluation.result", result)
        self._checks.add(1, shared)
        self._seconds.record(cost["seconds"], shared)
        if verdict.score is not None:
            # A histogram takes nothing below zero, where a few methods can go.
            self._score.record(max(verdict.score, 0), shared)
        for peer, code in {(lost.source, lost.code) for lost in record.evidence.failures}:
            if peer and peer != MODEL:
                self._failures.add(1, {"gen_ai.request.model": peer, "error.type": code})
        for model, spent in cost["by_model"].items():
            self._record_spending({"gen_ai.request.model": model}, spent)
        for request in record.requests:
            self._record_tokens(request)

    def _record_spending(self, of_model: dict[str, str], spent: dict[str, Any]) -> None:
        self._calls.add(spent["calls"], of_model)
        if spent["money"] is not None:
            self._money.add(spent["money"], of_model)

    def _record_tokens(self, request: dict[str, Any]) -> None:
        """Record one request's tokens, since the GenAI conventions count them by request."""
        provider = request["provider"] or "unknown"
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
            "gen_ai.request.model": request["model"],
        }
        for kind, counter in self._token_counters.items():
            tokens = request[f"{kind}_tokens"]
            self._tokens.record(tokens, {**attributes, "gen_ai.token.type": kind})
            if tokens > 0:
                # Most providers give one count for text, images and sound together.
                counter.add(tokens, {**attributes, "gen_ai.token.modality": "unknown"})


def _texts(record: Record) -> dict[str, str]:
    asked = [
        {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}]}
        for message in record.evidence.prompt
    ]
    reply = record.reply or Answer("")
    parts: list[dict[str, Any]] = [{"type": "text", "content": reply.text}] if reply.text else []
    parts += [{"type": "tool_call", "name": c.name, "arguments": c.args} for c in reply.calls]
    said = {
        "role": "assistant",
        "parts": parts,
        "finish_reason": "tool_call" if reply.calls else "stop",
    }
    return {
        "gen_ai.input.messages": json.dumps(asked),
        "gen_ai.output.messages": json.dumps([said]),
    }
