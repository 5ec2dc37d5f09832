"""`score`: recorded answers, or an earlier log, to a new log."""

from __future__ import annotations

import argparse
import gzip
from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uncertainty_guard.cli.options import (
    SHARD_ROWS,
    add_encoder_options,
    add_ray_options,
    add_scoring_options,
    chosen_similarity,
    count,
    named_model,
    show_warnings,
)
from uncertainty_guard.cli.output import progress, say, say_json, warn
from uncertainty_guard.core.errors import InputError, SettingsError

if TYPE_CHECKING:
    from uncertainty_guard.evaluation.logs.score_file import ScoreRow, Tally
    from uncertainty_guard.scoring.scorer import Scorer


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        "score", help="score recorded answers, or a log again"
    )
    parser.add_argument("file", type=Path, help="JSON lines, plain or gzipped")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="LOG")
    parser.add_argument("--overwrite", action="store_true", help="replace LOG if it exists")
    add_scoring_options(parser)
    parser.add_argument("--policy", type=Path, metavar="FILE", help="decide by this policy")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a LiteLLM config, for --judge")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for a judge's ruling")
    parser.add_argument("--min-peers", type=count, default=1)
    parser.add_argument(
        "--answer",
        choices=["draft", "most_probable", "most_probable_normalized"],
        default="draft",
        help="judge the most probable sample in place of the draft",
    )
    parser.add_argument(
        "--adaptive",
        nargs="?",
        const="waves",
        choices=["waves"],
        help="replay adaptive sampling, and score only the answers that it would ask for",
    )
    add_encoder_options(parser)
    add_ray_options(parser)
    return parser


def run(options: argparse.Namespace) -> int:
    from uncertainty_guard.evaluation.logs.score_file import Tally

    if options.policy:
        _adopt_policy(options)
    # Built only to refuse wrong settings, before a model is loaded or a cluster started.
    _scorer(options)
    if not options.file.exists():
        raise InputError(f"{options.file} does not exist.")
    total = Tally()
    tallies = _in_this_process(options) if options.ray is None else _on_ray(options)
    with closing(tallies), progress() as bar:
        task = bar.add_task("Scoring", total=None)
        for tally in tallies:
            for bad in tally.bad_lines:
                warn(f"{options.file}, line {bad.line}: {bad.cause}")
            total.add(tally)
            bar.advance(task, tally.rows)
    if not total.rows:
        raise _no_rows(options)
    _report(total, options)
    return 1 if total.bad_lines else 0


def _adopt_policy(options: argparse.Namespace) -> None:
    """Put the policy's settings in place of the options' defaults, and the policy for its path."""
    from uncertainty_guard.core.files import require_free
    from uncertainty_guard.reading.catalog import BUILT_IN
    from uncertainty_guard.scoring.policy import Policy
    from uncertainty_guard.similarity.catalog import NAMED

    require_free(options.output, True, [options.policy])
    policy = Policy.load(options.policy)
    certified = policy.settings
    if options.threshold or options.method not in ("auto", policy.method):
        raise SettingsError("A policy holds its own method and threshold. Leave those options out.")
    if options.similarity == "default" and certified.similarity in NAMED:
        options.similarity = certified.similarity
    scorer = _scorer(argparse.Namespace(**{**vars(options), "method": "auto"}))
    # A policy is only data, and must not decide what is downloaded and run.
    if scorer.similarity.name != certified.similarity:
        raise SettingsError(f"This policy is for the similarity {certified.similarity!r}. Name it.")
    if options.reader is None and certified.reader in BUILT_IN:
        options.reader = certified.reader
        scorer = _scorer(argparse.Namespace(**{**vars(options), "method": "auto"}))
    is_a_model = "/" in (certified.reader or "")
    if is_a_model and options.reader is None:
        raise SettingsError(f"This policy is for the reader {certified.reader!r}. Name it.")
    options.policy = policy = policy.for_scorer(scorer)
    if options.judge and not (policy.stale or certified.judge):
        raise SettingsError("This policy was certified without a judge. Leave --judge out.")
    is_left = policy.is_automatic and not policy.fixes_method
    if not (is_left and options.method == "auto"):
        options.method = certified.method
    options.min_peers, options.answer = certified.min_peers, certified.answer
    show_warnings(filter(None, [policy.warning]))


def _in_this_process(options: argparse.Namespace) -> Generator[Tally, None, None]:
    from uncertainty_guard.core.files import new_file, require_free
    from uncertainty_guard.evaluation.logs.lines import is_gzipped
    from uncertainty_guard.evaluation.logs.score_file import score_file

    if options.workers or options.shard_rows:
        raise SettingsError("--workers and --shard-rows go with --ray.")
    require_free(options.output, options.overwrite, [options.file])
    score, has_rows = _load(options), False
    opener: Any = gzip.open if is_gzipped(options.output) else open
    with new_file(options.output, options.overwrite) as draft:
        for tally in score_file(options.file, score, partial(opener, draft, "xb")):
            has_rows |= bool(tally.rows)
            yield tally
        if not has_rows:
            raise _no_rows(options)


def _no_rows(options: argparse.Namespace) -> InputError:
    return InputError(f"{options.file} holds no row that can be scored; no log was written.")


def _on_ray(options: argparse.Namespace) -> Generator[Tally, None, None]:
    try:
        from uncertainty_guard.integrations.ray.job import score_on_ray
    except ImportError as error:
        raise SettingsError(str(error)) from None

    yield from score_on_ray(
        options.file,
        options.output,
        partial(_load, options),
        address=options.ray,
        workers=options.workers,
        shard_rows=options.shard_rows or SHARD_ROWS,
        use_gpus=options.encoder is None and options.device not in ("cpu", "onnx"),
        overwrite=options.overwrite,
    )


def _report(total: Tally, options: argparse.Namespace) -> None:
    if options.json:
        counts = {"rows": total.rows, "accepted": total.accepted, "statuses": total.statuses}
        bad_lines = [asdict(bad) for bad in total.bad_lines]
        say_json({"log": str(options.output), **counts, "bad_lines": bad_lines})
    else:
        kinds = ", ".join(f"{number} {status}" for status, number in total.statuses.most_common())
        say(f"Wrote {total.rows} records to {options.output} ({kinds}); {total.accepted} accepted.")
    if total.similarity_failure:
        warn(f"Some rows are unscored. {total.similarity_failure}")
    if total.judge_failure:
        is_unscored = options.policy and options.policy.needs_rulings
        outcome = "Some rows are unscored" if is_unscored else "The local reader decided some rows"
        warn(f"{outcome}. {total.judge_failure}")
    if total.other_setup:
        warn(f"The certificate does not cover some rows. {total.other_setup}")
    if total.bad_lines:
        warn(f"Lines left out: {len(total.bad_lines)}.")


def _load(options: argparse.Namespace) -> ScoreRow:
    from uncertainty_guard.evaluation.logs.score_row import score_row

    scorer = _scorer(options)
    panel = None
    if options.judge:
        from uncertainty_guard.evaluation.logs.judge_row import panel_of

        panel = panel_of([named_model(name, options) for name in options.judge], options.timeout)
        if options.policy and options.policy.needs_rulings:
            options.policy.require(replace(options.policy.settings, judge=panel.id))
    return partial(
        score_row,
        scorer=scorer,
        answer=options.answer,
        waves=bool(options.adaptive),
        policy=options.policy,
        panel=panel,
        names_reader=options.reader is not None,
    )


def _scorer(options: argparse.Namespace) -> Scorer:
    from uncertainty_guard.estimators.methods import CLAIM_METHODS, METHODS
    from uncertainty_guard.reading.catalog import resolve_reader
    from uncertainty_guard.scoring.adaptive import require_stoppable
    from uncertainty_guard.scoring.scorer import Scorer
    from uncertainty_guard.similarity.catalog import resolve_similarity

    if options.adaptive and options.answer != "draft":
        raise SettingsError("--answer chooses among all the samples. Leave --adaptive out.")
    if options.adaptive and options.method in METHODS:
        require_stoppable(options.method)
    deciding = list(CLAIM_METHODS) if options.method == "auto" else [options.method]
    thresholds = {
        name: value
        for method, value in options.threshold
        for name in ([method] if method else deciding)
    }
    if (
        options.judge
        and options.method != "auto"
        and options.method in METHODS.keys() - CLAIM_METHODS
    ):
        raise SettingsError(
            f"--judge works on claims, and {options.method} compares whole answers."
        )
    similarity = resolve_similarity(chosen_similarity(options), options.device)
    return Scorer(
        similarity,
        options.method,
        thresholds,
        options.min_peers,
        options.also_score,
        options.explain,
        reader=resolve_reader(options.reader, similarity.name, options.device),
    )
