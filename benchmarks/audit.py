"""Sets the share of planted errors that `audit` sees caught beside that of real ones, by reader.

    python benchmarks/audit.py --data DATA --keep FOLDER [--readers words default]

The context alone decides, with no judge. Of rag_qa, only the groups that no reader was fitted on
are used. A scored log that FOLDER holds is used again, so empty it when a reader changes.
"""

from __future__ import annotations

import argparse
import json
import time
import zlib
from pathlib import Path
from statistics import fmean

from sklearn.metrics import roc_auc_score

from uncertainty_guard.cli import main as command
from uncertainty_guard.core.record import Record
from uncertainty_guard.evaluation import audit
from uncertainty_guard.evaluation.auditing.shares import percent, share
from uncertainty_guard.evaluation.auditing.trials import is_caught
from uncertainty_guard.evaluation.logs.recorded import read_rows

FILES = ("rag_qa", "conversations")
OTHER_ANSWERS = ("samples", "peers", "sample", "peer")


def scored_log(name: str, reader: str, options: argparse.Namespace) -> Path:
    log = options.keep / f"{name}-{reader}-{options.threshold}.jsonl"
    if log.exists():
        return log
    rows = list(map(json.loads, (options.data / f"{name}.jsonl").read_text("utf-8").splitlines()))
    if name == "rag_qa":
        rows = [row for row in rows if zlib.crc32(row["group"].encode()) % 3 == 0]
    alone = ({key: row[key] for key in row if key not in OTHER_ANSWERS} for row in rows)
    source = options.keep / f"{name}.rows.jsonl"
    source.write_text("\n".join(map(json.dumps, alone)), "utf-8")
    setup = ["--method", "claim_context", "--similarity", "jaccard", "--reader", reader]
    if command(["score", str(source), "-o", str(log), "--threshold", options.threshold, *setup]):
        raise SystemExit(f"Some rows of {name} could not be scored.")
    return log


def withheld(records: list[Record]) -> str:
    found = share(sum(is_caught(one.verdict) for one in records), len(records))
    return f"{found['count']}/{found['of']}, {percent(found)}"


def figures(log: Path, per_kind: int) -> str:
    records = [record for _, record in read_rows(log)]
    wrong, right = ([one for one in records if one.correct is label] for label in (False, True))
    scores = [1.0 if one.verdict.score is None else one.verdict.score for one in records]
    auroc = roc_auc_score([not one.correct for one in records], scores)
    results = audit(log, per_kind=per_kind).to_dict()
    kinds = (f"{one['kind']} {one['count']}/{one['of']}" for one in results["kinds"] if one["of"])
    # A reader that doubts everything catches everything, so readers are ranked by how much an
    # error adds to the chance of being withheld. It adds nothing where a reply is doubted anyway.
    by_audit = (results["caught"]["share"] or 0) * (1 - results["doubted"]["share"])
    by_labels = fmean(is_caught(one.verdict) for one in wrong)
    by_labels -= fmean(is_caught(one.verdict) for one in right)
    lines = [
        f"audit: {results['summary']}",
        f"planted in {results['replies_planted_in']} replies: {', '.join(kinds)}",
        f"labels: wrong caught {withheld(wrong)}; right lost {withheld(right)}; AUROC {auroc:.3f}",
        f"what an error adds: by audit {by_audit:+.1%}, by labels {by_labels:+.1%}",
        *results["measured_instead"],
        *results["warnings"],
    ]
    return "\n".join(f"  {line}" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the scored logs")
    parser.add_argument("--files", nargs="+", default=FILES)
    parser.add_argument("--readers", nargs="+", default=["words", "default"])
    parser.add_argument("--threshold", default="0.5")
    parser.add_argument("--per-kind", type=int, default=30)
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    for name in options.files:
        for reader in options.readers:
            started = time.process_time()
            said = figures(scored_log(name, reader, options), options.per_kind)
            print(f"{name}, {reader} ({time.process_time() - started:.0f} s of processor)\n{said}")


if __name__ == "__main__":
    main()
