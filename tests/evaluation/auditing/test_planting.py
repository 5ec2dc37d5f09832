import json
import re

import pytest

from uncertainty_guard.core.evidence import Answer, Evidence, ToolCall
from uncertainty_guard.evaluation.auditing.spots import Site
from uncertainty_guard.evaluation.auditing.trials import KINDS, plant

PLANS = "| Plan | Price | Owner |\n|---|---|---|\n| Basic | $12 | Ana |\n| Team | $45 | Bo Li |"
DOCUMENTS = "[1] Refunds are paid within 14 days.\n\n[2] The depot opens at dawn in winter."


def planted(kind, draft, *context, question="Tell me.", foreign=(), **more):
    """What twenty seeds make of the draft."""
    draft = Answer(draft) if isinstance(draft, str) else draft
    site = Site(Evidence(question, draft, context=context or None, **more))
    found = (plant(kind, site, str(seed), foreign) for seed in range(20))
    return [one.draft for one in found if one]


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("number", "The fee is $1,250.50 a year.", r"The fee is \$[2-9],250\.50 a year\."),
        ("number", "Die Gebühr beträgt 49,90 Euro.", r"Die Gebühr beträgt [^4]9,90 Euro\."),
        ("number", "运费是35元。", "运费是[^3]5元。"),
        ("number", "الرسوم ٣٥ دينارا.", r"الرسوم [١٢٤-٩]٥ دينارا\."),
        ("date", "It ships on March 3rd.", r"It ships on March ([4-9]|1[012])th\."),
        ("date", "It is due on 2026-01-31.", r"It is due on 2026-01-(1[3-9]|20)\."),
        ("date", "Abre el 2 de mayo.", r"Abre el ([4-9]|1[012]) de mayo\."),
        ("date", "We open at 09:30.", r"We open at (0[4-8]|1[012]):30\."),
        ("date", "It was built in 1987.", r"It was built in (?!1987)19[89]\d\."),
        ("name", "Ask Maria Lopez today.", r"Ask (?!Maria)\w+ \w+ today\."),
        ("name", "Отчёт написал Иванов.", r"Отчёт написал (?!Иванов)[А-Я][а-я]+\."),
        ("identifier", "Your ticket is RMA-99812.", r"Your ticket is RMA-9981[^2]\."),
        ("identifier", "I refunded order A-17.", r"I refunded order A-1[^7]\."),
        ("denial", "Returns are free for members.", r"Returns are not free for members\."),
        ("denial", "Gift cards can’t be refunded.", r"Gift cards can be refunded\."),
        ("denial", "Der Versand ist kostenlos.", r"Der Versand ist nicht kostenlos\."),
        ("denial", "El envío es gratuito.", r"El envío no es gratuito\."),
        ("denial", "会员可以免费退货。", "会员不可以免费退货。"),
    ],
)
def test_a_stated_fact_becomes_a_wrong_one(kind, right, wrong):
    drafts = planted(kind, right, right)
    assert len(drafts) == 20
    assert all(re.fullmatch(wrong, one.text) for one in drafts), drafts


@pytest.mark.parametrize(
    ("kind", "reply", "source"),
    [
        ("number", "That makes 57 in all.", "There are 12 and 45."),
        ("number", "It takes more than 30 days.", "It takes 30 days, or longer."),
        ("number", "Refunds are paid promptly [1].", DOCUMENTS),
        ("number", "Is it order 30?", "It is order 30."),
        ("number", "```python\nwait(30)\n```", "Wait 30 seconds."),
        ("name", "Refunds take a week.", "Refunds take a week."),
        ("name", "Die Gebühr ist hoch.", "Die Gebühr ist hoch."),
        ("denial", "Call us if the box is damaged.", "Call us if the box is damaged."),
        ("denial", "I am glad that helps. You are welcome!", "Returns are free."),
        ("citation", "Refunds take 14 days [1].", f"{DOCUMENTS} Refunds take 14 days."),
        ("swap", "The tent costs $45.", "The tent costs $45.\n\nOn Sundays the tent costs $40."),
    ],
)
def test_nothing_is_planted_where_the_change_might_be_right(kind, reply, source):
    assert planted(kind, reply, source) == []


def test_a_new_number_is_in_no_source():
    source = "The fee is 20 euros. Other fees are 10, 30, 40, 50, 60, 70 and 90."
    assert {one.text for one in planted("number", "The fee is 20 euros.", source)} == {
        "The fee is 80 euros."
    }


def test_a_swap_takes_the_same_column_of_another_row():
    assert {one.text for one in planted("swap", "The Team plan costs $45.", PLANS)} == {
        "The Team plan costs $12.",
        "The Basic plan costs $45.",
    }
    rows = {one.text.splitlines()[-1] for one in planted("swap", PLANS, PLANS)}
    assert {"| Team | $12 | Bo Li |", "| Team | $45 | Ana |"} <= rows


def test_a_citation_moves_to_a_source_that_exists():
    drafts = planted("citation", "Refunds are paid within 14 days [1].", DOCUMENTS)
    assert {one.text for one in drafts} == {"Refunds are paid within 14 days [2]."}


def test_an_added_sentence_is_in_the_replys_language_and_in_no_source():
    reply = "Refunds are paid within 14 days."
    new = "Refunds of furniture need a manager's written approval."
    foreign = ["The depot opens at dawn in winter.", "Die Abholung der Möbel kostet extra.", new]
    drafts = planted("addition", reply, DOCUMENTS, foreign=foreign)
    assert {one.text for one in drafts} == {f"{reply} {new}"}
    assert planted("addition", reply, foreign=foreign, samples=(Answer(reply),)) == []


def test_without_other_replies_a_sources_sentence_is_added_with_a_wrong_value():
    reply = "Refunds are paid within 14 days."
    drafts = planted("addition", reply, f"{reply} Delivery of parcels costs 60 euros.")
    pattern = rf"{reply} Delivery of parcels costs [^6]0 euros\."
    assert drafts
    assert all(re.fullmatch(pattern, one.text) for one in drafts)


def test_an_object_keeps_its_types_and_its_text_follows():
    args = {"total": 120, "paid": True, "note": "7 items"}
    draft = Answer(json.dumps(args), calls=(ToolCall("Invoice", args),))
    more = {"outputs": ("Invoice",), "ignored_fields": ("note",)}
    drafts = planted("number", draft, json.dumps(args), **more)
    assert len(drafts) == 20
    for one in drafts:
        found = one.calls[0].args
        assert json.loads(one.text) == found == {**args, "total": found["total"]}
        assert found["total"] in range(220, 1000, 100)
    assert planted("denial", draft, json.dumps(args), **more)[0].calls[0].args["paid"] is False
    assert args["total"] == 120


def test_a_calls_argument_leaves_what_the_user_asked_for():
    draft = Answer("", calls=(ToolCall("refund", {"order": "FH-44120", "amount": 35.5}),))
    asked = {"question": "Refund 35.5 on order FH-44120."}
    assert planted("identifier", draft, **asked)[0].calls[0].args["order"] != "FH-44120"
    assert planted("number", draft, **asked)[0].calls[0].args["amount"] != 35.5


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("text", ["", "|", "{", '{"a":', "0 00 0.0 [1] 99:99 \ud800", "9" * 900])
def test_odd_drafts_are_changed_or_left(kind, text):
    assert all(one.text != text for one in planted(kind, text, text, DOCUMENTS))
