"""A certificate loads only on the set-up that it was made for."""

import warnings

import pytest
from evaluation.builders import traffic, write_log
from helpers import QUESTION, read_log

from uncertainty_guard import Policy, SettingsError, UncertaintyGuard, UncertaintyLog, Verdict
from uncertainty_guard.evaluation import calibrate
from uncertainty_guard.models.litellm.model import LiteLLMModel


def settings(server, model="gpt-4o", peer="haiku", similarity=lambda a, b: float(a == b), **rest):
    labelled = server.model("Lima", name=model).model_copy(update={"name": "bot"})
    peers = [LiteLLMModel.from_params(server.peer("Lima", name=peer), name="cheap")]
    return {"model": labelled, "peers": peers, "similarity": similarity, **rest}


@pytest.fixture
def policy(server, tmp_path):
    logged = tmp_path / "one.jsonl"
    UncertaintyGuard(**settings(server)).invoke(QUESTION, {"callbacks": [UncertaintyLog(logged)]})
    rows = [{**row, "settings": read_log(logged)[0]["settings"]} for row in traffic(300)]
    calibrate(write_log(tmp_path / "log.jsonl", rows), max_error=0.2).policy.save(tmp_path / "p")
    return tmp_path / "p"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": "gpt-3.5-turbo"}, "gpt-3.5-turbo"),
        ({"peer": "tiny"}, "tiny"),
        ({"similarity": lambda a, b: 1.0}, "similarity_id"),
        ({"ignore_fields": ["*"]}, "ignore_fields"),
    ],
)
def test_a_label_does_not_hide_another_set_up(server, policy, change, named):
    with pytest.raises(SettingsError, match=named):
        UncertaintyGuard(**settings(server, **change), policy=policy)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_same_set_up_loads_wherever_its_function_is_written(server, policy, encoding):
    policy.write_text(policy.read_text(), encoding=encoding)
    with warnings.catch_warnings(action="error"):
        guard = UncertaintyGuard(
            **settings(server, similarity=lambda x, y: float(x == y)), policy=policy
        )
    assert Verdict.of(guard.invoke(QUESTION)).threshold == Policy.load(policy).threshold
