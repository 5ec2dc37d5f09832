"""Whatever a text holds, it is read whole, in linear work, and without an error."""

import pytest
from helpers import KNOWN_MISS, calls_made
from hypothesis import given, settings
from hypothesis import strategies as st

from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.reading.split import split_reply
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

SIMILARITY = resolve_similarity("jaccard")

FRAGMENTS = (
    *("total", "Example:", "2026-13-45", "31 February", "25:61", "[2, 3]", "1.2.3,4", "9" * 400),
    *"not no yes and or is by it than of the so = / - − , . : ; ( ) [ ] { } \" ' $ % ^ ?".split(),  # noqa: SIM905
    *"0 1 12 3.5 1e99 1,000 ½ ² ٣ May one half A B km MW pm x 东 一 十 万 点 年 の ไม่".split(),  # noqa: SIM905
    *("*", "|", "।", "Paris"),
    *("\n", "\n- ", "\n# ", "\t", "\r", "\0", "Answer:", "\\boxed{", '{"answer":', '{"a": ', "```"),
    *(
        "</think>",
        "<think>",
        "\ud800",
        "[1]",
        "Sources:",
        "Hello!",
        "I don't know.",
        "下午",
        "&#0;",
    ),
)
TEXTS = st.builds(
    str.join,
    st.sampled_from(["", " "]),
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=16),
)
QUESTIONS = TEXTS | st.sampled_from(["How many?", "Is it so?", "A) x B) km", "List all of them."])


@settings(max_examples=400)
@given(QUESTIONS, TEXTS, TEXTS, TEXTS, st.booleans())
def test_no_text_in_any_script_makes_the_comparison_raise(
    question, draft, other, passage, declared
):
    evidence = Evidence(
        question,
        Answer(draft),
        (Answer(other),),
        {"peer": (Answer(passage),)},
        prompt=({"role": "system", "content": passage}, {"role": "user", "content": question}),
        context=declared or None,
    )
    verdict = Scorer(SIMILARITY).score(evidence)
    assert [
        r.message for r in verdict.reasons if r.code in ("similarity_failed", "not_finite")
    ] == []
    assert all(
        0 <= c["start"] < c["end"] <= len(draft) and 0 <= c["score"] <= 1 for c in verdict.claims
    )


WORDS = st.sampled_from(
    [
        "Alpha",
        "beta",
        "gamma.",
        "delta,",
        "\n",
        "\n- ",
        "\n## ",
        "|",
        "**",
        "```",
        ";",
        "{",
        '"eta":',
        "}",
        "but",
    ]
)


@given(st.lists(WORDS, max_size=30).map(" ".join))
def test_every_word_of_a_draft_lies_in_a_statement(text):
    spans = [range(one.start, one.end) for one in split_reply(text)]
    for word in ("Alpha", "beta", "gamma", "delta"):
        places = [at for at in range(len(text)) if text.startswith(word, at)]
        assert all(any(at in span for span in spans) for at in places)


def crates(count, step=1):
    return " ".join(f"Crate K{n} left Hull with {n + 2} pipes." for n in range(0, count, step))


@pytest.mark.parametrize("growing", ["context", "reply", "both"])
def test_work_grows_linearly(growing):
    def work(size):
        context = crates(size if growing != "reply" else 300)
        reply = crates(size // 10 if growing != "context" else 3)
        evidence = Evidence("What left?", Answer(reply), context=(context,))
        return calls_made(lambda: Scorer(SIMILARITY).score(evidence))

    work(30)
    assert work(1200) < 5 * work(300)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pipes", "action"),
    [(8002, "accept"), (18002, "abstain"), pytest.param(7002, "abstain", marks=KNOWN_MISS)],
)
def test_a_fact_deep_in_a_context_of_100_000_tokens_is_found(scorer, pipes, action):
    draft = Answer(f"Crate K8000 carried {pipes} pipes when it left Hull.")
    verdict = scorer.score(Evidence("What did K8000 carry?", draft, context=(crates(9000),)))
    assert verdict.action == action
    assert "K8000" in verdict.claims[0]["evidence"]


@pytest.mark.parametrize(("declared", "status"), [(True, "unscored"), (None, "degraded")])
def test_a_context_past_the_limit_is_named_and_not_cut(declared, status):
    prompt = ({"role": "system", "content": "Lima. " * 800_000},)
    evidence = Evidence(
        "Where?", Answer("Lima"), (Answer("Lima"),), prompt=prompt, context=declared
    )
    verdict = Scorer(SIMILARITY).score(evidence)
    assert verdict.status == status
    assert "over 4,194,304 characters" in verdict.reasons[0].message
