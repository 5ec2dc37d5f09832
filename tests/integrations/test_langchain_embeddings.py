import pytest
from helpers import codes
from langchain_core.embeddings import Embeddings
from langchain_openai import OpenAIEmbeddings

from uncertainty_guard import SettingsError

LEAD = "Let us work through the question one step at a time. " * 10


class Encoded(Embeddings):
    def __init__(self, vector, **attributes):
        self.vector = vector
        vars(self).update(attributes)

    def embed_documents(self, texts):
        return [self.vector(text) for text in texts]

    def embed_query(self, text):
        return self.vector(text)


def test_a_real_client_scores_and_is_named_by_its_model(encoder, check):
    embeddings = OpenAIEmbeddings(
        model="mini",
        dimensions=3,
        base_url=encoder.url,
        api_key=encoder.key,
        check_embedding_ctx_length=False,
        max_retries=0,
    )
    verdict = check(embeddings)
    assert verdict.scores["draft_tu"] == pytest.approx(0.1)
    assert verdict.similarity == "custom:OpenAIEmbeddings:mini@3"
    encoder.stop()
    assert check(embeddings).status == "unscored"


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({"model_id": "titan"}, "custom:Encoded:titan"),
        ({"model": "https://user:password@localhost"}, "custom:Encoded"),
        ({"underlying_embeddings": Encoded(None, model_name="inner")}, "custom:Encoded:inner"),
    ],
)
def test_the_name_holds_the_model_and_no_address(check, attributes, name):
    assert check(Encoded(lambda text: [1, len(text)], **attributes)).similarity == name


@pytest.mark.parametrize("vector", [[0, 0], [1], [float("inf"), 1], "1, 2"], ids=str)
def test_malformed_vectors_give_no_score(check, vector):
    assert check(Encoded(lambda text: vector)).status == "unscored"


def test_the_words_of_its_errors_stay_out_of_the_verdict(check):
    def fail(text):
        raise ConnectionError("no entry with plain-words")

    (reason,) = check(Encoded(fail)).reasons
    assert reason.message.endswith("custom:Encoded gave no vectors: ConnectionError.")


@pytest.mark.parametrize(
    ("draft", "other", "action"),
    [
        (f"{LEAD}It is 12.", f"{LEAD}It is 31.", "abstain"),
        ("Yes 👍", "Yes 👎", "abstain"),
        ("Bogotá", "BOGOTA", "accept"),
    ],
    ids=["cut short", "unknown sign", "case and accents"],
)
def test_a_difference_that_the_encoder_cannot_see_is_not_agreement(check, draft, other, action):
    verdict = check(Encoded(lambda text: [3, 4]), draft, other)
    assert (verdict.action, "unreadable" in codes(verdict)) == (action, action == "abstain")


@pytest.mark.parametrize("reads_it", [False, True])
def test_a_script_that_the_encoder_cannot_read_is_not_agreement(check, reads_it):
    def vector(text):
        return [9, len(text.split()), reads_it * ("ሊማ" in text)]

    verdict = check(Encoded(vector), "ሊማ ነው", "ሊማ ከተማ ነው")
    assert (verdict.action == "accept", "unreadable" in codes(verdict)) == (reads_it, not reads_it)


def test_bare_params_are_refused_with_the_fix(encoder, check):
    with pytest.raises(SettingsError, match="RemoteEmbeddings"):
        check(encoder.params)
