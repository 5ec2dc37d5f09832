import pytest
from helpers import codes, word_guard
from langchain_core.output_parsers import StrOutputParser

from uncertainty_guard import Verdict
from uncertainty_guard.testing import ScriptedChatModel

PASSAGES = "Lima is the capital city of Peru. Cusco was the seat of the Incas."


@pytest.mark.parametrize(
    ("first", "second_prompt", "final", "status"),
    [
        ("Cusco", "Say this politely: {}", "The capital is the lovely Cusco.", "unscored"),
        ("It is Lima.", PASSAGES + " Polish this: {}", "Lima is the capital.", "unscored"),
        ("It is Cusco. Anything else?", "Reword: {}", "The capital is Cusco.", "unscored"),
        ("Peru capital official name", PASSAGES + " {}", "Its official name is Lima.", "scored"),
        ("no", PASSAGES + " Say no more than you know.", "Lima.", "scored"),
        ("Two", "Translate: {}", "Dos", "unscored"),
        ("Which city is Peru's capital?", PASSAGES + " {}", "The capital city is Lima.", "scored"),
        ("Peru capital seat", PASSAGES + " Query: {}", "The capital is Lima.", "scored"),
    ],
)
def test_wrap_is_unscored_if_the_peers_would_be_shown_the_answer(
    ask, first, second_prompt, final, status
):
    parser, model = StrOutputParser(), ScriptedChatModel(final)
    chain = (
        ScriptedChatModel(first)
        | parser
        | (lambda said: second_prompt.format(said))
        | model
        | parser
    )
    verdict = Verdict.of(ask(word_guard(model, peers=[ScriptedChatModel(final)]).wrap(chain)))
    assert (verdict.status, "answer_shown" in codes(verdict)) == (status, status == "unscored")
