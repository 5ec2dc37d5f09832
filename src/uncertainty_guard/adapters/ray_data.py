"""Scores a large file on Ray Data. Ray carries only the pieces' names and their tallies."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from uncertainty_guard.adapters.ray_cluster import LOCAL, connected, ray
from uncertainty_guard.adapters.shards import Piece, split, workspace
from uncertainty_guard.errors import InputError, SettingsError
from uncertainty_guard.evaluation.batch import ScoreRow, Tally

_MOST_RETRIES = 5
"""Ray's default is no limit, so a row that exhausts a worker's memory would never end the job."""
_GPU_PARTS = 10_000
"""Ray counts a GPU in these."""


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
    """A tally for each shard, in order. Each worker calls `load` once."""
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
        self._loaded = cache(load)

    def __call__(self, item: dict[str, Any]) -> dict[str, Any]:
        piece = Piece(Path(item["path"]), int(item["lines_before"]))
        try:
            return {"tally": json.dumps(piece.score(self._loaded()).to_dict()), "refusal": ""}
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
        max_task_retries=_MOST_RETRIES,
    )
    try:
        for result in results.iter_rows():
            if result["refusal"]:
                raise SettingsError(result["refusal"])
            yield TypeAdapter(Tally).validate_python(json.loads(result["tally"]))
    except ray.exceptions.RayActorError as error:
        raise InputError(
            f"Workers died {_MOST_RETRIES + 1} times on one shard, so no log was written. If they "
            "ran out of memory, lower --workers."
        ) from error
