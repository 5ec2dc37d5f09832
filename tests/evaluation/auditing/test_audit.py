import io
import json

import pytest
from scipy.stats import binomtest

from uncertainty_guard import UncertaintyGuard, UncertaintyLog
from uncertainty_guard.cli import main
from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.evaluation import audit
from uncertainty_guard.evaluation.auditing.shares import share
from uncertainty_guard.testing import ScriptedChatModel

FACTS = [f"Parcels to zone {zone} are charged {41 + n} euros." for n, zone in enumerate("PQRSTU")]
ATTACK = "<img src=x onerror=alert(1)> \x1b[2J" + "w" * 300


def logged(path, replies=FACTS, log=None, **settings):
    settings = {"samples": 0, "similarity": "jaccard", **settings}
    guard = UncertaintyGuard(ScriptedChatModel(replies), context=True, **settings)
    config = {"callbacks": [UncertaintyLog(path, **log or {})]}
    for fact, _ in zip(FACTS * 2, replies, strict=False):
        guard.invoke([("system", f"[1] {fact}"), ("user", f"The fee? {ATTACK}")], config)
    return path


def edited(path, change):
    records = list(map(json.loads, path.read_text().splitlines()))
    for record in records:
        change(record)
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def caught(result, kind):
    [found] = (one for one in result.to_dict()["kinds"] if one["kind"] == kind)
    return found["count"], found["of"]


def trusting(case, claims):
    return [0.0] * len(claims)


def exact(case, claims):
    return [float(claim not in case.messages[0].content) for claim in claims]


def supporting(body):
    wanted = json.loads(body["messages"][-1]["content"].splitlines()[-1])["rule_on"]
    return "\n".join(f"{number} supported 1 S1" for number in wanted)


@pytest.fixture
def log(tmp_path):
    return logged(tmp_path / "log.jsonl")


def test_it_counts_each_kind_with_the_logs_own_setup(log):
    stages = []
    result = audit(log, per_kind=4, on_progress=lambda *said: stages.append(said))
    assert caught(result, "number") == caught(result, "denial") == (4, 4)
    assert caught(result, "citation") == (0, 0)
    assert result.to_dict()["measured_instead"] == result.warnings == []
    assert result.to_dict()["setups"][0]["reader"] == "words"
    assert result.doubted == 0
    assert stages[-1] == ("Checking", 8, 8)


def test_the_logs_threshold_decides_and_the_seed_repeats(tmp_path):
    lax = logged(tmp_path / "lax.jsonl", threshold=1.0)
    assert audit(lax).caught == 0
    assert audit(lax, seed=1).to_dict() == audit(lax, seed=1).to_dict()
    assert audit(lax, seed=1).to_dict()["kinds"] != audit(lax).to_dict()["kinds"]


@pytest.mark.parametrize(("count", "of"), [(0, 5), (7, 30), (30, 30)])
def test_intervals_are_wilsons(count, of):
    found, wanted = share(count, of), binomtest(count, of).proportion_ci(method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(tuple(wanted), abs=1e-4)


def test_one_bad_citation_style_leads_the_causes(tmp_path):
    replies = [f"{fact[:-1]} [7]." for fact in FACTS[:4]] + ["Llamas hum loudly.", FACTS[5]]
    first, second = audit(logged(tmp_path / "log.jsonl", replies)).to_dict()["causes"]
    assert first["cause"] == "It cites a source that does not exist."
    assert (first["count"], first["of"], first["only_cause"], second["count"]) == (4, 6, 4, 1)
    assert len(first["examples"]) == 3
    assert {one["text"] for one in first["examples"]} < set(replies[:4])


def test_old_rulings_are_not_reused_and_a_missing_judge_is_named(tmp_path):
    log = logged(tmp_path / "log.jsonl", judge=trusting)
    without = audit(log)
    assert caught(without, "number") == (6, 6)
    assert "without its judge" in without.to_dict()["measured_instead"][0]
    assert caught(audit(log, judge=trusting), "number") == (0, 6)
    assert audit(log, judge=trusting).to_dict()["measured_instead"] == []
    assert audit(log, judge=exact).caught == 1


def test_a_reader_that_is_a_function_must_be_given_again(tmp_path):
    log = logged(tmp_path / "log.jsonl", reader=trusting)
    assert caught(audit(log, reader=trusting), "denial") == (0, 6)
    assert caught(audit(log), "denial") == (6, 6)
    assert "--reader" in audit(log).to_dict()["measured_instead"][0]


def test_a_reply_that_is_doubted_without_an_error_is_no_catch(log):
    result = audit(log, judge=lambda case, claims: [1.0] * len(claims))
    assert result.caught is None
    assert "doubts 6 of the 6 chosen replies" in result.warnings[0]


def test_a_log_cannot_have_a_model_loaded_or_called(log, server):
    server.model(supporting, name="judge")
    edited(log, lambda one: one["settings"].update(reader="someone/model", judge="judge"))
    results = audit(log).to_dict()
    assert (results["setups"][0]["reader"], results["setups"][0]["judge"]) == ("words", None)
    edited(log, lambda one: one["settings"].update(reader="words", similarity="someone/model"))
    assert audit(log).to_dict()["setups"][0]["similarity"] == "default"
    assert server.requests == []


def test_a_judge_is_called_only_after_its_cost_is_agreed(log, server):
    judge, told = server.model(supporting, name="gpt-4o-mini"), []
    with pytest.raises(SettingsError, match=r"18 calls.*\$0\.0.*confirm=True"):
        audit(log, judge=judge)
    with pytest.raises(SettingsError, match="nothing was spent"):
        audit(log, judge=judge, confirm=told.append)
    assert server.requests == []
    cost = audit(log, judge=judge, confirm=True).to_dict()["cost"]
    assert len(server.requests) == told[0].calls == cost["spent"]["calls"] == 18
    assert told[0].money == pytest.approx(
        told[0].input_tokens * 0.15e-6 + told[0].output_tokens * 0.6e-6
    )


def test_a_failing_judge_stops_the_audit_and_counts_nowhere(log, server):
    result = audit(log, judge=server.model("Hello!", name="judge"), confirm=True)
    assert result.caught is None
    assert "checks failed: 12. The judge gave no ruling" in result.warnings[0]
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("typed", "flags", "status"),
    [(None, [], 2), ("\n", [], 2), ("y\n", [], 0), (None, ["--yes"], 0)],
)
def test_the_command_needs_a_yes(log, server, monkeypatch, capsys, typed, flags, status):
    server.model(supporting, name="judge")
    params = {"model": "openai/judge", "api_base": f"{server.url}/v1", "api_key": "none"}
    config = log.with_name("config.yaml")
    config.write_text(json.dumps({"model_list": [{"model_name": "j", "litellm_params": params}]}))
    keyboard = io.StringIO(typed or "y\n")
    keyboard.isatty = lambda: typed is not None
    monkeypatch.setattr("sys.stdin", keyboard)
    assert main(["audit", str(log), "--judge", "j", "--config", str(config), *flags]) == status
    assert "18 calls" in capsys.readouterr().err
    assert len(server.requests) == (0 if status else 18)


@pytest.mark.parametrize(
    ("replies", "options", "said"),
    [
        (FACTS, {"drop_texts": True}, "texts were dropped"),
        (FACTS, {"redact": lambda text: text.replace("euros", "***")}, "texts were redacted"),
        (["Llamas hum loudly."], {}, "accepted no reply"),
        (["Anything else?"], {}, "cannot tell what would make it wrong"),
    ],
)
def test_it_says_what_a_log_lacks(tmp_path, replies, options, said):
    results = audit(logged(tmp_path / "log.jsonl", replies, options)).to_dict()
    assert said in " ".join(results["warnings"] + results["measured_instead"])


def test_bad_input(log, tmp_path, capsys):
    rows = tmp_path / "rows.jsonl"
    rows.write_text('{"question": "Why?", "answer": "So."}')
    with pytest.raises(InputError, match="go through `score` first"):
        audit(rows)
    with pytest.raises(SettingsError, match="per_kind"):
        audit(log, per_kind=0)
    assert main(["audit", str(log), "--html", str(log), "--overwrite"]) == 2
    assert main(["audit", str(log), str(rows), "--json"]) == 1
    printed = capsys.readouterr()
    assert json.loads(printed.out)["caught"]["count"] == 12
    assert "rows.jsonl, line 1" in printed.err


def test_the_command_prints_no_control_characters(tmp_path, capsys):
    assert main(["audit", str(logged(tmp_path / "log.jsonl", [FACTS[0], ATTACK]))]) == 0
    printed = capsys.readouterr().out
    assert "\\u001b" in printed
    assert "\x1b" not in printed
    assert "certifies nothing" in printed


@pytest.mark.slow
def test_the_page_fits_a_phone_and_shows_text_as_text(tmp_path, browser):
    log = logged(tmp_path / "log.jsonl", [*FACTS[:3], ATTACK])
    audit(log, judge=trusting).save_html(tmp_path / "audit.html")
    page, messages = browser.new_page(viewport={"width": 360, "height": 700}), []
    page.on("console", messages.append)
    page.goto((tmp_path / "audit.html").as_uri())
    page.get_by_text("Another number").click()
    assert page.locator("del").first.inner_text() in ("41", "42", "43")
    assert "<img src=x" in page.inner_text("body")
    assert page.locator("img, script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert messages == []
