"""A LangGraph chat in the terminal, where you review the answers that the guard doubts.

Quit at a review and start again: the same draft is still waiting, and nothing is asked again.
"""

import argparse

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from uncertainty_guard import HumanReview, LocalChatModel, UncertaintyGuard, Verdict


def build(guard, checkpointer):
    def answer(state: MessagesState):
        brief = ("system", "Answer in one short sentence.")
        return {"messages": guard.invoke([brief, *state["messages"]])}

    return (
        StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(checkpointer)
    )


def decide(card):
    # repr keeps a model's text from acting on the terminal.
    print(f"In doubt: {card['question']!r}\n  draft: {card['draft']['text']!r}")
    for other in card["answers"]:
        print(f"  {other['source']}: {other['text']!r}")
    if card["error"]:
        print(card["error"])
    typed = input("approve, reject or edit? ").strip().lower()
    return {"type": "edit", "text": input("Your answer: ")} if typed == "edit" else {"type": typed}


def chat(graph, thread):
    config = {"configurable": {"thread_id": thread}}
    while True:
        if waiting := graph.get_state(config).interrupts:
            state = graph.invoke(Command(resume=decide(waiting[0].value)), config)
        else:
            state = graph.invoke({"messages": input("> ")}, config)
        if "__interrupt__" not in state:
            reply = state["messages"][-1]
            print(f"[{Verdict.of(reply).action}] {str(reply.text)!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a litellm name (default: a small local model)")
    parser.add_argument(
        "--peer", action="append", default=[], help="a litellm name; may be repeated"
    )
    parser.add_argument("--database", default="reviews.sqlite")
    parser.add_argument("--thread", default="default", help="the conversation to continue")
    options = parser.parse_args()
    model = options.model or LocalChatModel(max_tokens=48)
    guard = UncertaintyGuard(model, peers=options.peer, on_uncertain=HumanReview(), timeout=600)
    with SqliteSaver.from_conn_string(options.database) as checkpointer:
        try:
            chat(build(guard, checkpointer), options.thread)
        except (EOFError, KeyboardInterrupt):
            print()


if __name__ == "__main__":
    main()
