"""`audit`: what a guard catches and what it doubts, from its log and no labels."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

from uncertainty_guard.cli.options import count, named_model, show_warnings
from uncertainty_guard.cli.output import progress, say, say_json, warn
from uncertainty_guard.core.errors import SettingsError

_PURPOSE = "measure a guard without labels, by planting errors in the replies that it accepted"
_CAUSES_SHOWN = 8
_LONGEST_QUOTE = 160


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        "audit", help=_PURPOSE, description=_PURPOSE
    )
    parser.add_argument(
        "logs", nargs="+", metavar="LOG", help="a file, a folder or a glob; plain or gzipped"
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page, with examples")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument(
        "--per-kind", type=count, default=30, metavar="N", help="errors of each kind (default: 30)"
    )
    parser.add_argument("--seed", type=count, default=0, help="chooses the replies and the errors")
    group = parser.add_argument_group("in place of the log's, which picks only what is built in")
    group.add_argument(
        "--judge",
        action="append",
        default=[],
        metavar="MODEL",
        help="a litellm name, an entry of --config, or local:NAME; its cost is shown first",
    )
    group.add_argument("--reader", help="default, words, or a local model's name or folder")
    group.add_argument("--similarity", help="a built-in one, or a model's name or folder")
    parser.add_argument("--yes", action="store_true", help="agree to the judge's cost")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a LiteLLM config, for --judge")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for a judge's ruling")
    parser.add_argument("--device", help="cuda, mps, cpu (the first that is there) or onnx")
    return parser


def run(options: argparse.Namespace) -> int:
    from uncertainty_guard.core.files import require_free
    from uncertainty_guard.evaluation import audit
    from uncertainty_guard.evaluation.logs.entries import find_logs

    if options.html:
        require_free(options.html, options.overwrite, find_logs(options.logs))
    with progress() as bar:
        task = bar.add_task("Reading", total=None)

        def confirm(cost: object) -> bool:
            bar.stop()
            warn(str(cost))
            is_agreed = options.yes or _says_yes()
            bar.start()
            return is_agreed

        result = audit(
            options.logs,
            per_kind=options.per_kind,
            seed=options.seed,
            judge=[named_model(name, options) for name in options.judge] or None,
            confirm=confirm,
            reader=options.reader,
            similarity=options.similarity,
            device=options.device,
            timeout=options.timeout,
            on_progress=lambda stage, done, total: bar.update(
                task, description=stage, completed=done, total=total
            ),
        )
    results = result.to_dict()
    if options.json:
        say_json(results)
    else:
        _show(results)
    if options.html:
        result.save_html(options.html, overwrite=options.overwrite)
        warn(f"Wrote the page to {options.html}.")
    show_warnings(result.warnings)
    return 0 if results["is_complete"] else 1


def _says_yes() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise SettingsError("Nothing was spent. To agree to that cost, add --yes.")
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _show(results: dict[str, Any]) -> None:
    from uncertainty_guard.evaluation.auditing.result import facts
    from uncertainty_guard.evaluation.auditing.shares import percent

    say("\n".join([results["summary"], *results["measured_instead"]]))
    if results["caught"]["of"]:
        say("\nPlanted errors that were caught")
        for kind in results["kinds"]:
            found = f"{kind['count']:>4} of {kind['of']:<4} {percent(kind)}" if kind["of"] else ""
            say(f"  {kind['title']:<26}{found or '   not measured'}")
    if causes := results["causes"]:
        say("\nWhy real replies were doubted (one may have several causes)")
    for cause in causes[:_CAUSES_SHOWN]:
        say(f"  {cause['count']:>4}  {cause['cause']} The only cause in {cause['only_cause']}.")
        for example in cause["examples"][:2]:
            text = " ".join(example["text"].split())
            say(f"          > {text[:_LONGEST_QUOTE]}{'…' if len(text) > _LONGEST_QUOTE else ''}")
    if len(causes) > _CAUSES_SHOWN:
        say(f"  Rarer causes, which --json lists: {len(causes) - _CAUSES_SHOWN}.")
    say("\n".join(["", *facts(results), results["caveat"]]))
