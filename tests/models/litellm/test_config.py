import traceback

import pytest
from helpers import QUESTION, word_guard
from loopback import KEY

from uncertainty_guard import (
    SettingsError,
    Verdict,
    peers_from_config,
)
from uncertainty_guard.testing import ScriptedChatModel


def check(*peers, prompt=QUESTION, **settings):
    guard = word_guard(ScriptedChatModel("Lima"), peers=peers, **settings)
    return Verdict.of(guard.invoke(prompt))


@pytest.fixture
def config(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PEER_KEY", KEY)
    for name in ("east", "west", "other"):
        server.peer("Lima", name=name)
    address = f"api_base: {server.url}/v1, api_key: os.environ/PEER_KEY"
    (tmp_path / "more.yaml").write_text(f"""
model_list:
  - {{model_name: other, litellm_params: {{model: openai/other, {address}}}}}
""")
    (tmp_path / "config.yaml").write_text(f"""
include: [more.yaml]
model_list:
  - {{model_name: pair, litellm_params: {{model: openai/east, {address}}}}}
  - {{model_name: pair, litellm_params: {{model: openai/west, {address}}}}}
  - model_name: vectors
    litellm_params: {{model: openai/embed, {address}}}
    model_info: {{mode: embedding}}
""")
    return tmp_path / "config.yaml"


def test_a_config_gives_one_peer_for_each_chat_model_name(server, config):
    assert check(*peers_from_config(config)).counts["peers"] == {"pair": 2, "other": 2}
    assert sorted(body["model"] for body in server.requests) == ["east", "other", "other", "west"]
    assert {body["headers"]["Authorization"] for body in server.requests} == {f"Bearer {KEY}"}


def test_a_config_needs_keys_only_for_the_named_entries(config, monkeypatch):
    assert [peer.model_name for peer in peers_from_config(config, ["other"])] == ["other"]
    with pytest.raises(SettingsError, match=r"no model_name 'others'\. It has: pair"):
        peers_from_config(config, ["others"])
    monkeypatch.delenv("PEER_KEY")
    with pytest.raises(SettingsError, match="environment variable PEER_KEY"):
        peers_from_config(config, ["other"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no model_list"),
        ("model_list: {a: 1}", "must be a list"),
        ("model_list:\n  - model_name: a", "entry 1"),
        (f"model_list:\n  - api_key: {KEY}: [", "line 2"),
        ("include: [broken.yaml]", "circle"),
        ("model_list: !!python/object/apply:os.getcwd []", "not valid"),
    ],
)
def test_a_broken_config_names_its_fault(tmp_path, text, cause):
    (tmp_path / "broken.yaml").write_text(text)
    with pytest.raises(SettingsError, match=cause) as caught:
        peers_from_config(tmp_path / "broken.yaml")
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_date_or_a_number_needs_no_quotes(server, tmp_path):
    server.peer("Lima", name="ok")
    params = f"model: azure/ok, api_base: {server.url}, api_key: {KEY}, api_version: 2024-10-21"
    (tmp_path / "c.yaml").write_text(
        f"model_list: [{{model_name: 4.1, litellm_params: {{{params}}}}}]"
    )
    assert check(*peers_from_config(tmp_path / "c.yaml")).counts["peers"] == {"4.1": 2}
    assert server.requests[0]["query"] == {"api-version": "2024-10-21"}
