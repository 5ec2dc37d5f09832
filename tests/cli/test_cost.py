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
    found = estimate(capsys, *COUNTS, *prices, "--open-share", "25%")["setups"]
    # A bare call is $0.005, and two answers of the peer are $0.012 with n and $0.02 without.
    assert [one["money_a_month"] for one in found] == pytest.approx([5, 5, 8, 10, 23, 35])
    assert [one["extra_calls"] for one in found] == [0, 0, 0.25, 0.5, 2, 4]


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
    assert "every witness" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "gpt-4o-mini"], "Give --checks, --input-tokens, --output-tokens."),
        ([*COUNTS, "--model", "mine"], "The price of 'mine' is not known"),
        ([*COUNTS, "--model", "gpt-4o-mini", "--open-share", "30"], "from 0 to 1"),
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
