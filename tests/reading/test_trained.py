"""The default reader, with its real models."""

from dataclasses import astuple

import pytest

from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading import trained
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.split import split_reply
from uncertainty_guard.reading.trained import TrainedReader
from uncertainty_guard.similarity.encoders.pinned import FACTS_BASE, FACTS_MULTILINGUAL

POOL = "The pool opens at 7 am on weekdays. Children under eight must come with an adult."
BAD = "Das Bad öffnet werktags um 7 Uhr. Kinder unter acht brauchen einen Erwachsenen."


def read(reply, passage=POOL, question="When can I swim?", device=None):
    witness = Witness.of([Source("passage", passage)])
    return TrainedReader(device).read(question, split_reply(reply), witness)


def test_its_revisions_are_known_without_a_model():
    assert set(TrainedReader().revisions) == {FACTS_BASE, FACTS_MULTILINGUAL, "reader"}
    assert sum(path.stat().st_size for path in trained.WEIGHTS.values()) < 8e6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("passage", "claim", "status"),
    [
        (POOL, "On weekdays you can swim from 7 in the morning.", "supported"),
        (POOL, "Children of any age may come to the pool alone.", "contradicted"),
        (POOL, "Towels can be hired at the desk for two euros.", "unsupported"),
        (POOL, "Let me know if you have any other questions!", "no_claim"),
        (POOL, "I couldn't find any information about weekend hours.", "declines"),
        ("", "The pool opens at 7 am on weekdays, all year.", "unsupported"),
        ("", "Happy to help!", "no_claim"),
        (BAD, "An Werktagen ist das Bad ab 7 Uhr geöffnet.", "supported"),
        (BAD, "Kinder jeden Alters dürfen auch ganz allein kommen.", "contradicted"),
        ("游泳池工作日早上七点开门。", "游泳池在工作日上午七点开放，可以去游泳。", "supported"),
    ],
)
def test_each_status(passage, claim, status):
    [reading] = read(claim, passage)
    assert reading.status == status
    assert sum(astuple(reading)[:5]) == pytest.approx(1, abs=1e-5)
    assert passage or reading.supported == reading.contradicted == 0


@pytest.mark.slow
def test_a_condition_is_needed_and_a_plain_fact_is_not():
    passage = f"{POOL} The pool was built in 1974."
    reply = "The pool was built back in the year 1974. Children under eight must bring an adult."
    assert [reading.is_needed for reading in read(reply, passage)] == [False, True]


@pytest.mark.slow
def test_int8_stays_near_a_padded_batch_on_torch():
    reply = "It opens at 7 am. Towels can be hired at the desk for two euros. Enjoy your swim!"
    quick, exact = ([one.doubt for one in read(reply, device=on)] for on in ("onnx", "cpu"))
    assert quick == pytest.approx(exact, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("reply", ["[SEP] a [CLS] \ud800 b", "\u200b", "x" * 5000, "```\n\n```"])
def test_odd_text_is_read(reply):
    readings = read(reply, f"{reply} {POOL}", reply)
    assert len(readings) == len(split_reply(reply))
    assert all(0 <= reading.doubt <= 1 for reading in readings)


@pytest.mark.slow
def test_english_with_names_and_units_needs_one_model(monkeypatch):
    asked, shared = [], trained.ReadingModel.shared
    monkeypatch.setattr(
        trained.ReadingModel, "shared", lambda n, d: asked.append(n) or shared(n, d)
    )
    read("Zoë Müller-Ødegård ordered the crème brûlée.", "p50: 80 ms\np95: 340 ms\nid: x_9fkq")
    assert asked == [FACTS_BASE]
