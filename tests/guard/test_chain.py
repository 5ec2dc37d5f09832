import json
from datetime import datetime
from operator import itemgetter

import pytest
from helpers import ABSTENTION, QUESTION, codes, read_log, word_guard
from langchain.agents import create_agent
from langchain_core.output_parsers import (
    CommaSeparatedListOutputParser,
    JsonOutputParser,
    StrOutputParser,
)
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnableParallel, RunnablePassthrough
from pydantic import BaseModel

from uncertainty_guard import (
    AbstentionError,
    Escalate,
    Flag,
    Retrieve,
    SettingsError,
    UncertaintyLog,
    Verdict,
)
from uncertainty_guard.testing import ScriptedChatModel

PROMPT = ChatPromptTemplate.from_template("{context}\n\n{question}")


class City(BaseModel):
    name: str


def rag(model, retrievals):
    def retrieve(given):
        retrievals.append(given["question"])
        return f"Page {len(retrievals)} of the atlas."

    answer = PROMPT | model | StrOutputParser()
    return RunnablePassthrough.assign(context=retrieve).assign(answer=answer)


@pytest.mark.parametrize(("draft", "answer"), [("Lima", "Lima"), ("Cusco", ABSTENTION)])
def test_retrieval_runs_once_and_everyone_sees_its_context(server, ask, tmp_path, draft, answer):
    model, retrievals = server.model(draft), []
    guard = word_guard(model, peers=[server.peer("Lima")])
    config = {"callbacks": [UncertaintyLog(tmp_path / "log")]}
    output = ask(
        guard.wrap(rag(model, retrievals), answer="answer"), {"question": QUESTION}, config
    )
    assert (output["answer"], output["context"]) == (answer, "Page 1 of the atlas.")
    assert retrievals == [QUESTION]
    prompts = [body["messages"][0]["content"] for body in server.requests]
    assert prompts == [f"Page 1 of the atlas.\n\n{QUESTION}"] * 5
    (record,) = read_log(tmp_path / "log")
    assert (record["evidence"]["question"], record["verdict"]["id"]) == (
        QUESTION,
        Verdict.of(output).id,
    )


def test_a_string_still_gives_its_verdict(ask):
    model = ScriptedChatModel("Lima")
    chain = word_guard(model).wrap(rag(model, []) | itemgetter("answer"))
    output = ask(chain, {"question": QUESTION})
    assert (json.dumps(output), Verdict.of(output).action) == ('"Lima"', "accept")


def test_the_chains_input_is_the_query_of_a_second_retrieval():
    model, queries = ScriptedChatModel("Cusco", samples=["Lima"]), []
    guard = word_guard(model, on_uncertain=Retrieve(queries.append))
    guard.wrap(rag(model, []), answer="answer").invoke({"question": QUESTION, "user": "ana"})
    assert queries == [QUESTION]


def test_a_grader_after_the_answer_is_not_what_gets_checked():
    model, grader = ScriptedChatModel("Cusco", samples=["Lima"]), ScriptedChatModel("yes")
    chain = rag(model, []).assign(grade=itemgetter("answer") | grader)
    output = word_guard(model).wrap(chain, answer="answer").invoke({"question": QUESTION})
    assert output["answer"] == ABSTENTION
    assert all(QUESTION in one.messages[0].text for one in model.calls)


def test_what_the_chain_delivers_is_what_is_judged():
    model = ScriptedChatModel("Lima")
    chain = model | StrOutputParser() | (lambda text: f"It is not {text}.")
    assert word_guard(model).wrap(chain).invoke(QUESTION) == ABSTENTION


def test_an_answer_that_no_model_gave_is_unscored():
    output = (
        word_guard(ScriptedChatModel("Lima")).wrap(RunnableLambda(lambda q: "Lima")).invoke("?")
    )
    assert (output, Verdict.of(output).status, codes(output)) == (
        ABSTENTION,
        "unscored",
        ["no_prompt"],
    )


@pytest.mark.parametrize("answer", [None, "anwser"])
def test_a_dict_needs_its_answer_named(answer):
    model = ScriptedChatModel("Lima")
    with pytest.raises(SettingsError, match="question, context, answer"):
        word_guard(model).wrap(rag(model, []), answer=answer).invoke({"question": "Lima?"})


@pytest.mark.parametrize("by_schema", [False, True])
def test_a_chain_may_give_an_object(server, by_schema):
    lima, cusco = '{"name": "Lima"}', '{"name": "Cusco"}'

    def run(draft, *routes):
        model = server.model(draft)
        chain = model.with_structured_output(City) if by_schema else model | JsonOutputParser()
        guard = word_guard(model, peers=[server.peer(lima)], on_uncertain=routes)
        return guard.wrap(chain).invoke(QUESTION)

    expected = City(name="Lima") if by_schema else {"name": "Lima"}
    assert run(lima) == run(cusco, Escalate(server.peer(lima, name="strong"))) == expected
    with pytest.raises(AbstentionError):
        run(cusco)


def test_only_the_draft_can_stand_where_a_parser_cannot_be_repeated():
    model = ScriptedChatModel("Cusco, Quito", samples=["Lima, Oslo"])
    chain, stronger = (
        model | CommaSeparatedListOutputParser(),
        Escalate(ScriptedChatModel("Lima, Oslo")),
    )
    with pytest.raises(AbstentionError):
        word_guard(model, on_uncertain=stronger).wrap(chain).invoke("Two cities?")
    flagged = word_guard(model, on_uncertain=[stronger, Flag()]).wrap(chain)
    assert flagged.invoke("Two cities?") == ["Cusco", "Quito"]


async def test_a_wrapped_chain_streams_no_withheld_draft(server):
    model = server.model("DRAFT", "Lima")
    chain = word_guard(model).wrap(model | StrOutputParser())
    assert [chunk async for chunk in chain.astream(QUESTION)] == [ABSTENTION]
    assert "DRAFT" not in str([event async for event in chain.astream_events(QUESTION)])


async def test_a_wrapped_graph_streams_no_withheld_draft(server):
    model = server.model("DRAFT", "Lima")
    chain = word_guard(model).wrap(create_agent(model), answer="messages.-1")
    events = [event async for event in chain.astream_events({"messages": QUESTION})]
    assert events[-1]["data"]["output"]["messages"][-1].text == ABSTENTION
    assert "DRAFT" not in str(events)


def test_an_editor_that_changes_nothing_is_not_what_gets_checked():
    def answering(answer):
        return ScriptedChatModel(lambda said: said[0].text.partition("Fix: ")[2] or answer)

    model = answering("Cusco")
    chain = model | (lambda reply: f"Fix: {reply.text}") | model | StrOutputParser()
    guard = word_guard(model, peers=[answering("Lima")])
    assert guard.wrap(chain).invoke(QUESTION) == ABSTENTION


class Bill(BaseModel):
    payee: str
    due: datetime
    euros: float


def test_an_object_is_accepted_only_if_one_reply_holds_all_of_it():
    model = ScriptedChatModel('{"payee": "Acme of London", "due": "2027-03-04", "euros": 40.50}')
    guard, parsed = word_guard(model), model | JsonOutputParser()
    assert guard.wrap(parsed | Bill.model_validate).invoke("Read it.").euros == 40.5
    assert guard.wrap(parsed, answer="euros").invoke("Read it.")["euros"] == 40.5
    other = ScriptedChatModel("4000") | StrOutputParser()
    for chain in (
        parsed | (lambda bill: Bill(**{**bill, "euros": 4000})),
        parsed | (lambda bill: Bill(**{**bill, "euros": -40.5})),
        parsed | (lambda bill: Bill(**{**bill, "payee": "London of Acme"})),
        RunnableParallel(bill=RunnableParallel(first=parsed, second=other)),
    ):
        answer = "bill" if isinstance(chain, RunnableParallel) else None
        with pytest.raises(AbstentionError, match="holds all of this object"):
            guard.wrap(chain, answer=answer).invoke("Read it.")
