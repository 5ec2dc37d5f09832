import pytest
from helpers import ABSTENTION, codes, paying, payments, word_guard
from loopback import error
from rulings import judge
from shop import ASKED, CHANGED, INVENTED, LABEL, MAIN, PASSAGES, REFUNDS, SHIPPING, shop_guard

from uncertainty_guard import SettingsError, Trim, Verdict
from uncertainty_guard.routes.trim import LEFT_OUT
from uncertainty_guard.testing import ScriptedChatModel
from uncertainty_guard.text.cutting import Cut


def test_the_doubtful_claim_goes_at_no_extra_call(ask):
    reply = ask(shop_guard(f"{MAIN} {INVENTED} {REFUNDS}", on_uncertain=Trim()), ASKED)
    verdict = Verdict.of(reply)
    assert reply.text == f"{MAIN} {REFUNDS}\n\n{LEFT_OUT}"
    assert (verdict.action, verdict.cost["calls"], verdict.steps[0].checked) == ("trim", 1, True)
    assert [claim["delivered"] for claim in verdict.claims] == [True, False, True]
    assert "Zorblat" not in reply.model_dump_json()


def test_the_note_and_the_mark_can_be_set():
    draft = f"{MAIN} {INVENTED} {REFUNDS}"
    assert shop_guard(draft, on_uncertain=Trim("…")).invoke(ASKED).text == f"{MAIN} {REFUNDS}\n\n…"
    marked = shop_guard(draft, on_uncertain=Trim(mark="(?)")).invoke(ASKED)
    assert marked.text == f"{MAIN} {INVENTED} (?) {REFUNDS}"


@pytest.mark.parametrize(
    ("question", "draft", "code"),
    [
        (ASKED, f"Unworn items can be returned within 90 days. {REFUNDS} {LABEL}", "main_answer"),
        (ASKED, f"{MAIN} {REFUNDS} Never send Zorblat boots by air.", "needed_by_the_rest"),
        (
            ASKED,
            f"{MAIN} {LABEL} Follow these steps:\n1. Call Zorblat on 555.\n2. {SHIPPING}",
            "needed_by_the_rest",
        ),
        (
            "How do I return items?",
            f"{MAIN} {LABEL} {REFUNDS} {SHIPPING} You must call Zorblat on 555.",
            "needed_by_the_rest",
        ),
        (ASKED, f"{MAIN} {LABEL} First, call Zorblat on 555. {SHIPPING}", "needed_by_the_rest"),
        (
            "Give the terms as JSON.",
            f'{{"returns": "{MAIN}", "refunds": "{CHANGED}"}}',
            "needed_by_the_rest",
        ),
    ],
)
def test_it_passes_where_a_cut_would_change_the_meaning(question, draft, code):
    reply = shop_guard(draft, on_uncertain=Trim()).invoke(question)
    assert (reply.text, codes(Verdict.of(reply).steps[0])) == (ABSTENTION, [code])


def test_a_call_is_never_edited():
    guard = word_guard(paying(490), peers=[paying(49, name="peer")], on_uncertain=Trim())
    assert guard.bind_tools([payments()[0]]).invoke("Pay 49.").text == ABSTENTION


def test_what_is_left_needs_a_quorum_too(server):
    draft = f"{MAIN} {CHANGED} {LABEL}"
    model = ScriptedChatModel(draft, samples=[" ".join(PASSAGES), "", "", ""])
    reply = shop_guard(model, samples=4, on_uncertain=Trim()).invoke(ASKED)
    assert codes(Verdict.of(reply).steps[0]) == ["no_quorum"]
    down = shop_guard(draft, peers=[server.peer(error(400))], on_uncertain=Trim(), judge=None)
    assert down.invoke(ASKED).text == ABSTENTION


def test_it_is_refused_beside_a_method_for_whole_answers():
    with pytest.raises(SettingsError, match="Trim works on claims"):
        word_guard(ScriptedChatModel("a"), method="draft_au", on_uncertain=Trim())


def test_a_numbered_item_is_cut_only_if_a_reader_finds_it_no_step():
    ways = [SHIPPING, "Call Zorblat on 555.", LABEL, REFUNDS]
    listed = "\n".join(f"{number}. {way}" for number, way in enumerate(ways, start=1))
    draft = f"{MAIN} Here are some details:\n{listed}"
    assert shop_guard(draft, on_uncertain=Trim()).invoke(ASKED).text == ABSTENTION
    reply = shop_guard(draft, on_uncertain=Trim(), judge=judge(Zorblat="unsupported 90"))
    assert f"1. {SHIPPING}\n2. {LABEL}\n3. {REFUNDS}" in reply.invoke("How do I return items?").text


def test_a_correction_goes_with_what_it_corrects():
    text = f"{MAIN} {INVENTED} Actually, that is wrong. {REFUNDS}"
    assert len(Cut(text, [(len(MAIN) + 1, len(MAIN) + 9)]).gone) == 2
