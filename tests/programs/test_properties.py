"""Random programs through the scorer: bare, in a block of code, and as an argument."""

import itertools

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from uncertainty_guard.core.evidence import Answer, Evidence, ToolCall
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

names = st.sampled_from(["age", "total", "price", "stock"])
conditions = st.tuples(names, st.sampled_from([">", ">=", "<", "<=", "!="]), st.integers(0, 99))
programs = st.lists(conditions, min_size=1, max_size=3, unique_by=lambda one: one[0])


def sql(conditions, random):
    case, gap = random.choice([str.upper, str.lower]), random.choice([" ", "\n  ", " /* why */ "])
    alias = random.choice(["", "o", "t1"])
    tests = [
        f"{alias}{'.' * bool(alias)}{name} {operator} {value}"
        for name, operator, value in conditions
    ]
    random.shuffle(tests)
    words = ["select", "id", "from", f"orders {alias}", "where", " and ".join(tests)]
    return case(gap.join(words)) + random.choice(["", ";"])


def python(conditions, random):
    row, indent, gap = (
        random.choice(["row", "r"]),
        random.choice(["  ", "\t"]),
        random.choice(["", " "]),
    )
    test = " and ".join(
        f"{row}.{name}{gap}{operator}{gap}{value}" for name, operator, value in conditions
    )
    remark = random.choice(["", f"{indent}# The filter.\n", f'{indent}"""Keep it?"""\n'])
    return f"def keep({row}):\n{remark}{indent}return {random.choice(['%s', '(%s)']) % test}"


def shell(conditions, random):
    flags = [f"--{name} '{operator}{value}'" for name, operator, value in conditions]
    return random.choice([" ", "  ", " \\\n  "]).join(["git", "prune", *flags]) + random.choice(
        ["", " # now"]
    )


FORMS = {
    "bare": lambda write, text: Answer(text),
    "block": lambda write, text: Answer(f"Here it is:\n\n```{write.__name__}\n{text}\n```"),
    "argument": lambda write, text: Answer("", calls=(ToolCall("run", {"input": text}),)),
}
SCORER = Scorer(resolve_similarity("jaccard"))
every_way = pytest.mark.parametrize(
    ("write", "form"), list(itertools.product([sql, python, shell], FORMS))
)


def verdict(write, form, random, draft, sample, *peers):
    def answer(program):
        return FORMS[form](write, write(program, random))

    others = {f"p{number}": (answer(one),) for number, one in enumerate(peers)}
    return SCORER.score(Evidence("Write it.", answer(draft), (answer(sample),), others))


@every_way
@settings(max_examples=15, phases=[Phase.generate])
@given(programs, programs, st.randoms())
def test_reformatting_never_moves_the_score(write, form, ours, theirs, random):
    first, second = (verdict(write, form, random, ours, ours, ours, theirs) for _ in range(2))
    assert first.score == second.score
    assert verdict(write, form, random, ours, ours, ours).score == 0


@every_way
@settings(max_examples=15, phases=[Phase.generate])
@given(programs, st.sampled_from(["operator", "literal", "clause"]), st.randoms())
def test_a_change_that_all_others_are_against_is_withheld(write, form, right, change, random):
    (name, operator, value), *rest = right
    changed = {
        "operator": [(name, "<" if operator == ">" else ">", value), *rest],
        "literal": [(name, operator, value + 1), *rest],
        "clause": rest or [*right, ("id", ">", 0)],
    }[change]
    for sample in (right, changed):
        found = verdict(write, form, random, changed, sample, right)
        assert (found.status, found.action) == ("scored", "abstain")


@pytest.mark.parametrize(("sample_has_it", "action"), [(True, "accept"), (False, "abstain")])
def test_a_further_block_needs_some_witness_and_not_all(sample_has_it, action):
    main = "```python\ndef is_adult(age):\n    return age >= 18\n```"
    draft = Answer(f"{main}\nExample:\n```python\nprint(is_adult(20))\n```")
    samples = (draft if sample_has_it else Answer(main),)
    assert (
        SCORER.score(Evidence("Write it.", draft, samples, {"p": (Answer(main),)})).action == action
    )
