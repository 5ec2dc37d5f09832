"""`score`: recorded answers, or an earlier log, to a new log."""

from __future__ import annotations

import argparse
import gzip
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from uncertainty_guard.cli.options import add_scoring_options, count
from uncertainty_guard.cli.terminal import progress, say, say_json, warn
from uncertainty_guard.errors import InputError, SettingsError

if TYPE_CHECKING:
    from uncertainty_guard.record import Record
    from uncertainty_guard.scoring.scorer import Scorer


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        "score", help="score recorded answers, or a log again"
    )
    parser.add_argument("file", type=Path, help="JSON lines, plain or gzipped")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="LOG")
    parser.add_argument("--overwrite", action="store_true", help="replace LOG if it exists")
    add_scoring_options(parser)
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
    return parser


def run(options: argparse.Namespace) -> int:
    scorer = _scorer(options)
    _check_paths(options.file, options.output, options.overwrite)
    scorer.similarity.load()
    statuses: Counter[str] = Counter()
    bad_lines: list[dict[str, Any]] = []
    accepted = 0
    with ExitStack() as stack:
        log = None
        for record in _records(options, scorer, bad_lines):
            # Opened at the first good row, so that a wrong input costs no existing log.
            log = log or stack.enter_context(_create(options.output, options.overwrite))
            log.write(record.to_line())
            statuses[record.verdict.status] += 1
            accepted += record.verdict.confident
    rows = statuses.total()
    if not rows:
        raise InputError(f"{options.file} holds no row that can be scored; no log was written.")
    if options.json:
        totals = {"rows": rows, "accepted": accepted, "statuses": statuses}
        say_json({"log": str(options.output), **totals, "bad_lines": bad_lines})
    else:
        kinds = ", ".join(f"{number} {status}" for status, number in statuses.most_common())
        say(f"Wrote {rows} records to {options.output} ({kinds}); {accepted} accepted.")
    if bad_lines:
        warn(f"Lines left out: {len(bad_lines)}.")
    return 1 if bad_lines else 0


def _scorer(options: argparse.Namespace) -> Scorer:
    from uncertainty_guard.estimators.methods import METHODS
    from uncertainty_guard.scoring.scorer import Scorer
    from uncertainty_guard.scoring.stopping import require_stoppable
    from uncertainty_guard.similarity.catalog import resolve_similarity

    if options.adaptive and options.answer != "draft":
        raise SettingsError("--answer chooses among all the samples. Leave --adaptive out.")
    if options.adaptive and options.method in METHODS:
        require_stoppable(options.method)
    thresholds = {method or options.method: value for method, value in options.threshold}
    if "auto" in thresholds:
        raise SettingsError(
            "Under auto the method depends on the row, and a threshold belongs to one method. "
            "Write --threshold draft_tu=0.3, or name one with --method."
        )
    return Scorer(
        resolve_similarity(options.similarity, options.device),
        options.method,
        thresholds,
        options.min_peers,
        options.also_score,
        options.explain,
    )


def _check_paths(source: Path, log: Path, overwrite: bool) -> None:
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if log.exists() and log.samefile(source):
        raise InputError(f"{log} is the input too. Write the log to another file.")
    if log.exists() and not overwrite:
        raise InputError(f"{log} already exists. Choose another name, or pass --overwrite.")


def _create(path: Path, overwrite: bool) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    opener = gzip.open if path.suffix == ".gz" else open
    return cast(IO[bytes], opener(path, "wb" if overwrite else "xb"))


def _records(
    options: argparse.Namespace, scorer: Scorer, bad_lines: list[dict[str, Any]]
) -> Iterator[Record]:
    from uncertainty_guard.evaluation.recorded import BadLine, read_rows
    from uncertainty_guard.evaluation.rescoring import score_row

    def report(line: int, cause: str) -> None:
        warn(f"{options.file}, line {line}: {cause}")
        bad_lines.append({"line": line, "cause": cause})

    line = 0
    with progress() as bar:
        try:
            for item in bar.track(read_rows(options.file), description="Scoring"):
                try:
                    if isinstance(item, BadLine):
                        line = item.line
                        raise InputError(item.cause)
                    line, row = item
                    yield score_row(row, scorer, options.answer, bool(options.adaptive))
                except InputError as error:
                    report(line, str(error))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            report(line + 1, "the gzip data is damaged or cut short from here on")
