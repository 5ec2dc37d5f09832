"""The groups of options that several commands share."""

from __future__ import annotations

import argparse
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from uncertainty_guard.cli.output import warn
from uncertainty_guard.core.errors import SettingsError

LOCAL = "local:"


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", default="auto", help="the deciding score (default: auto)")
    parser.add_argument(
        "--similarity",
        default="default",
        help="default, accurate, cosine, cross-encoder, ..., or a model's name or folder",
    )
    parser.add_argument(
        "--threshold",
        action="append",
        type=_threshold,
        default=[],
        metavar="[METHOD=]NUMBER",
        help="route scores above this; repeat it for several methods",
    )
    parser.add_argument(
        "--also-score", action="append", default=[], metavar="METHOD", help="report this one too"
    )
    parser.add_argument(
        "--explain", action="store_true", help="add groups of answers and sentence scores"
    )
    parser.add_argument(
        "--judge",
        action="append",
        default=[],
        metavar="MODEL",
        help="rules on each claim: a litellm name, an entry of --config, or local:NAME",
    )
    parser.add_argument("--reader", help="default, words, or a local model's name or folder")
    parser.add_argument("--device", help="cuda, mps, cpu (the first that is there) or onnx")


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _threshold(text: str) -> tuple[str | None, float]:
    method, _, number = text.rpartition("=")
    try:
        if math.isfinite(value := float(number)):
            return method or None, value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is neither NUMBER nor METHOD=NUMBER")


def add_encoder_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("an encoder on a server, in place of --similarity")
    group.add_argument("--encoder", metavar="MODEL", help="a litellm name, such as openai/NAME")
    group.add_argument("--encoder-url", metavar="URL", help="such as http://localhost:8081/v1")
    # Not the key itself, which every user of the machine could read in the list of processes.
    group.add_argument("--encoder-key-env", metavar="VARIABLE", help="the variable with its key")
    group.add_argument("--encoder-timeout", type=float, metavar="SECONDS", help="(default: 10)")


def chosen_similarity(options: argparse.Namespace) -> Any:
    """The guard's `similarity` setting, from --similarity or the --encoder options."""
    variable = options.encoder_key_env
    given = {
        "api_base": options.encoder_url,
        "api_key": None if variable is None else os.environ.get(variable, ""),
        "timeout": options.encoder_timeout,
    }
    params = {name: value for name, value in given.items() if value is not None}
    if options.encoder is None:
        if params:
            raise SettingsError("Name the server's model too, as in --encoder openai/NAME.")
        return options.similarity
    if options.similarity != "default":
        raise SettingsError("Give --encoder or --similarity, not both.")
    if params.get("api_key") == "":
        # The name is not repeated, since the likely slip is to give the key in its place.
        raise SettingsError("--encoder-key-env takes the name of a variable that is set.")

    from uncertainty_guard.integrations.remote_embeddings import RemoteEmbeddings

    return RemoteEmbeddings(options.encoder, **params)


SHARD_ROWS = 200


def add_ray_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("large jobs on Ray Data, where LOG is a folder of shards")
    group.add_argument(
        "--ray",
        nargs="?",
        const="local",
        metavar="ADDRESS",
        help="start Ray on this machine, or join the cluster at ADDRESS (auto or HOST:PORT)",
    )
    group.add_argument(
        "--workers", type=_positive, metavar="N", help="(default: one a GPU, or else one a CPU)"
    )
    group.add_argument("--shard-rows", type=_positive, metavar="N", help=f"(default: {SHARD_ROWS})")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def add_log_command(commands: Any, name: str, purpose: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=purpose, description=purpose)
    parser.add_argument(
        "logs", nargs="+", metavar="LOG", help="a file, a folder or a glob; plain or gzipped"
    )
    parser.add_argument(
        "--labels",
        action="append",
        type=Path,
        default=[],
        metavar="FILE",
        help="CSV or JSON lines with id and correct; repeat it for several files",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    return parser


def check_output(options: argparse.Namespace, output: Path | None, *inputs: Path | None) -> None:
    """Refuse an output file that may not be written, before any slow work is done."""
    from uncertainty_guard.core.files import require_free
    from uncertainty_guard.evaluation.logs.entries import find_logs

    if output:
        sources = [*find_logs(options.logs), *options.labels, *filter(None, inputs)]
        require_free(output, options.overwrite, sources)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(f"warning: {warning}")


def share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share, such as 0.05 or 5%") from None


def named_model(name: str, options: argparse.Namespace) -> Any:
    from uncertainty_guard.models.litellm.config import peers_from_config
    from uncertainty_guard.models.litellm.model import LiteLLMModel
    from uncertainty_guard.models.local import LocalChatModel

    if name.startswith(LOCAL):
        return LocalChatModel(name.removeprefix(LOCAL), device=options.device)
    if options.config:
        return peers_from_config(options.config, [name])[0]
    try:
        return LiteLLMModel.from_params(name)
    except SettingsError as error:
        raise SettingsError(f"{error} A transformers model is written {LOCAL}NAME.") from None
