"""`ask`: one question through a guard."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from uncertainty_guard.cli.options import LOCAL, add_scoring_options, count, named_model
from uncertainty_guard.cli.output import progress, say_json, warn
from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.files import decoded
from uncertainty_guard.core.secrets import describe_error

_LARGEST_CONTEXT_BYTES = 4 * 1024 * 1024


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser("ask", help="check one answer")
    parser.add_argument("question")
    parser.add_argument(
        "--context", type=Path, metavar="FILE", help="a text that the reply must keep to"
    )
    parser.add_argument("--answer", help="check this answer, and ask no model for a draft")
    forms = f"a litellm name, an entry of --config, or {LOCAL}NAME for a transformers model"
    parser.add_argument(
        "--model", help=f"{forms} (default: a small local model, or none with --answer)"
    )
    parser.add_argument("--peer", action="append", default=[], help="the same; may be repeated")
    parser.add_argument("--config", type=Path, help="a LiteLLM config.yaml")
    parser.add_argument("--samples", type=count)
    parser.add_argument("--peer-samples", type=count)
    parser.add_argument("--timeout", type=float, help="seconds (default: 30; 600 if one is local)")
    parser.add_argument("--policy", type=Path, help="a file made by calibrate")
    parser.add_argument("--log", type=Path, help="append the check to this log")
    add_scoring_options(parser)
    return parser


def run(options: argparse.Namespace) -> int:
    if not options.question.strip():
        raise InputError("The question is empty.")
    if options.answer is not None and not (options.context or options.model or options.peer):
        raise InputError("--answer needs a witness. Give --context, --peer or --model.")
    context = _read_context(options.context) if options.context else None
    prompt = f"{context}\n\n{options.question}" if context else options.question

    from uncertainty_guard.cli.show_check import Keeper, as_json, show, show_marked
    from uncertainty_guard.tracing.log import UncertaintyLog

    guard, keeper = _guard(options, context), Keeper()
    callbacks = [keeper, *([UncertaintyLog(options.log)] if options.log else [])]
    with progress() as bar:
        bar.add_task("Asking", total=None)
        try:
            if options.answer is None:
                guard.invoke(prompt, {"callbacks": callbacks})
            else:
                guard.check(prompt, options.answer, config={"callbacks": callbacks})
        except SettingsError:
            raise
        except Exception as error:
            warn(f"error: {guard.model_name} gave no answer: {describe_error(error)}")
            return 1
    if options.json:
        say_json({**as_json(keeper.record), "question": options.question})
    elif options.answer is not None:
        show_marked(keeper.record)
    else:
        show(keeper.record)
    return 0


def _guard(options: argparse.Namespace, context: str | None) -> Any:
    from uncertainty_guard.guard.chat_model import UncertaintyGuard
    from uncertainty_guard.models.local import DEFAULT_MODEL, LocalChatModel

    name = options.model or (LOCAL + DEFAULT_MODEL if options.answer is None else None)
    model = named_model(name, options) if name else None
    peers = [named_model(peer, options) for peer in options.peer]
    if len(options.judge) > 1:
        raise SettingsError("Give one --judge. For several, give each as a --peer.")
    judge = named_model(options.judge[0], options) if options.judge else "auto"
    is_slow = any(isinstance(one, LocalChatModel) for one in (model, judge, *peers))
    thresholds = dict(options.threshold)
    if None in thresholds and len(thresholds) > 1:
        raise SettingsError("Give --threshold one NUMBER, or METHOD=NUMBER for each method.")
    threshold = thresholds.get(None, thresholds or None)
    return UncertaintyGuard(
        model,
        peers=peers,
        samples=options.samples,
        peer_samples=options.peer_samples,
        method=options.method,
        also_score=options.also_score,
        similarity=options.similarity,
        threshold=threshold,
        context=_context_setting(context, options),
        policy=options.policy,
        judge=judge,
        reader=options.reader,
        device=options.device,
        explain=options.explain,
        timeout=(600 if is_slow else 30) if options.timeout is None else options.timeout,
    )


def _context_setting(context: str | None, options: argparse.Namespace) -> Any:
    """The guard's `context` setting for --context. A policy, if there is one, decides its form.

    It is None for a method that compares whole answers, which sees the text only in the prompt.
    """
    from uncertainty_guard.estimators.methods import CLAIM_METHODS
    from uncertainty_guard.scoring.policy import Policy

    if options.policy:
        certified = Policy.load(options.policy).settings.context
        forms = {"passages": lambda _: context, "prompt": True, "ignored": False}
        return forms.get(certified or "")
    by_claims = options.method == "auto" or options.method in CLAIM_METHODS
    return (lambda _: context) if context and by_claims else None


def _read_context(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_LARGEST_CONTEXT_BYTES + 1)
    if len(data) > _LARGEST_CONTEXT_BYTES:
        raise InputError(f"{path} is over 4 MiB, which is too much context for one question.")
    text = "\n".join(decoded(data, path).strip().splitlines())
    if not text:
        raise InputError(f"{path} is empty, so there is nothing to answer from.")
    return text
