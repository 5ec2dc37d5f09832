"""Scores a large file on Ray Data. Ray carries only the pieces' names and their tallies."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.secrets import scrub
from uncertainty_guard.evaluation.logs.score_file import ScoreRow, Tally
from uncertainty_guard.integrations.ray.cluster import LOCAL, connected, ray
from uncertainty_guard.integrations.ray.shards import Piece, split, workspace

_GPU_PARTS = 10_000
"""Ray divides a GPU into this many parts, so a worker's share is a whole number of them."""


def score_on_ray(
    source: Path,
    folder: Path,
    load: Callable[[], ScoreRow],
    *,
    address: str = LOCAL,
    workers: int | None = None,
    shard_rows: int,
    use_gpus: bool = True,
    overwrite: bool = False,
) -> Iterator[Tally]:
    """Score `source` into log shards in `folder`, and yield each shard's tally in order.

    A last tally holds the unreadable lines. Each worker calls `load` once, to get the function that
    scores a row.
    """
    with workspace(folder, source, overwrite) as work:
        pieces, damage = split(source, work, shard_rows)
        if pieces:
            with connected(address):
                yield from _tallies(pieces, load, workers, use_gpus)
        yield Tally(bad_lines=damage)


def placement(
    cluster: Mapping[str, float], workers: int | None, use_gpus: bool
) -> tuple[int, float]:
    """The number of workers, and the share of a GPU that each gets."""
    gpus = int(cluster.get("GPU", 0)) if use_gpus else 0
    workers = workers or gpus or max(1, int(cluster.get("CPU", 0)))
    return workers, (_GPU_PARTS // math.ceil(workers / gpus) / _GPU_PARTS if gpus else 0)


class _Worker:
    def __init__(self, load: Callable[[], ScoreRow]) -> None:
        # Not called here: Ray would report a wrong model name as the death of an actor.
        self._load = cache(load)

    def __call__(self, item: dict[str, Any]) -> dict[str, Any]:
        piece = Piece(Path(item["path"]), int(item["lines_before"]))
        try:
            return {"tally": piece.score(self._load).to_json(), "refusal": ""}
        except (InputError, SettingsError, OSError) as error:
            return {"tally": "", "refusal": str(error) or type(error).__name__}


def _tallies(
    pieces: list[Piece], load: Callable[[], ScoreRow], workers: int | None, use_gpus: bool
) -> Iterator[Tally]:
    workers, gpu_share = placement(ray.cluster_resources(), workers, use_gpus)
    items = [{"path": str(piece.path), "lines_before": piece.lines_before} for piece in pieces]
    dataset = ray.data.from_items(items, override_num_blocks=len(items))
    dataset.context.enable_progress_bars = False
    dataset.context.execution_options.preserve_order = True
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    results = dataset.map(
        _Worker,
        fn_constructor_args=(load,),
        compute=ray.data.ActorPoolStrategy(size=min(workers, len(pieces))),
        num_cpus=1,
        num_gpus=gpu_share,
    )
    try:
        for result in results.iter_rows():
            if result["refusal"]:
                raise SettingsError(result["refusal"])
            yield Tally.from_json(result["tally"])
    except SettingsError:
        raise
    except Exception as error:
        # Ray Data's errors share no base class, and most hold a whole traceback.
        last_line = scrub(str(error)).strip().rpartition("\n")[2]
        raise InputError(
            f"The job failed on Ray ({last_line}), and no log was written. Every node needs this "
            "release of uncertainty-guard, and each worker a free CPU."
        ) from error
