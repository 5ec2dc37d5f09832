"""Runs each page's code from top to bottom, with the providers on a loopback server."""

import inspect
import json
import re
import shlex
import shutil
import textwrap
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest
import yaml
from langchain_openai import ChatOpenAI
from loopback import KEY, Reply, call
from rulings import ruling

import uncertainty_guard
from uncertainty_guard import UncertaintyGuard, UncertaintyLog, Verdict
from uncertainty_guard.cli import main
from uncertainty_guard.guard.settings import GuardSettings

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.M | re.S)
HAS_CODE = re.compile(r"^```(python|diff|json|yaml)|^uncertainty-guard ", re.M)
LOAD_THE_READER = ("deployment", "no-sources")
PAGES = [
    pytest.param(
        page, id=page.name, marks=[pytest.mark.slow] if page.stem in LOAD_THE_READER else []
    )
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if HAS_CODE.search(page.read_text("utf-8"))
]
# The tests of the demo and of Ray start these.
RUN_ELSEWHERE = re.compile(r" demo\b|\bscored\b")
ROUTES = ("Abstain", "Clarify", "Escalate", "Flag", "HumanReview", "Retrieve", "Revise", "Trim")

RETURNS = (
    "Yes, you can return unworn boots within 30 days [1]. We also send you a voucher. "
    "Your refund takes 5 to 7 days [2]. Anything else?"
)
REFUNDED = (
    "Sorry about that! I've refunded 49 euros for order A17. I've also ordered you a new kettle."
)
SHIPPING = "Return shipping is free."
INVOICE = '{"number": "A-17", "total": 80, "purchase_order": "PO-5521"}'
RULE = ruling(
    voucher="unsupported 90",
    Anything="none 0",
    Sorry="none 0",
    refunded="done 2 S3",
    ordered="unsupported 95",
    Austen="contradicted 97 S1",
    free="contradicted 97 S1",
    **{"total: 80": "contradicted 95 S1", "PO-5521": "unsupported 95"},
)


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


def provider(body, refund=49):
    """The guarded model errs as the pages suppose, and the other models do not."""
    said, is_guarded = text_of(body["messages"][-1]), body["model"] == "gpt-4o-mini"
    if '{"rule_on":' in said:
        return Reply(RULE({"messages": [{"content": said}]}))
    if "response_format" in body:
        return Reply(INVOICE)
    if body.get("tools"):
        steps = (
            call("search", query="order A17, damaged"),
            call("refund", order_id="A17", euros=refund if is_guarded else 49),
            Reply(REFUNDED),
        )
        return steps[sum(one["role"] == "assistant" for one in body["messages"])]
    if "Tay Bridge" in said:
        return Reply(f"The Tay Bridge collapsed in {1887 if is_guarded else 1879}.")
    if "shipping" in said:
        return Reply(SHIPPING)
    if "How long" in said:
        return Reply("Refunds take 5 days.")
    return Reply(RETURNS if "boots" in said else "George Eliot", logprobs=-0.01)


@pytest.fixture(autouse=True)
def providers(monkeypatch, tmp_path, server):
    monkeypatch.chdir(tmp_path)
    for name, path in (("OPENAI", "/v1"), ("ANTHROPIC", ""), ("DEEPSEEK", "/v1")):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
        monkeypatch.setenv(f"{name}_API_BASE", server.url + path)
    server.scripts = defaultdict(lambda: provider)
    shutil.copy(ROOT / "integrations/proxy/config.yaml", tmp_path)


@cache
def labelled_log():
    """The traffic that the pages on labels take as given, from the set-up of the first day."""
    model, peers = ChatOpenAI(model="gpt-4o-mini"), ["anthropic/claude-haiku-4-5"]
    guard = UncertaintyGuard(model, peers=peers, context=True)
    config = {"callbacks": [UncertaintyLog("checks.jsonl")], "tags": ["product:billing"]}
    prompts = (
        [("system", "Refunds take 5 days."), ("user", f"How long, {n}?")] for n in range(150)
    )
    ids = [Verdict.of(guard.invoke(prompt, config)).id for prompt in prompts]
    labels = "id,correct\n" + "".join(f"{one},yes\n" for one in ids)
    return {"checks.jsonl": Path("checks.jsonl").read_text("utf-8"), "filled.csv": labels}


def programs(language, text):
    """A diff is two programs: before the change, and after."""
    if language != "diff":
        return [text] if language == "python" else []
    lines = text.splitlines()
    assert [line[0] for line in lines if line[0] != " "] == ["-", "+"], "one line changes"
    return ["\n".join(line[1:] for line in lines if line[0] in kept) for kept in (" -", " +")]


def run_commands(text):
    for line in text.splitlines():
        if line.startswith("uncertainty-guard") and not RUN_ELSEWHERE.search(line):
            assert main(shlex.split(line, comments=True)[1:]) == 0, line
        if "then fill in" in line:
            shutil.copy("filled.csv", "labels.csv")


def run_page(page, capsys):
    """A block of text that follows a program is what that program prints."""
    names, printed = {"__name__": __name__}, None
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        for program in programs(language, text):
            exec(compile(program, page.name, "exec"), names)
            printed = capsys.readouterr().out
        if language == "text" and printed is not None:
            assert printed == text
        if language == "sh":
            run_commands(text)
        if language == "json":
            Path("row.jsonl").write_text(json.dumps(json.loads(text)))
            assert main(["score", "row.jsonl", "-o", "row-log.jsonl"]) == 0
        if language == "yaml":
            shipped = yaml.safe_load(Path("config.yaml").read_text())
            assert yaml.safe_load(text).items() <= shipped.items()


@pytest.mark.parametrize("page", PAGES)
def test_the_code_runs(page, capsys):
    if page.stem in ("certificates", "evaluation", "rollout"):
        for name, text in labelled_log().items():
            Path(name).write_text(text, "utf-8")
    run_page(page, capsys)


@pytest.mark.parametrize(
    ("page", "draft"),
    [
        ("README", SHIPPING),
        ("docs/rag", RETURNS),
        ("docs/agents", REFUNDED),
        ("docs/extraction", INVOICE),
    ],
)
def test_a_page_supposes_the_draft_that_was_tested(page, draft):
    assert draft in " ".join((ROOT / f"{page}.md").read_text("utf-8").split())


def test_the_agents_page_holds_back_a_disputed_refund(server):
    server.scripts = defaultdict(lambda: lambda body: provider(body, refund=490))
    page, names = (ROOT / "docs/agents.md").read_text("utf-8"), {}
    exec(BLOCK.search(page)[2], names)
    messages = names["state"]["messages"]
    assert [one.name for one in messages if one.type == "tool"] == ["search"]
    assert f'would ask: "{messages[-1].text}"' in " ".join(page.split())


@pytest.mark.parametrize("name", ["UncertaintyGuard", "UncertaintyMiddleware", *ROUTES])
def test_a_docstring_has_its_arguments_and_an_example_that_runs(name):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    def search(query: str) -> str:
        """Search."""

    def refund(euros: float) -> str:
        """Pay."""

    described = getattr(uncertainty_guard, name)
    text, own = inspect.getdoc(described), inspect.signature(described.__init__).parameters
    named = set(own) - {"self", "args", "kwargs", "fields", *GuardSettings.model_fields}
    assert [one for one in named if f"\n    {one}: " not in text] == []
    names = {one: getattr(uncertainty_guard, one) for one in (*ROUTES, name, "Verdict")}
    names |= {one.__name__: one for one in (UncertaintyGuard, create_agent, InMemorySaver)}
    names |= {"search": search, "refund": refund, "retriever": search}
    example = BLOCK.search(textwrap.dedent(text.partition("Example:")[2]))[2]
    exec(example, names | {"model": ChatOpenAI(model="gpt-4o-mini")})


def test_the_api_page_has_every_public_name_and_setting():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    stub = Path(uncertainty_guard.__file__).with_suffix(".pyi").read_text()
    names = re.findall(r" as (\w+)", stub)
    assert len(names) >= len(uncertainty_guard.__all__)
    assert [name for name in names if not re.search(rf"(`(with )?|## ){name}\b", page)] == []
    assert [name for name in GuardSettings.model_fields if f"\n| `{name}` |" not in page] == []
