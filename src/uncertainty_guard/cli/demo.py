"""`demo`: a RAG reply checked against its passages, then real questions to small local models."""

from __future__ import annotations

import argparse
from collections import Counter
from typing import Any

from uncertainty_guard.cli.output import progress, say, say_json

_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_PEERS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-base")
_MOST_TOKENS = 48
_LEAST_RELEVANCE = 0.5

# An invented company, so that no model can know these without reading them.
_DOCUMENTS = {
    "handbook/offices.md": "The head office of Quillmark Labs is in Tallinn.",
    "handbook/history.md": "Quillmark Labs was founded in 2011.",
    "handbook/leave.md": "Staff at Quillmark Labs get 28 days of paid leave a year.",
}
_PASSAGES = (
    "Unworn items can be returned within 30 days of delivery.",
    "Refunds take 5 to 7 business days. The customer pays for return shipping.",
)
_ABOUT_RETURNS = ("Can I return my boots?",)
_WRITTEN_REPLY = (
    "Happy to help! You can return unworn items within 30 days of delivery. "
    "Return shipping is free. Your refund will take 5 to 7 business days."
)
_WITH_PEERS = (
    "The ferry to Helsinki leaves from pier 6 at noon. Which pier does it leave from?",
    "In what year was Quillmark Labs founded?",
    "Who was the first person to climb Mount Kazbek?",
)
_ALONE = (
    "What is the capital of France?",
    "In which city is the head office of Quillmark Labs?",
    "In what year was Quillmark Labs founded?",
    "What is 4817 times 293?",
)


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser("demo", help="local models, no key")
    parser.add_argument("--device", help="cuda, mps or cpu (default: the first that is there)")
    return parser


def run(options: argparse.Namespace) -> int:
    from uncertainty_guard.cli.show_check import Keeper, as_json, show

    keeper, records = Keeper(), []
    with progress() as bar:
        task = bar.add_task("Loading models", total=len(_ABOUT_RETURNS + _WITH_PEERS + _ALONE))
        for title, guard, questions in _parts(options.device):
            bar.update(task, description="Checking")
            if not options.json:
                say(f"\n== {title}\nThe first run downloads this part's models, and loads them.")
            for question in questions:
                prompt = [("system", "Answer in one short sentence."), ("user", question)]
                guard.invoke(prompt, {"callbacks": [keeper]})
                records.append(keeper.record)
                bar.advance(task)
                if not options.json:
                    say(f"\n{question}")
                    show(keeper.record)
    if options.json:
        say_json({"checks": list(map(as_json, records))})
    else:
        actions = Counter(record.verdict.action for record in records)
        say(
            f"\n{actions['accept']} accepted, {actions['retrieve']} answered from documents, "
            f"{actions['abstain']} withheld. The samples are random, so runs differ."
        )
    return 0


def _parts(device: str | None) -> list[tuple[str, Any, tuple[str, ...]]]:
    from uncertainty_guard import LocalChatModel, Retrieve, UncertaintyGuard
    from uncertainty_guard.testing import ScriptedChatModel

    written = ScriptedChatModel(_WRITTEN_REPLY)
    model = LocalChatModel(_MODEL, max_tokens=_MOST_TOKENS, device=device)
    peers = [LocalChatModel(name, max_tokens=_MOST_TOKENS, device=device) for name in _PEERS]
    # Local models take turns on the same cores, and very small ones ramble at temperature 1.
    shared: dict[str, Any] = {"timeout": 600, "sample_temperature": 0.5, "device": device}
    # They are too small to judge, so the local reader checks what is written from documents.
    shared["judge"] = None
    shared["on_uncertain"] = Retrieve(_retriever(device))
    return [
        (
            "RAG: a reply written for this demo, checked against its passages with no extra call",
            UncertaintyGuard(written, context=lambda _: _PASSAGES, samples=0, device=device),
            _ABOUT_RETURNS,
        ),
        (
            "Cross-model total uncertainty (TU): the model's samples and two peers",
            UncertaintyGuard(model, peers=peers, also_score=["au", "eu", "tu"], **shared),
            _WITH_PEERS,
        ),
        (
            "CoCoA: logprobs and samples alone, so an error that the model repeats gets through",
            UncertaintyGuard(model, samples=4, **shared),
            _ALONE,
        ),
    ]


def _retriever(device: str | None) -> Any:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import InMemoryVectorStore

    from uncertainty_guard.similarity.encoders.models import Embedder
    from uncertainty_guard.similarity.encoders.pinned import MINILM

    class MiniLM(Embeddings):
        def embed_documents(self, texts: list[str]) -> list[list[float]]:
            return [vector.tolist() for vector in Embedder.shared(MINILM, device).embed(texts)]

        def embed_query(self, text: str) -> list[float]:
            return self.embed_documents([text])[0]

    documents = [Document(text, metadata={"source": name}) for name, text in _DOCUMENTS.items()]
    store = InMemoryVectorStore.from_documents(documents, MiniLM())

    def search(question: str) -> list[Document]:
        found = store.similarity_search_with_score(question, k=2)
        return [document for document, relevance in found if relevance >= _LEAST_RELEVANCE]

    return search
