import traceback

import litellm
import pytest
from helpers import word_guard
from langchain_core import exceptions
from loopback import KEY, error


@pytest.mark.parametrize(
    ("reply", "kinds"),
    [
        (
            error(400, f"This model's maximum context length is 8 tokens. {KEY}"),
            (litellm.ContextWindowExceededError, exceptions.ContextOverflowError),
        ),
        (error(401, KEY), (litellm.AuthenticationError, exceptions.ModelAuthenticationError)),
    ],
)
def test_a_drafts_error_keeps_its_class_and_loses_its_key(server, ask, reply, kinds):
    with pytest.raises(kinds[0]) as caught:
        ask(word_guard(server.peer(reply)))
    assert (isinstance(caught.value, kinds[1]), caught.value.is_retryable) == (True, False)
    assert KEY not in "".join(traceback.format_exception(caught.value)) + repr(vars(caught.value))


def test_a_known_model_has_a_profile(server):
    profile = word_guard(server.peer("Lima", name="gpt-4o-mini")).profile
    assert (profile["image_inputs"], profile["max_input_tokens"]) == (True, 128_000)
