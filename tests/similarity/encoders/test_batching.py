import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_guard.similarity.encoders import batching
from uncertainty_guard.similarity.encoders.batching import Batcher, by_tokens


class Model:
    """Holds its first batch until released, so that other callers queue behind it."""

    def __init__(self):
        self.batches, self.entered, self.released = [], threading.Event(), threading.Event()

    def __call__(self, items):
        self.batches.append(items)
        self.entered.set()
        assert self.released.wait(20)
        return np.array([[float(item)] for item in items])


def behind_a_first_caller(*requests, first=("0",), turn=1000):
    model = Model()
    batcher = Batcher(model, lambda: turn)
    with ThreadPoolExecutor(8) as pool:
        pool.submit(batcher, first)
        assert model.entered.wait(20)
        callers = [pool.submit(batcher, items) for items in requests]
        while len(batcher._queue) < 1 + len(requests):
            model.released.wait(0.001)
        model.released.set()
    return model.batches, callers


def test_a_lone_caller_runs_at_once_and_the_waiting_share_a_pass():
    batches, callers = behind_a_first_caller(["1", "2", "1"], ["2", "3", "0"])
    assert [sorted(batch) for batch in batches] == [["0"], ["1", "2", "3"]]
    assert [caller.result().ravel().tolist() for caller in callers] == [[1, 2, 1], [2, 3, 0]]


def test_one_callers_failure_does_not_touch_anothers():
    _, (bad, good) = behind_a_first_caller(["1", "not a number"], ["1", "2"])
    assert isinstance(bad.exception(), ValueError)
    assert good.result().ravel().tolist() == [1, 2]


def test_a_short_request_waits_for_one_turn_of_a_long_one():
    long = [str(number) for number in range(100, 200)]
    batches, [short] = behind_a_first_caller(["1", "2"], first=long, turn=0)
    assert batches[:4] == [["100"], ["1"], ["101"], ["2"]]
    assert short.result().ravel().tolist() == [1, 2]


def test_turns_and_the_cache_are_bounded(monkeypatch):
    monkeypatch.setattr(batching, "_MOST_CACHED", 10)
    model = Model()
    model.released.set()
    batcher = Batcher(model, lambda: 8 * len("'100'"))
    requests = [[str(start + i) for i in range(30)] for start in range(100, 580, 20)]
    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(batcher, requests))
    assert [result.ravel().tolist() for result in results] == [
        list(map(float, r)) for r in requests
    ]
    assert max(map(len, model.batches)) == 8
    assert (len(batcher._cache), batcher._queue) == (10, [])


@given(st.lists(st.integers(1, 512)), st.integers(512, 4096), st.integers(0, 500))
def test_batches_hold_every_item_within_their_limits(lengths, budget, padding):
    batches = by_tokens(lengths, budget, padding)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for sizes in ([lengths[index] for index in batch] for batch in batches):
        assert max(sizes) * len(sizes) <= min(budget, sum(sizes) + padding)


@pytest.mark.parametrize(("lengths", "batches"), [([9, 10, 8], 1), ([9, 200, 8, 190], 2)])
def test_like_lengths_share_a_batch(lengths, batches):
    assert len(by_tokens(lengths, 4096, 64)) == batches
