"""Calls are compared by what their tools would do with them."""

import pytest
from helpers import KNOWN_MISS, word_guard
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from pydantic import Field

from uncertainty_guard import Verdict
from uncertainty_guard.testing import ScriptedChatModel, tool_call

_NEW_LIST = Field(default_factory=list)
ASKED = "Refund order A17, which cost 49 euros. The kettle was broken."


@tool
def refund(
    order_id: str,
    euros: int,
    reason: str | None = None,
    labels: list[str] = _NEW_LIST,
    notify: bool = True,
):
    """Pay money back."""


@tool
def run(value: str):
    """Do it."""


@tool
def get_order(order_id: str):
    """Find an order."""


@tool
def search(query: str):
    """Search the help pages."""


def check(draft, *others, tools=(refund, run, get_order, search), prompt=ASKED, **settings):
    guard = word_guard(
        ScriptedChatModel(draft), peers=[*map(ScriptedChatModel, others)], **settings
    )
    return Verdict.of(guard.bind_tools(tools).invoke(prompt))


def refunds(**args):
    return tool_call("refund", **{"order_id": "A17", "euros": 49, **args})


@pytest.mark.parametrize(
    "same", [{"euros": "49"}, {"euros": 49.0}, {"labels": []}, {"reason": None}, {"notify": "true"}]
)
def test_arguments_are_compared_as_the_tool_receives_them(same):
    assert check(refunds(), refunds(**same)).score == check(refunds(**same), refunds()).score == 0


def test_leaving_out_is_a_weaker_dispute_than_another_value():
    left_out, other = (
        check(refunds(reason="broken"), peer) for peer in (refunds(), refunds(reason="late"))
    )
    assert 0 < left_out.score < other.score
    assert (left_out.action, other.action) == ("accept", "abstain")


@pytest.mark.parametrize("more", [{"reason": "broken"}, {"notify": False}])
def test_leaving_out_what_was_asked_for_or_a_switch_is_still_withheld(more):
    assert check(refunds(), refunds(**more)).action == "abstain"


@pytest.mark.parametrize("invented", [{"euros": 490}, {"order_id": "A71"}])
def test_a_value_that_nobody_gave_is_more_doubtful(invented):
    agreed = check(refunds(**invented), refunds(**invented))
    assert (agreed.action, agreed.score > check(refunds(), refunds()).score) == ("accept", True)


def test_a_value_from_a_tool_is_given_and_one_from_the_assistant_is_not():
    asked = tool_call("get_order", order_id="A17")
    result = ToolMessage("It cost forty-nine euros.", tool_call_id=asked.tool_calls[0]["id"])
    from_tool, from_itself = (
        ["Refund A17.", *more] for more in ([asked, result], [AIMessage("49?"), "Go on."])
    )
    assert check(refunds(), refunds(), prompt=from_tool).score == 0
    assert check(refunds(), refunds(), prompt=from_itself).score > 0


DISPUTED = [
    ("delete from orders", "delete from orders where archived"),
    ("git push origin main", "git push origin develop"),
    ("docker compose down", "docker compose down web"),
    ("mytool stop all", "mytool stop all workers"),
    ("Anna", "Anna Berg"),
    ("aBcD", "abcd"),
    ("status:open AND team:red", "status:open OR team:red"),
    ("a flight from Paris to Rome", "a flight from Rome to Paris"),
    ("The customer wants to cancel the order.", "The customer does not want to cancel the order."),
    ("Please refund order A17 today.", "Please refund order A71 today."),
    ("Deploy the app to staging.", "Deploy the app to production."),
    ("Turn on the alarm for the night.", "Turn off the alarm for the night."),
    ("The kettle arrived broken.", "The invoice was sent twice."),
]
SIMILARITIES = pytest.mark.parametrize(
    "similarity", ["jaccard", pytest.param("default", marks=pytest.mark.slow)]
)


@SIMILARITIES
@pytest.mark.parametrize(("ours", "theirs"), DISPUTED)
def test_a_string_that_would_do_something_else_is_withheld(similarity, ours, theirs):
    found = check(
        tool_call("run", value=ours), tool_call("run", value=theirs), similarity=similarity
    )
    assert (found.status, found.action) == ("scored", "abstain")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            "The kettle in order A17 arrived broken.",
            "Order A17: the customer received a damaged kettle.",
        ),
        (
            "Customer cannot log in after the password reset.",
            "User is unable to sign in since resetting their password.",
        ),
        ("refund policy for damaged items", "damaged goods refund policy"),
        ("how to reset my password", "password reset instructions"),
        ("docker compose tutorial", "tutorial for docker compose"),
    ],
)
def test_a_rewording_passes(ours, theirs):
    assert (
        check(
            *(tool_call("search", query=one) for one in (ours, theirs)), similarity="default"
        ).action
        == "accept"
    )


LOOKUP, SEARCH = tool_call("get_order", order_id="A17"), tool_call("search", query="refund policy")
LISTED = {"read_only_tools": ["get_order", "search"]}


def test_a_read_only_step_passes_only_if_it_is_known_to_be_one():
    assert check(LOOKUP, SEARCH, SEARCH, SEARCH, samples=0, **LISTED).action == "accept"
    assert check(LOOKUP, SEARCH).action == "abstain"


def test_a_peer_that_looks_first_is_weaker_evidence_than_one_that_differs():
    looks, differs = (check(refunds(), peer, **LISTED) for peer in (LOOKUP, refunds(euros=40)))
    assert (looks.action, differs.action, 0 < looks.score < differs.score) == (
        "accept",
        "abstain",
        True,
    )
    assert check(refunds(euros=490), LOOKUP, **LISTED).action == "abstain"


def test_a_call_that_no_other_model_makes_cannot_ride_along():
    both = AIMessage("", tool_calls=[*LOOKUP.tool_calls, *refunds().tool_calls])
    twice = AIMessage("", tool_calls=[*refunds().tool_calls, *refunds().tool_calls])
    assert (
        check(twice, refunds()).action
        == check(both, "I need more details.", **LISTED).action
        == "abstain"
    )


def test_a_text_is_disputed_by_answers_that_would_call_a_tool():
    assert check("You can have:\n- a refund\n- a kettle", refunds()).action == "abstain"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("Let me take care of that for you.", "accept"),
        pytest.param("I'll refund 49 euros for order A17.", "accept", marks=KNOWN_MISS),
        ("The order cost 49 euros.", "accept"),
        ("I'll refund 490 euros for order A17.", "abstain"),
        ("You also get a voucher of 20 euros.", "abstain"),
    ],
)
def test_text_beside_a_call_is_checked_as_claims(text, action):
    prompt = [("system", "Order A17 cost 49 euros."), ("user", "Please refund order A17.")]
    draft = refunds().model_copy(update={"content": text})
    found = check(draft, refunds(), prompt=prompt, context=True, similarity="default", judge=None)
    assert (found.action, len(found.claims)) == (action, 1)


@SIMILARITIES
@pytest.mark.parametrize(("flag", "action"), [("-D", "accept"), ("-d", "abstain")])
def test_a_command_within_a_sentence_is_compared_too(similarity, flag, action):
    draft, other = (f"Run `git branch {one} old` to remove it." for one in ("-D", flag))
    assert (
        check(draft, other, prompt="How do I remove the branch old?", similarity=similarity).action
        == action
    )
