"""A RAG chain that reads one page, and retrieves more only when its answer is in doubt.

It runs on small local models with no key: python examples/rag.py
"""

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from sentence_transformers import SentenceTransformer

from uncertainty_guard import LocalChatModel, Retrieve, UncertaintyGuard, Verdict

PAGES = {
    "founding.md": "Two chemists founded the company in the year 2011.",
    "offices.md": "The head office of Quillmark Labs was moved in the spring, to save on rent.",
    "contact.md": "Our head office is in the city of Tallinn.",
}
QUESTIONS = (
    "In what year was the company founded?",
    "In which city is the head office of Quillmark Labs?",
)


class MiniLM(Embeddings):
    def __init__(self):
        self.encoder = SentenceTransformer("all-MiniLM-L6-v2")

    def embed_documents(self, texts):
        return self.encoder.encode(texts).tolist()

    def embed_query(self, text):
        return self.embed_documents([text])[0]


def build(model, peers):
    pages = [Document(text, metadata={"source": name}) for name, text in PAGES.items()]
    store = InMemoryVectorStore.from_documents(pages, MiniLM())
    prompt = ChatPromptTemplate.from_template("{context}\n\nAnswer briefly: {question}")
    chain = RunnablePassthrough.assign(
        context=lambda given: store.similarity_search(given["question"], k=1)[0].page_content
    ).assign(answer=prompt | model | StrOutputParser())

    wider_search = store.as_retriever(search_kwargs={"k": 3})
    # Very small models ramble at the usual temperature of 1, cannot judge, and are slow on a CPU.
    for_local = {"sample_temperature": 0.3, "judge": None, "timeout": 600}
    guard = UncertaintyGuard(model, peers=peers, on_uncertain=Retrieve(wider_search), **for_local)
    return guard.wrap(chain, answer="answer")


def main():
    # Of two families, since relatives tend to invent the same answer.
    model = LocalChatModel("HuggingFaceTB/SmolLM2-360M-Instruct")
    chain = build(model, [LocalChatModel("google/flan-t5-base")])
    for question in QUESTIONS:
        output = chain.invoke({"question": question})
        verdict = Verdict.of(output)
        print(f"{question}\n  {output['answer']}\n  {verdict.action}: {verdict.summary()}")


if __name__ == "__main__":
    main()
