"""Scores the recorded answers for detection.py and default_thresholds.py, and keeps the scores."""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from claim_rows import SHORT

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.estimators.inputs import Need
from uncertainty_guard.estimators.methods import CLAIM_METHODS, METHODS
from uncertainty_guard.evaluation.logs.lines import BadLine
from uncertainty_guard.evaluation.logs.recorded import Row, read_rows
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.scoring.screen import screen
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity
from uncertainty_guard.similarity.catalog import NAMED, resolve_similarity
from uncertainty_guard.similarity.encoders.models import PairScorer
from uncertainty_guard.similarity.encoders.pinned import STSB_ROBERTA
from uncertainty_guard.similarity.whole_text import CrossEncoded

NINE = ("draft_tu", "cocoa_smoothed", "draft_au", "au", "eu", "tu")
NINE += ("cocoa_msp", "cocoa_ppl", "cocoa_mte")
EQUAL_BUDGET = ("au_of_3", "tu_of_3")
"""Three answers each: the draft and two samples, or the draft and one answer from two peers."""

_SHORT_FILES = ("triviaqa_llama3", "nq_gemma2", "squad_flant5")
_BY_TOKEN = [
    name for name, m in METHODS.items() if m.reads & {Need.RELEVANCE, Need.SAMPLE_RELEVANCE}
]
_USUAL = tuple(name for name in METHODS if name not in (*_BY_TOKEN, *CLAIM_METHODS))
_OF_DRAFT = tuple(
    name for name in _USUAL if not METHODS[name].reads & {Need.AMONG_SAMPLES, Need.SAMPLES_TO_PEERS}
)


@dataclass(frozen=True)
class Plan:
    rows: int | None = None
    """How many rows, evenly spaced. None is all."""
    methods: tuple[str, ...] = (*_USUAL, *EQUAL_BUDGET)


def plan_for(similarity: str, file: str) -> Plan | None:
    """What fits a CPU. The heavier the model, the fewer rows it reads of the long answers."""
    is_short = file in _SHORT_FILES
    if similarity == "accurate":
        return Plan(60, ())
    if similarity == "cross-encoder" and file == "squad_flant5":
        return Plan(None, _OF_DRAFT)
    if similarity == "cross-encoder" or similarity.startswith("nli-"):
        return Plan(50, NINE) if is_short else None
    return Plan(250) if similarity == "cosine" and not is_short else Plan()


@dataclass
class Run:
    file: str
    similarity: str
    lines: list[int]
    correct: list[bool]
    scores: dict[str, list[float | None]]
    """By method, `auto` included. None is an unscored row."""
    seconds: dict[str, float]
    """The mean processor time of one check."""
    deciding: list[str]
    """The method that `auto` chose for each row."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=Path, required=True, help="a folder of labelled .jsonl files"
    )
    parser.add_argument("--similarity", nargs="+", default=list(NAMED), choices=NAMED)
    parser.add_argument("--files", nargs="+", default=SHORT, help="names without .jsonl")
    parser.add_argument("--methods", nargs="+", choices=METHODS, help="in place of the usual ones")
    parser.add_argument("--rows", type=int, help="rows a file, in place of the usual subsets")
    parser.add_argument("--bfloat16", action="store_true", help="for `cross-encoder`, to save time")
    parser.add_argument("--keep", type=Path, help="a folder where scores are saved and found again")


def runs(options: argparse.Namespace) -> Iterator[Run]:
    paths = [p for p in sorted(options.data.glob("*.jsonl")) if p.stem in options.files]
    if not paths:
        raise SystemExit(f"No such .jsonl files are in {options.data}.")
    for name in options.similarity:
        similarity = _similarity(name, options.bfloat16)
        for path in paths:
            plan = Plan(options.rows) if options.rows else plan_for(name, path.stem)
            if plan is None:
                continue
            if options.methods:
                plan = Plan(plan.rows, tuple(options.methods))
            label = "-".join([name, path.stem, str(plan.rows or "all"), *(options.methods or ())])
            saved = options.keep / f"{label}.json" if options.keep else None
            if saved and saved.exists():
                yield Run(**json.loads(saved.read_text()))
                continue
            print(f"Scoring {label}", file=sys.stderr, flush=True)
            run = _score(path, similarity, plan)
            if saved:
                saved.parent.mkdir(parents=True, exist_ok=True)
                saved.write_text(json.dumps(asdict(run)))
            yield run


def _similarity(name: str, in_bfloat16: bool) -> Similarity:
    @cache
    def halved() -> PairScorer:
        from sentence_transformers import CrossEncoder

        return PairScorer(CrossEncoder(STSB_ROBERTA, model_kwargs={"dtype": "bfloat16"}))

    is_halved = in_bfloat16 and name == "cross-encoder"
    return CrossEncoded(name, halved) if is_halved else resolve_similarity(name)


class _Metered(Similarity):
    """Compares each pair of a row once, and charges its time to every method that asks again."""

    def __init__(self, inner: Similarity) -> None:
        self.name, self.cheap, self._inner = inner.name, inner.cheap, inner
        self._known: dict[tuple[Pair, str], tuple[float, float]] = {}
        self.owed = 0.0

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        self.owed += sum(self._known.get((pair, question), (0, 0))[1] for pair in pairs)
        if new := [pair for pair in pairs if (pair, question) not in self._known]:
            start = time.process_time()
            values = self._inner.compare(new, question).values
            share = (time.process_time() - start) / len(new)
            self._known |= {(p, question): (v, share) for p, v in zip(new, values, strict=True)}
        return Comparison([self._known[pair, question][0] for pair in pairs])


def _score(path: Path, similarity: Similarity, plan: Plan) -> Run:
    rows = labelled_rows(path)
    if plan.rows and plan.rows < len(rows):
        rows = [rows[i * len(rows) // plan.rows] for i in range(plan.rows)]
    names = ("auto", *plan.methods)
    run = Run(
        path.stem, similarity.name, [], [], {n: [] for n in names}, dict.fromkeys(names, 0.0), []
    )
    similarity.load()
    for line, row in rows:
        evidence, metered = row.evidence(), _Metered(similarity)
        provided = screen(evidence).provides()
        # One check gives every method that reads the same evidence.
        done: dict[object, tuple[dict[str, float], float]] = {}
        for name in names:
            method = name.removesuffix("_of_3")
            given = _three_answers(evidence, method) if name in EQUAL_BUDGET else evidence
            if given is None or (name != "auto" and not provided >= set(METHODS[method].needs)):
                run.scores[name].append(None)
                continue
            key = METHODS[name].reads if name in METHODS else name
            if key not in done:
                metered.owed, start = 0.0, time.process_time()
                if name == "auto":
                    method = _for_whole_answers(evidence)
                verdict = Scorer(metered, method).score(given)
                if failed := [r for r in verdict.reasons if r.code == "similarity_failed"]:
                    raise SystemExit(f"{path.name}, line {line}: {failed[0].message}")
                done[key] = dict(verdict.scores), time.process_time() - start + metered.owed
                if name == "auto":
                    run.deciding.append(method)
            run.scores[name].append(done[key][0].get(method))
            run.seconds[name] += done[key][1] / len(rows)
        run.lines.append(line)
        run.correct.append(bool(evidence.draft.correct))
    return run


def labelled_rows(path: Path) -> list[tuple[int, Row]]:
    rows = []
    for found in read_rows(path):
        if isinstance(found, BadLine):
            raise SystemExit(f"{path.name}, line {found.line}: {found.cause}")
        line, row = found
        if isinstance(row, Row) and row.evidence().draft.correct is not None:
            rows.append((line, row))
    return rows


def _for_whole_answers(evidence: Evidence) -> str:
    """The method that suits the evidence. In these tables, `auto` stands for it."""
    if evidence.peers:
        return "draft_tu"
    return "cocoa_smoothed" if evidence.draft.logprobs else "draft_au"


def _three_answers(evidence: Evidence, method: str) -> Evidence | None:
    """None unless the row allows both methods, so that they are compared on the same rows."""
    peers = {name: answers[:1] for name, answers in evidence.peers.items() if answers}
    if len(evidence.samples) < 2 or len(peers) < 2:
        return None
    if method == "au":
        return Evidence(evidence.question, evidence.draft, evidence.samples[:2])
    return Evidence(evidence.question, evidence.draft, (), dict(list(peers.items())[:2]))
