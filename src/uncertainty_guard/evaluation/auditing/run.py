"""`audit`: what a guard catches and what it doubts, from its log and no labels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.files import FilePaths
from uncertainty_guard.evaluation.auditing import trials
from uncertainty_guard.evaluation.auditing.checking import Checker
from uncertainty_guard.evaluation.auditing.result import Audit, results_of
from uncertainty_guard.evaluation.auditing.traffic import read_traffic
from uncertainty_guard.evaluation.logs.entries import find_logs
from uncertainty_guard.judging.judges import ModelJudge
from uncertainty_guard.judging.panel import Panel, to_read
from uncertainty_guard.judging.request import request_for
from uncertainty_guard.models.prices import Rates, price_entry

_BYTES_A_TOKEN = 3.5
_TOKENS_A_RULING = 12
_REPLIES_AN_ERROR = 10
"""So many accepted replies are kept for each error of a kind, since few have room for each kind."""


@dataclass(frozen=True)
class Estimate:
    judges: tuple[str, ...]
    calls: int
    input_tokens: int
    output_tokens: int
    money: float | None
    """In US dollars. None if a judge's price is not listed."""

    def __str__(self) -> str:
        price = "Its price is not listed"
        if self.money is not None:
            price = (
                "That is under $0.01" if self.money < 0.01 else f"That is about ${self.money:.2f}"
            )
        return (
            f"The audit will send your logged conversations to {' and '.join(self.judges)}, in "
            f"up to {self.calls:,} calls, with about {self.input_tokens:,} tokens in and "
            f"{self.output_tokens:,} out. {price}. A model that reasons first writes more."
        )


def _estimate(panel: Panel, drafts: Iterable[Evidence]) -> Estimate:
    names = [one.name for one in panel.judges if isinstance(one, ModelJudge)]
    prices = {name: price_entry(name) for name in names}
    calls, read, written, money = 0, 0, 0, 0.0
    for evidence in drafts:
        sources, claims = to_read(evidence)
        for start in range(0, len(claims), ModelJudge.most_claims):
            wanted = range(len(claims))[start : start + ModelJudge.most_claims]
            request = request_for(evidence, sources, claims, wanted)
            tokens = round(sum(len(one.text.encode()) for one in request) / _BYTES_A_TOKEN)
            ruling = _TOKENS_A_RULING * len(wanted)
            for name in names if evidence.is_declared else names[:1]:
                calls, read, written = calls + 1, read + tokens, written + ruling
                rates = Rates.listed(prices[name] or {}, tokens)
                money += rates.of_prompt(tokens) + rates.output * ruling
    return Estimate(tuple(names), calls, read, written, money if all(prices.values()) else None)


def audit(
    logs: FilePaths,
    *,
    per_kind: int = 30,
    seed: int = 0,
    judge: Any = None,
    confirm: bool | Callable[[Estimate], bool] = False,
    reader: Any = None,
    similarity: Any = None,
    device: str | None = None,
    timeout: float = 120,
    on_progress: trials.OnProgress | None = None,
) -> Audit:
    """Plant errors in replies that the guard accepted, and count how many it then catches.

    It also groups the real replies that the guard doubted by cause. Planted errors are not real
    ones, so the result certifies nothing.

    Args:
        logs: A log, a folder of logs or a glob, or a list of those.
        per_kind: The most errors to plant of each kind.
        seed: Chooses the replies and the errors.
        judge: A chat model, a list of them, or a function. The log's own judge is never called.
        confirm: A model judges only if this is True, or a function that is given the estimated
            cost and returns True.
        reader: In place of the log's. A log picks only a built-in one.
        similarity: Likewise.
        device: Where local models run.
        timeout: Seconds for a judge's ruling.
        on_progress: Is given the stage, how much of it is done, and how much there is.

    Example:
        result = audit("guard.jsonl")
        print(result.summary)
        result.save_html("audit.html")
    """
    if not isinstance(per_kind, int) or per_kind < 1:
        raise SettingsError(f"per_kind is {per_kind!r}. Give a whole number of 1 or more.")
    if not timeout > 0:
        raise SettingsError(f"timeout is {timeout!r}. Give a number of seconds above 0.")
    checker = Checker(judge, reader, similarity, device, timeout)
    report = on_progress or (lambda *_: None)
    report("Reading", 0, 1)
    traffic = read_traffic(logs, seed, _REPLIES_AN_ERROR * per_kind)
    planned = trials.plan(traffic.sample, per_kind, checker, report)
    cost = _estimate(checker.panel, _to_be_judged(planned, checker)) if checker.panel else None
    if cost and cost.calls:
        _require_consent(cost, confirm)
    trials.run(planned, checker, report)
    results = results_of(traffic, planned, checker)
    results |= {"seed": seed, "per_kind": per_kind, "cost": None}
    if cost and cost.calls:
        spent = checker.meter.cost()
        kept = ("calls", "input_tokens", "output_tokens", "money")
        estimated = {**asdict(cost), "judges": list(cost.judges)}
        results["cost"] = {"estimated": estimated, "spent": {key: spent[key] for key in kept}}
    return Audit(results, tuple(find_logs(logs)))


def _to_be_judged(planned: Sequence[trials.Trial], checker: Checker) -> Iterator[Evidence]:
    for trial in planned:
        control = [trial.record.evidence.draft] if trial.needs_control else []
        for draft in (*control, *(one.draft for one in trial.plants)):
            evidence = checker.evidence_for(trial.record, draft)
            if checker.may_ask_judge(trial.record, evidence):
                yield evidence


def _require_consent(cost: Estimate, confirm: bool | Callable[[Estimate], bool]) -> None:
    if callable(confirm) and not confirm(cost):
        raise SettingsError("The judge's cost was not agreed to, and nothing was spent.")
    if not confirm:
        raise SettingsError(f"{cost} Nothing was spent. To go on, pass confirm=True.")
