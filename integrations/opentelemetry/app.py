"""Two checks under a caller's span, with the spans and metrics printed by the SDK."""

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from uncertainty_guard import UncertaintyGuard, UncertaintyTelemetry
from uncertainty_guard.testing import ScriptedChatModel

# To reach a collector, put the OTLP exporters in place of these two.
traces = TracerProvider()
traces.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
trace.set_tracer_provider(traces)
metrics.set_meter_provider(MeterProvider([PeriodicExportingMetricReader(ConsoleMetricExporter())]))

guard = UncertaintyGuard(
    ScriptedChatModel(["Lima", "Cusco"], samples=["Lima"]),
    peers=[ScriptedChatModel("Lima")],
    callbacks=[UncertaintyTelemetry()],
)
with trace.get_tracer("app").start_as_current_span("request"):
    for _ in range(2):
        guard.invoke("What is the capital of Peru?")
