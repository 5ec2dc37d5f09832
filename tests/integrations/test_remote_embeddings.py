import json
import math
import subprocess
import sys
import traceback
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import codes, read_log

from uncertainty_guard import (
    Policy,
    RemoteEmbeddings,
    SettingsError,
    UncertaintyGuard,
    UncertaintyLog,
    Verdict,
)
from uncertainty_guard.cli import main
from uncertainty_guard.similarity.vectors import EncoderError
from uncertainty_guard.testing import ScriptedChatModel

POLICY = Path(__file__).parents[1] / "fixtures" / "format_1" / "policy.json"


def assert_unscored(verdict, cause=""):
    assert (verdict.status, verdict.score, verdict.action) == ("unscored", None, "abstain")
    assert verdict.reasons[0].code == "similarity_failed"
    assert cause in verdict.reasons[0].message


def test_the_score_comes_from_the_servers_vectors(encoder, ask):
    model, peer = ScriptedChatModel("Lima"), ScriptedChatModel("It is Lima")
    guard = UncertaintyGuard(model, peers=[peer], similarity=RemoteEmbeddings(encoder.params))
    verdict = Verdict.of(ask(guard))
    assert (verdict.scores["draft_tu"], verdict.action) == (pytest.approx(0.2 / 2), "accept")
    assert (verdict.similarity, codes(verdict)) == ("remote:mini", ["borrowed_threshold"])
    (request,) = encoder.requests
    assert request["input"] == ["It is Lima", "Lima"]
    assert request["authorization"] == f"Bearer {encoder.key}"


def test_vectors_are_matched_to_texts_across_batches_and_out_of_order(encoder):
    encoder.change = lambda reply: {**reply, "data": reply["data"][::-1]}
    similarity = RemoteEmbeddings(**encoder.params, batch_size=2)
    found = similarity.compare([("Cusco", "It is Lima"), ("It is Lima", "Lima")], "")
    assert found.values == pytest.approx([0.6, 0.8])
    assert [len(request["input"]) for request in encoder.requests] == [2, 1]


def test_a_server_that_is_down_gives_no_score(encoder, check):
    encoder.stop()
    assert_unscored(check(RemoteEmbeddings(encoder.params)), "check that it is up")


@pytest.mark.parametrize("dribbles", [False, True])
def test_a_server_that_stalls_gives_no_score(encoder, check, dribbles):
    encoder.dribbles = dribbles
    if not dribbles:
        encoder.change = lambda reply: encoder.released.wait() and reply
    assert_unscored(check(RemoteEmbeddings(encoder.params, timeout=0.2)), "in 0.2 s")


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(
    "vector",
    [[], [0, 0, 0], [math.nan, 1, 0], [1e300, 1, 0], [1, 0], ["4", "3", "0"], [None, 1, 0], None],
    ids=str,
)
def test_a_malformed_vector_gives_no_score(encoder, check, vector):
    encoder.vector = lambda text: [1, 0, 0] if text == "Lima" else vector
    assert_unscored(check(RemoteEmbeddings(encoder.params)))


@pytest.mark.parametrize(
    "change",
    [
        lambda reply: "<html>Sign in</html>",
        lambda reply: {"status": "ok"},
        lambda reply: {**reply, "data": reply["data"][:1]},
        lambda reply: {**reply, "data": reply["data"][:1] * 2},
        lambda reply: {**reply, "data": reply["data"] * 2},
    ],
    ids=["html", "no data", "too few", "one twice", "too many"],
)
def test_a_malformed_reply_gives_no_score(encoder, check, change):
    encoder.change = change
    assert_unscored(check(RemoteEmbeddings(encoder.params)))


def test_one_vector_for_every_text_is_not_agreement(encoder, check):
    assert check(RemoteEmbeddings(encoder.params), other="lima").action == "accept"
    encoder.vector = lambda text: [1, 2, 3]
    assert_unscored(check(RemoteEmbeddings(encoder.params), other="Cusco"), "the same vector")


@pytest.mark.parametrize("status", [200, 401, 500])
def test_a_key_that_the_server_repeats_goes_no_further(encoder, check, tmp_path, caplog, status):
    encoder.status = status
    encoder.change = lambda reply: {"error": {"message": f"{encoder.key} is not known here"}}
    similarity, log = RemoteEmbeddings(encoder.params), tmp_path / "log.jsonl"
    verdict = check(similarity, config={"callbacks": [UncertaintyLog(log)]})
    assert_unscored(verdict)
    with pytest.raises(EncoderError) as caught:
        similarity.compare([("Cusco", "Lima")], "")
    assert caught.value.__context__ is None
    shown = [verdict, similarity, log.read_text(), traceback.format_exception(caught.value)]
    assert encoder.key not in repr(shown) + caplog.text


@pytest.mark.parametrize("address", ["api_base", "base_url"])
def test_a_server_with_no_key_is_not_sent_openais(encoder, check, monkeypatch, address):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another")
    # Were the address ignored, the request would come here and not leave this machine.
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:0/v1")
    assert check(RemoteEmbeddings("openai/mini", **{address: encoder.url})).status == "scored"
    assert encoder.requests[0]["authorization"] == "Bearer -"


def test_a_policy_follows_the_encoder_and_not_its_address(encoder):
    policy = Policy.load(POLICY)
    settings = {"peers": (), "samples": 5, "method": "draft_au", "similarity": "remote:mini"}
    model = ScriptedChatModel("Lima")
    settings["model"] = UncertaintyGuard(model).model_name
    policy = replace(policy, settings=replace(policy.settings, **settings))

    def guard(**changes):
        similarity = RemoteEmbeddings(encoder.params, **changes)
        return UncertaintyGuard(model, similarity=similarity, policy=policy)

    encoder.params["model"] = "hosted_vllm/mini"
    guard(api_base="http://127.0.0.1:0/v1", api_key="another")
    with pytest.raises(SettingsError, match="'remote:mini@64', not 'remote:mini'"):
        guard(dimensions=64)
    encoder.params["model"] = "openai/large"
    with pytest.raises(SettingsError, match="'remote:large', not 'remote:mini'"):
        guard()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": None}, "model's name"),
        ({"model": "openai/http://user:password@localhost"}, "address apart"),
        ({"model": "mini"}, "provider/model"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": "5"}, "timeout"),
        ({"batch_size": 0}, "batch_size"),
        ({"api_key": "os.environ/NO_SUCH_VARIABLE"}, "NO_SUCH_VARIABLE"),
    ],
)
def test_wrong_params_are_refused_at_once(encoder, change, cause):
    with pytest.raises(SettingsError, match=cause):
        RemoteEmbeddings(encoder.params | change)


@pytest.mark.slow
def test_a_process_that_uses_it_imports_no_model_library(encoder):
    program = f"""
import sys
from uncertainty_guard import RemoteEmbeddings, UncertaintyGuard, Verdict
from uncertainty_guard.testing import ScriptedChatModel as Model
similarity = RemoteEmbeddings({encoder.params})
guard = UncertaintyGuard(Model("Lima"), peers=[Model("Cusco")], similarity=similarity)
scores = Verdict.of(guard.invoke("?")).scores
print(scores["draft_tu"], {{"torch", "sentence_transformers"}} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "0.5 set()\n", done.stderr


@pytest.fixture
def score(tmp_path):
    rows, log = tmp_path / "rows.jsonl", tmp_path / "log.jsonl"
    rows.write_text(json.dumps({"question": "?", "answer": "Lima", "samples": ["It is Lima"]}))

    def run(*options):
        status = main(["score", str(rows), "-o", str(log), "--overwrite", *options])
        return status, read_log(log)[0]["verdict"] if log.exists() else None

    return run


def test_score_takes_an_encoder_and_says_why_it_failed(encoder, score, monkeypatch, capsys):
    monkeypatch.setenv("FOR_THE_ENCODER", encoder.key)
    options = ["--encoder", "openai/mini", "--encoder-url", encoder.url]
    status, verdict = score(*options, "--encoder-key-env", "FOR_THE_ENCODER")
    assert (status, verdict["scores"]["draft_au"]) == (0, pytest.approx(0.2))
    assert encoder.requests[0]["authorization"] == f"Bearer {encoder.key}"
    encoder.status = 401
    assert score(*options)[1]["status"] == "unscored"
    assert "check the key" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--encoder-timeout", "3"], "--encoder openai/NAME"),
        (["--encoder", "openai/mini", "--similarity", "cosine"], "not both"),
        (["--encoder", "openai/mini", "--encoder-key-env", "the-key-itself"], "a variable"),
    ],
)
def test_score_refuses_encoder_options_that_do_not_fit(score, capsys, options, cause):
    assert score(*options) == (2, None)
    complaint = capsys.readouterr().err
    assert cause in complaint
    assert "the-key-itself" not in complaint
