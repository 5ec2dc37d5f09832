"""A support agent that searches, looks an order up, refunds it and opens a ticket.

It goes on when a peer would take another harmless step or word a ticket differently, and it stops
a refund of 490 for an order of 49. The models are scripted, so it needs no key.
"""

from langchain.agents import create_agent
from langchain_core.tools import tool

from uncertainty_guard import Clarify, UncertaintyMiddleware
from uncertainty_guard.testing import ScriptedChatModel, tool_call


@tool
def search(query: str) -> str:
    """Search the help pages."""
    return "Damaged goods are refunded in full."


@tool
def look_up(order_id: str) -> str:
    """Find an order."""
    return f"Order {order_id}: one kettle, 49 euros."


@tool
def refund(order_id: str, euros: float) -> str:
    """Pay money back."""
    print(f"  REFUNDED {euros:g} euros")
    return f"Refunded {euros:g} euros for order {order_id}."


@tool
def open_ticket(summary: str) -> str:
    """Tell the warehouse."""
    print(f"  TICKET {summary}")
    return "The ticket is open."


def scripted(*steps):
    return ScriptedChatModel(
        lambda messages: steps[sum(one.type == "tool" for one in messages)],
        # As a judge, it finds that the conversation's fourth source, the refund, did claim 1.
        rulings=["1 done 2 S4"],
    )


def run(euros):
    last = "I have refunded 49 euros for order A17."
    model = scripted(
        tool_call("search", query="refund for damaged goods"),
        tool_call("look_up", order_id="A17"),
        tool_call("refund", order_id="A17", euros=euros),
        tool_call("open_ticket", summary="The kettle in order A17 arrived broken."),
        last,
    )
    peer = scripted(
        tool_call("look_up", order_id="A17"),
        tool_call("search", query="damaged kettle policy"),
        tool_call("refund", order_id="A17", euros="49"),
        tool_call("open_ticket", summary="Order A17: the customer received a damaged kettle."),
        last,
    )
    guard = UncertaintyMiddleware(
        peers=[peer],
        context=True,
        read_only_tools=["search", "look_up"],
        tool_thresholds={"refund": 0.3},
        on_uncertain=Clarify(),
    )
    agent = create_agent(model, [search, look_up, refund, open_ticket], middleware=[guard])
    state = agent.invoke({"messages": "My kettle, order A17, arrived broken. Please refund it."})
    print(f"  {state['messages'][-1].text}")


for amount in (49, 490):
    print(f"The model would refund {amount} euros.")
    run(amount)
