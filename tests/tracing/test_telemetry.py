import json

import pytest
from helpers import word_guard
from loopback import Reply, error
from openai import AuthenticationError
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from uncertainty_guard import UncertaintyTelemetry, Verdict
from uncertainty_guard.testing import ScriptedChatModel


class Sdk:
    def __init__(self):
        self._spans, self._reader = InMemorySpanExporter(), InMemoryMetricReader()
        self._traces = TracerProvider()
        self._traces.add_span_processor(SimpleSpanProcessor(self._spans))
        self.tracer = self._traces.get_tracer("app")

    def config(self, **options):
        providers = {
            "tracer_provider": self._traces,
            "meter_provider": MeterProvider([self._reader]),
        }
        return {"callbacks": [UncertaintyTelemetry(**providers, **options)]}

    def span(self, name="uncertainty.check"):
        return next(span for span in self._spans.get_finished_spans() if span.name == name)

    def points(self):
        (scope,) = self._reader.get_metrics_data().resource_metrics[0].scope_metrics
        return {metric.name: metric.data.data_points for metric in scope.metrics}


@pytest.fixture
def sdk():
    return Sdk()


def test_a_check_is_a_span_between_the_caller_and_its_requests(sdk, ask):
    def answer(messages):
        with sdk.tracer.start_as_current_span("request"):
            return "Cusco"

    guard = word_guard(ScriptedChatModel(answer), peers=[ScriptedChatModel("Lima")])
    with sdk.tracer.start_as_current_span("caller"):
        verdict = Verdict.of(ask(guard, config=sdk.config()))
    span = sdk.span()
    assert span.parent.span_id == sdk.span("caller").context.span_id
    assert sdk.span("request").parent.span_id == span.context.span_id
    assert span.attributes["gen_ai.evaluation.score.value"] == verdict.score
    assert span.attributes["uncertainty.action"] == "abstain"
    assert not any(word in span.to_json() for word in ("Peru", "Cusco", "Lima"))


def test_text_is_recorded_on_request_under_the_conventions_names(sdk):
    word_guard(ScriptedChatModel("Lima")).invoke("Peru?", sdk.config(capture_text=True))
    attributes = sdk.span().attributes
    assert json.loads(attributes["gen_ai.input.messages"])[0]["parts"][0]["content"] == "Peru?"
    assert json.loads(attributes["gen_ai.output.messages"])[0]["parts"][0]["content"] == "Lima"
    conventional = {value for name, value in vars(gen_ai_attributes).items() if name.isupper()}
    assert {name for name in attributes if name.startswith("gen_ai.")} <= conventional


def test_metrics_count_actions_scores_failures_time_and_cost(sdk, server):
    peers = [server.peer("Lima"), server.peer(error(400), name="down")]
    guard = word_guard(server.model("Lima", name="gpt-4o-mini"), peers=peers)
    verdicts = [Verdict.of(reply) for reply in guard.batch(["Peru?"] * 2, sdk.config())]
    points = sdk.points()
    (checks,), (failures,) = points["uncertainty.checks"], points["uncertainty.peer.failures"]
    assert (checks.value, checks.attributes["uncertainty.action"]) == (2, "accept")
    assert (failures.value, failures.attributes["gen_ai.request.model"]) == (2, "openai/down")
    assert (
        points["uncertainty.score"][0].count == points["uncertainty.check.duration"][0].count == 2
    )
    assert (
        points["uncertainty.cost"][0].value
        == 2 * verdicts[0].cost["by_model"]["gpt-4o-mini"]["money"]
    )
    assert sum(point.sum for point in points["gen_ai.client.token.usage"]) == 2 * 5 * 8


def test_an_error_is_recorded_without_its_words(sdk, server):
    with pytest.raises(AuthenticationError):
        word_guard(server.model(error(401, "bad key hunter2"))).invoke("?", sdk.config())
    assert (sdk.span().status.is_ok, "error.type" in sdk.span().attributes) == (False, True)
    assert "hunter2" not in sdk.span().to_json()


def test_tokens_are_counted_by_request_and_only_where_they_are_known(sdk, server):
    peers = [server.peer("Lima", name="c", provider="anthropic"), server.peer(error(400))]
    word_guard(server.model("Lima"), peers=peers).invoke("?", sdk.config())
    points = sdk.points()
    inputs = [
        p
        for p in points["gen_ai.client.token.usage"]
        if p.attributes["gen_ai.token.type"] == "input"
    ]
    seen = {p.attributes["gen_ai.provider.name"]: (p.count, p.sum) for p in inputs}
    assert (seen, len(inputs)) == ({"openai": (3, 15), "anthropic": (2, 10)}, 2)
    assert sum(p.value for p in points["gen_ai.client.inference.usage.output_tokens"]) == 15
    counted = points["gen_ai.client.inference.usage.input_tokens"]
    assert {p.attributes["gen_ai.token.modality"] for p in counted} == {"unknown"}
    (event,) = sdk.span().events
    assert (event.name, event.attributes["gen_ai.evaluation.name"]) == (
        "gen_ai.evaluation.result",
        "claim_tu",
    )


def test_no_counter_of_tokens_is_given_a_zero(sdk, server):
    usage = {"prompt_tokens": 5, "completion_tokens": 0, "total_tokens": 5}
    word_guard(server.model(Reply("Lima", extra={"usage": usage}))).invoke("?", sdk.config())
    points = sdk.points()
    assert points["gen_ai.client.inference.usage.input_tokens"]
    assert "gen_ai.client.inference.usage.output_tokens" not in points
