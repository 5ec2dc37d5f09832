"""LangChain's own tests for chat models. Each exception is marked, with its reason."""

import json

import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests
from loopback import Reply, call

from uncertainty_guard import SettingsError, UncertaintyGuard

JOKE = {"setup": "Why did the cat sit on the computer?", "punchline": "To watch the mouse."}
ARGUMENTS = {
    "magic_function": {"input": 3},
    "magic_function_no_args": {},
    "get_weather": {"location": "San Francisco, CA"},
    "greeting_generator": {"answer_style": "pirate"},
    "my_adder_tool": {"a": 3, "b": 4},
}
ONE_RUN_ONLY = "It demands one on_chat_model_start, and the samples are traced as child runs."


def obliging(body):
    """Does what each of the suite's prompts asks of a capable model."""
    last = body["messages"][-1]
    said, names = str(last["content"]), [one["function"]["name"] for one in body.get("tools", ())]
    joke = {**JOKE, "punchline": None} if "no punchline" in said else JOKE
    if "response_format" in body:
        return json.dumps(joke)
    if names and "Joke" in names[0]:
        return call(names[0], **joke)
    if names == ["unicode_customer"]:
        return call(names[0], customer_name=said.split("'")[1], description="A company")
    if names and names[0] in ARGUMENTS and last["role"] != "tool":
        return call(names[0], **ARGUMENTS[names[0]])
    return Reply("Hello there.")


class Guarded:
    chat_model_class = UncertaintyGuard

    @pytest.fixture(autouse=True)
    def _models(self, server):
        server.scripts["other"] = lambda body: Reply("Hello there.")
        self._params = {
            "model": server.model(obliging),
            "peers": [server.peer(obliging)],
            "similarity": "jaccard",
        }

    @property
    def chat_model_params(self):
        return self._params

    @property
    def standard_chat_model_params(self):
        """Temperature, key and retries belong on the guarded model."""
        return {}


class TestUnit(Guarded, ChatModelUnitTests):
    pass


class TestIntegration(Guarded, ChatModelIntegrationTests):
    model_override_value = "other"
    supports_json_mode = True

    @pytest.mark.xfail(strict=True, reason=ONE_RUN_ONLY)
    @pytest.mark.parametrize("schema_type", ["pydantic", "typeddict", "json_schema"])
    def test_structured_output(self, model, schema_type):
        super().test_structured_output(model, schema_type)

    @pytest.mark.xfail(strict=True, reason=ONE_RUN_ONLY)
    @pytest.mark.parametrize("schema_type", ["pydantic", "typeddict", "json_schema"])
    async def test_structured_output_async(self, model, schema_type):
        await super().test_structured_output_async(model, schema_type)

    @pytest.mark.xfail(strict=True, raises=SettingsError, reason="A schema must be of pydantic 2.")
    def test_structured_output_pydantic_2_v1(self, model):
        super().test_structured_output_pydantic_2_v1(model)
