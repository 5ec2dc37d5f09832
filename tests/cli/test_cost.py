import json

import pytest
from evaluation.builders import record, write_log

from uncertainty_guard.cli import main

COUNTS = ["--checks", "1000", "--input-tokens", "4000", "--output-tokens", "100"]


def estimate(capsys, *options):
    assert main(["cost", *options, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_from_token_counts(capsys):
    prices = ["--model", "own", "--peer", "other", "--price", "own=1,10", "--price", "other=2,20"]
    judge = ["--judge", "cheap", "--price", "cheap=0.1,1"]
    found = estimate(capsys, *COUNTS, *prices, *judge, "--open-share", "25%")["setups"]
    # A bare call is $0.005. A judge reads 4,450 tokens, and writes 36 about four claims.
    assert {
        one["setup"]: (round(one["money_a_month"], 5), one["extra_calls"]) for one in found
    } == {
        "no guard": (5, 0),
        "context, the local reader alone": (5, 0),
        "context, the model as its own judge": (9.81, 1),
        "context, each peer as a judge": (14.62, 1),
        "context, with judge=MODEL": (5.481, 1),
        'context, with adaptive="waves"': (5.12025, 0.25),
        "other answers, with use_n=True": (23, 2),
        "other answers": (35, 4),
    }


def bare(capsys, *options):
    return estimate(capsys, *options)["setups"][0]["money_a_month"]


@pytest.mark.parametrize(("peers", "calls"), [([], 0.5), (["gpt-4o", "gpt-5"], 1)])
def test_waves_ask_the_judges_that_the_guard_would(capsys, peers, calls):
    options = [*COUNTS, "--model=gpt-4o-mini", "--open-share=0.5", *(f"--peer={p}" for p in peers)]
    assert estimate(capsys, *options)["setups"][-3]["extra_calls"] == calls


def test_a_price_may_leave_out_the_provider(capsys):
    options = ["--model", "openai/gpt-4o-mini", "--price", "gpt-4o-mini=100,100"]
    assert bare(capsys, *COUNTS, *options) == pytest.approx(410)


def test_a_long_prompt_has_its_own_price(capsys):
    long = ["--checks", "1000", "--input-tokens", "400000", "--output-tokens", "1000"]
    assert bare(capsys, *long, "--model", "gemini/gemini-2.5-pro") == pytest.approx(1015)


@pytest.mark.parametrize("model", [["claude-haiku-4-5"], ["own", "--price", "own=1,5,0.1,1.25"]])
def test_each_request_pays_for_its_write_to_the_cache(capsys, model):
    found = estimate(capsys, *COUNTS, "--cache-write-share", "100%", "--model", *model)["setups"]
    assert (found[0]["money_a_month"], found[-1]["money_a_month"]) == pytest.approx((5.5, 33))


def test_known_prices_and_their_cache(capsys):
    plain, cached = (
        estimate(capsys, *COUNTS, "--model", "openai/gpt-4o-mini", "--cached-share", share)[
            "setups"
        ][0]["money_a_month"]
        for share in ("0", "1")
    )
    assert (plain, cached) == pytest.approx((0.66, 0.36))


def test_from_a_log(capsys, tmp_path):
    asked = ({"model": "small", "provider": None, "input_tokens": 900, "output_tokens": 50},)
    days = [record(n, time=f"2026-01-0{n}T00:00:00+00:00", requests=asked) for n in (1, 2, 3)]
    prices = [part for name in ("small", "a", "b") for part in ("--price", f"{name}=1,2")]
    found = estimate(capsys, str(write_log(tmp_path / "log.jsonl", days)), *prices)
    assert (found["checks"], found["input_tokens"], found["peers"]) == (45, 900, ["a", "b"])
    assert main(["cost", str(tmp_path / "log.jsonl"), *prices]) == 0
    assert "each peer as a judge" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "gpt-4o-mini"], "Give --checks, --input-tokens, --output-tokens."),
        ([*COUNTS, "--model", "mine"], "The price of 'mine' is not known"),
        ([*COUNTS, "--model", "gpt-4o-mini", "--open-share", "30"], "from 0 to 1"),
        ([*COUNTS, "--model", "gpt-4o-mini", "--price", "gpt-4o=1,2"], "--price names 'gpt-4o'"),
        ([*COUNTS, "--model=gpt-5", "--cached-share=1", "--cache-write-share=1"], "add up to"),
    ],
)
def test_what_is_lacking_is_named(capsys, options, cause):
    assert main(["cost", *options]) == 2
    assert cause in capsys.readouterr().err


def test_a_cached_share_needs_a_price_for_it(capsys):
    options = [*COUNTS, "--model", "own", "--cached-share", "100%", "--price"]
    without, priced = (estimate(capsys, *options, price) for price in ("own=1,10", "own=1,10,0.25"))
    assert "no price for cached tokens" in without["warnings"][0]
    assert (priced["setups"][0]["money_a_month"], priced["warnings"]) == (pytest.approx(2), [])
