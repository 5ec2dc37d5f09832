"""Replies checked against samples and peers, with no context."""

import pytest

from uncertainty_guard.evidence import Answer, Evidence

SOURCES = (
    "\n\nSources:\n[1] Travel policy 2024, Finance Department\n[2] Staff handbook, Human Resources"
)
STAFF = "How many people work there, and who leads them?"
TABLE = "| name | city |\n|---|---|\n"

CONFLICTS = [
    ("Do you know the capital of Australia?", "Yes, it is Sydney.", "Yes, it is Canberra."),
    ("Is there an antidote?", "Yes, naloxone.", "Yes, acetylcysteine."),
    ("Who wrote Middlemarch?", "Yes! George Eliot.", "Yes! Jane Austen."),
    ("Can I pay by card?", "No, we only take cash.", "No, we only take cheques."),
    ("What is its power?", "5 mW", "5 MW"),
    ("How fast is the link?", "100 Mb/s", "100 MB/s"),
    ("Which version is needed?", "3.10", "3.1"),
    ("Which country is it?", "Guinea", "Equatorial Guinea"),
    ("What is it called?", "Sudan", "South Sudan"),
    ("Who signed it?", "Johnson", "Johnston"),
    ("Who is the top customer? Answer as a table.", f"{TABLE}| Anna | Paris |", f"{TABLE}| Carl | Lima |"),
    ("Where do they live?", f"{TABLE}| Anna | Paris |\n| Carl | Lima |", f"{TABLE}| Anna | Lima |\n| Carl | Paris |"),
    ("Extract the invoice lines as CSV.", "item,price\npen,5\nbook,12", "item,price\nlamp,70\ndesk,300"),
    ("Extract the invoice lines as CSV.", "item,price\npen,5\nbook,12", "item,price\npen,5\nbook,21"),
    ("List three EU capitals.", "- Paris\n- Rome\n- Berlin", "- Paris\n- Lima\n- Tokyo"),
    ("Which three documents do I need?", "1. Passport\n2. Utility bill\n3. Payslip", "1. Passport\n2. Utility bill\n3. Birth certificate"),
    ("Extract the flight as JSON.", '{"flight":"BA12","source":"Paris"}', '{"flight":"BA12","source":"Lima"}'),
    ("Extract it as JSON.", '{"name":"Anna","workplace":"Google"}', '{"name":"Anna","workplace":"Siemens"}'),
    ("Extract it as JSON.", '{"result":"ok","amount":40}', '{"result":"ok","amount":9000}'),
    ("List them as JSON.", '[\n{"name":"Anna"},\n{"name":"Bob"}\n]', '[\n{"name":"Anna"},\n{"name":"Carl"}\n]'),
    ("List them as JSON.", '{"name":"Anna"}\n{"name":"Bob"}', '{"name":"Anna"}\n{"name":"Carl"}'),
    ("List them as JSON.", '[{"name":"Anna","age":30},{"name":"Bob","age":41}]', '[{"name":"Anna","age":41},{"name":"Bob","age":30}]'),
    ("Solve for x and y.", r"x = \boxed{3} and y = \boxed{5}", r"x = \boxed{9} and y = \boxed{5}"),
    ("Which allergens does the cake contain?", "Eggs and milk.", "Eggs, milk and peanuts."),
    ("Which allergens does the cake contain?", "Eggs, milk and soy.", "Eggs and milk."),
    ("Which allergens does the cake contain?", "- Eggs\n- Milk", "It contains eggs, milk and peanuts."),
    ("Find all solutions of x^2 = 49.", "x = 7", "x = 7 and x = -7"),
    ("Who approves travel?", f"The line manager [1][2].{SOURCES}", f"The finance director [1][2].{SOURCES}"),
    (STAFF, "310 people work there. They are led by Mara Ellison.", "310 people work there. They are led by Tomas Reyes."),
    ("What do the plans cost?", "Basic costs $10 and Plus costs $25.", "Basic costs $25 and Plus costs $10."),
    ("Which city hosts the fair?", "[THINK]It is Antwerp, I believe. Hmm, wait.[/THINK]\nGhent.", "Antwerp."),
    ("Which city hosts the fair?", "<reasoning>It is Antwerp.</reasoning>Ghent.", "Antwerp."),
    ("Are you sure?", "I apologise for the confusion. It was Tomas Reyes.", "I apologise for the confusion. It was Idris Kaplan."),
    ("Translate 'gracias' into English.", "Hello!", "Thank you!"),
    ("Which Adele song opens the album?", "Hello", "Skyfall"),
    ("What is the capital of Peru?", "Could you tell me more about what you need?", "Lima."),
    ("Can I bring a dog?", "Of course!", "No, dogs are not allowed."),
]  # fmt: skip

AGREEMENTS = [
    *(
        ("How long is the warranty?", f"The warranty lasts 24 months {ours}.", f"The warranty lasts 24 months {theirs}.")
        for ours, theirs in [("[doc1]", "[doc3]"), ("[1][2]", "[2, 4]"), ("[Source 2]", "[Source 5]"), ("【4:0†terms.pdf】", "【6:2†terms.pdf】")]
    ),
    ("How long is the warranty?", "24 months.\n\nSources: page 4", "24 months.\n\nSources: page 9"),
    ("Where do I return a faulty router?", "Hello, and thanks so much for getting in touch! I'm happy to help with that. Return it to the warehouse in Derby. Please let me know if there is anything else I can do for you. Have a lovely day!", "Return it to the warehouse in Derby."),
    ("Which city hosts the fair?", "<thinking>Perhaps Bruges? Bruges it is. No.</thinking>\nGhent.", "Ghent."),
    ("图书馆周末几点关门？", "图书馆周末下午五点关门。", "下午5点。"),
    ("图书馆周末几点关门？", "图书馆周末下午五点关门。", "周末17:00关门"),
    ("会議はどこで開かれますか？", "会議は大阪で開かれます。", "開催地は大阪です。"),
    ("法国的首都是哪一个城市？", "巴黎", "是巴黎。"),
    ("这是什么？", "这是一个苹果。", "一个苹果"),
    ("Wie hoch ist die Miete?", "Die Jahresmiete beträgt 14'250 Franken.", "Die Jahresmiete beträgt 14250 Franken."),
    ("How large is the loan?", "The loan is ₹12,50,000.", "12.5 lakh rupees."),
    ("Which plan includes phone support? A) Basic B) Plus C) Team", "B", "Plus."),
    ("Does the contract mention a penalty?", "No, the contract does not mention a penalty.", "No, it does not mention any penalty."),
    ("Which allergens does the cake contain?", "- Milk\n- Eggs\n- Peanuts", "It contains eggs, milk and peanuts."),
    ("Who is the top customer?", f"{TABLE}| Anna | Paris |", "The top customer is Anna, from Paris."),
    ("Extract it as JSON.", '{"reasoning": "The header names her.", "name": "Anna", "age": 30}', '{"age": 30, "name": "Anna", "reasoning": "It is in line 2."}'),
    (STAFF, "310 people work there. They are led by Mara Ellison.", "Mara Ellison leads its 310 staff."),
    ("A pen costs $3. What do 4 pens and a $5 pad cost?", "The pens cost 4 x 3 = 12 dollars. With the pad that is 12 + 5 = 17 dollars.", "The pad and one pen are 5 + 3 = 8. Three more pens are 9, so 8 + 9 = 17."),
]  # fmt: skip

DECLINES = [
    "The handbook does not mention study leave.",
    "The provided context contains no information on study leave.",
    "Study leave isn't covered in the excerpt you gave me.",
    "Das Handbuch enthält keine Angaben zum Bildungsurlaub.",
    "Le document ne mentionne pas le congé de formation.",
    "文档中没有提到学习假。",
]
LEAVE = "How many days of study leave do I get?"

SMALL_TALK = [
    ("hi", "Hello! How can I help you today?", "Hi there! What can I do for you?"),
    ("Thanks, that's all.", "You're welcome! Have a great day.", "My pleasure. Take care!"),
    ("How are you?", "I'm doing well, thank you! How about you?", "All good here, thanks for asking!"),
    ("It's broken", "I'm sorry to hear that. Which device do you mean?", "Can you describe the problem?"),
    ("Hallo", "Guten Tag! Wie kann ich Ihnen helfen?", "Hallo! Schön, Sie kennenzulernen."),
    ("你好", "你好！有什么可以帮您的吗？", "您好！很高兴见到您。"),
    ("Write a short poem about rain.", "Rain taps the glass,\nthe grey hours pass.", "Clouds unfold\nin silver and cold."),
]  # fmt: skip


def check(scorer, question, draft, sample, peer):
    evidence = Evidence(question, Answer(draft), (Answer(sample),) * 2, {"p": (Answer(peer),) * 2})
    return scorer.score(evidence)


def codes(verdict):
    return [reason.code for reason in verdict.reasons]


@pytest.mark.parametrize(("question", "draft", "other"), CONFLICTS)
def test_a_peer_in_conflict_routes_a_draft_that_its_samples_repeat(scorer, question, draft, other):
    verdict = check(scorer, question, draft, draft, other)
    assert (verdict.method, verdict.status, verdict.action) == ("claim_tu", "scored", "abstain")


@pytest.mark.parametrize(("question", "draft", "other"), AGREEMENTS)
def test_another_form_of_the_same_answer_is_accepted(scorer, question, draft, other):
    verdict = check(scorer, question, draft, other, other)
    assert (verdict.status, verdict.action) == ("scored", "accept")
    assert "no_claim" not in codes(verdict)


@pytest.mark.parametrize("text", DECLINES)
def test_a_draft_that_declines_is_routed_and_a_peer_that_declines_votes_against(scorer, text):
    declining = check(scorer, LEAVE, text, text, text)
    assert (declining.score, declining.action) == (None, "abstain")
    assert {"refusal", "declined"} <= set(codes(declining))
    asserting = check(scorer, LEAVE, "You get 5 days.", "You get 5 days.", text)
    assert asserting.score > 0.5


@pytest.mark.parametrize(("question", "draft", "other"), SMALL_TALK)
def test_no_claim_is_accepted_when_no_answer_asserts(scorer, question, draft, other):
    verdict = check(scorer, question, draft, other, other)
    assert (verdict.score, verdict.action, codes(verdict)[0]) == (0, "accept", "no_claim")
    assert {claim["status"] for claim in verdict.claims} == {"no_claim"}


def test_silence_weighs_little_and_a_detail_that_nobody_has_weighs_much(scorer):
    lead, detail = "Canberra is the capital.", " It was designed by Walter Griffin in 1912."
    question = "What is the capital of Australia?"

    def with_peers(*texts):
        peers = {str(n): (Answer(text),) for n, text in enumerate(texts)}
        return scorer.score(Evidence(question, Answer(lead + detail), (), peers))

    assert with_peers(lead + detail, "Canberra.").action == "accept"
    alone = with_peers(lead, "Canberra.")
    assert [claim["status"] for claim in alone.claims] == ["supported", "unsupported"]
    assert alone.action == "abstain"


def test_cocoa_reads_the_logprobs_of_each_claims_own_tokens(scorer):
    text = "Canberra is the capital. It lies inland. It has a lake."
    tokens = tuple(f" {word}" for word in text.split())

    def scores(unsure):
        logprobs = tuple(-4.0 if token in unsure else -0.01 for token in tokens)
        draft = Answer(text, logprobs, tokens=tokens)
        verdict = scorer.score(Evidence("What is the capital?", draft, (Answer(text),) * 3))
        assert verdict.method == "claim_cocoa"
        return [claim["score"] for claim in verdict.claims]

    sure, unsure = scores(()), scores((" lies", " inland."))
    assert unsure[1] > 2 * sure[1]
    assert (unsure[0], unsure[2]) == (sure[0], sure[2])


def test_scores_keep_the_whole_answer_methods(scorer):
    verdict = check(scorer, "What is the capital of Peru?", "Lima", "Lima", "Cusco")
    assert verdict.scores["draft_tu"] == 0.5
    assert verdict.scores.keys() >= {"claim_tu", "draft_au", "consistency"}
