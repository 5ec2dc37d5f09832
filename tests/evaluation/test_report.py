import re
from dataclasses import replace

import pytest
from evaluation.builders import SETTINGS, record, traffic

from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.evaluation import evaluate

MARKUP = "</script></dd><img src=x><script>document.title='ran'</script>{{ 7 * 7 }}"


@pytest.fixture
def show(browser, log, tmp_path):
    """Opens a report offline, and fails on any error or request from it."""
    path, trouble = tmp_path / "report.html", []
    page = browser.new_page(offline=True)
    page.on("pageerror", lambda event: trouble.append(event))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda sent: sent.url == path.as_uri() or trouble.append(sent.url))

    def open_report(records):
        evaluate(log(records)).save_html(path)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def titles(page, listing):
    return page.locator(f"#{listing} .reply:visible > summary bdi").all_inner_texts()


def trade(page):
    return page.locator(".card p").all_inner_texts()


def claim(start, text, score, **keys):
    placed = {"start": start, "end": start + len(text), "text": text, "score": score}
    return {**placed, "status": "contradicted", **keys}


def test_the_trade_the_lists_and_the_charts_follow_the_slider(show):
    def row(n):
        return record(n, n / 10, n not in (2, 8, 9), verdict={"scores": {"au": n / 20, "eu": 0.1}})

    page = show([*map(row, range(1, 10)), record(10, None, True)])
    assert page.locator("h2").all_inner_texts()[:4] == [
        *("Wrong replies stopped", "Right replies lost"),
        *("Wrong replies that got through", "Right replies that were lost"),
    ]
    assert trade(page) == ["2 of 3 (67%)", "3 of 7 (43%)"]
    assert titles(page, "errors") == ["Question 2?"]
    assert titles(page, "withheld") == ["Question 7?", "Question 6?", "Question 10?"]
    assert "5 of 10 replies, and 20.0% of those are wrong" in page.inner_text("#outcome")
    before = page.get_attribute(".spot", "cx"), page.get_attribute(".mark", "x1")
    page.press("#threshold", "End")
    assert page.inner_text("#value") == "0.9"
    assert trade(page) == ["0 of 3 (0%)", "1 of 7 (14%)"]
    assert titles(page, "errors") == ["Question 2?", "Question 8?", "Question 9?"]
    assert titles(page, "withheld") == ["Question 10?"]
    assert "9 of 10 replies, and 33.3% of those are wrong" in page.inner_text("#outcome")
    assert float(page.get_attribute(".spot", "cx")) > float(before[0])
    assert float(page.get_attribute(".mark", "x1")) > float(before[1])
    assert page.locator("#dots circle.wrong").count() == 3
    page.click("#reset")
    assert page.inner_text("#value") == "0.5 (in use)"
    assert trade(page) == ["2 of 3 (67%)", "3 of 7 (43%)"]
    slider, marker = (page.locator(name).bounding_box() for name in ("#threshold", "#in-use"))
    assert marker["x"] == pytest.approx(slider["x"] + slider["width"] / 2, abs=12)


def test_every_threshold_that_is_shown_accepts_what_the_page_says(show):
    rows = [*traffic(150), record(900, 0.30000001, True), record(901, 0.30000002, True)]
    positions = show(rows).evaluate("""() => data.cuts.map((_, cut) => {
        slider.value = cut;
        slider.dispatchEvent(new Event("input"));
        return ["value", "outcome"].map((id) => document.getElementById(id).textContent);
    })""")
    assert len(positions) >= len(rows)
    for value, outcome in positions:
        accepted = sum(row["verdict"]["score"] <= float(value.split()[0]) for row in rows)
        assert outcome.startswith(f"It accepts {accepted} of 152 ")


def test_a_log_with_several_thresholds_opens_on_what_was_decided(show):
    lenient = record(3, 0.7, False, verdict={"threshold": 0.8, "action": "accept"})
    page = show([record(1, 0.1, True), record(2, 0.6, False), lenient])
    assert page.inner_text("#value") == "several (in use)"
    assert (trade(page)[0], titles(page, "errors")) == ("1 of 2 (50%)", ["Question 3?"])
    page.press("#threshold", "ArrowRight")
    assert page.inner_text("#value") == "0.5"
    assert (trade(page)[0], titles(page, "errors")) == ("2 of 2 (100%)", [])


def test_a_list_says_how_many_it_shows(show):
    page = show([record(n, 0.6 + n / 1000, True) for n in range(110)])
    assert page.inner_text("#withheld .shown") == "Showing 5 of 110."
    for _ in range(5):
        page.click("#withheld .more")
    assert page.inner_text("#withheld .shown") == "Showing 100 of 110. The rest are in the log."
    assert titles(page, "withheld") == [f"Question {n}?" for n in range(109, 9, -1)]


@pytest.mark.parametrize("width", [320, 1280])
def test_a_long_reply_has_its_question_as_its_title_and_hides_nothing(show, width):
    passage, start = "Parcels leave the depot on weekdays. " * 40, "It is so.\n" * 60
    claims = [claim(len(start), f"See https://example.com/{'a' * 200}", 0.9)]
    asked = f"Context: {passage}\n\nQuestion: When do parcels leave?"
    draft = start + claims[0]["text"]
    page = show([record(1, 0.9, True, question=asked, draft=draft, verdict={"claims": claims})])
    page.set_viewport_size({"width": width, "height": 640})
    assert titles(page, "withheld") == ["When do parcels leave?"]
    page.click(".reply > summary")
    page.get_by_text("Sources and conversation").click()
    assert passage in page.inner_text(".reply")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    is_clipped = "(all) => all.some((one) => one.scrollHeight > one.clientHeight + 1)"
    assert not page.eval_on_selector_all("dd", is_clipped)


def test_each_withheld_reply_says_why(show):
    refusal = {"reasons": [{"code": "refusal", "message": "The draft is a refusal."}]}
    lead = claim(0, "Oslo", 0.9, role="answer", source="a", reason="Other models differ.")
    total = claim(0, "total: 7", 0.8, end=0, field="Bill.total", reason="Another number.")
    page = show(
        [
            record(1, None, True, verdict=refusal),
            record(2, 0.9, True, verdict={"claims": [lead, total]}),
        ]
    )
    said = page.text_content("#withheld")
    assert "The draft is a refusal." in said
    assert "Other models differ. This sentence stands for the whole reply" in said
    assert page.locator(".claim mark").all_text_contents() == ["Oslo", "total: 7"]


def test_a_claim_is_marked_while_it_is_above_the_threshold(show):
    claims = {"claims": [claim(0, "One.", 0.6), claim(5, "Two.", 0.9), claim(10, "Three.", 0.2)]}
    whole = record(1, 0.9, True, draft="One. Two. Three.", verdict=claims)
    page = show([whole, record(2, 0.1, False), record(3, 0.7, False)])
    page.click("#withheld .reply > summary")
    marked = page.locator("#withheld .claim:visible mark")
    assert marked.all_inner_texts() == ["Two.", "One."]
    page.press("#threshold", "ArrowRight")
    assert marked.all_inner_texts() == ["Two."]
    page.press("#threshold", "Home")
    assert marked.all_inner_texts() == ["Two.", "One.", "Three."]


@pytest.mark.parametrize("samples", [0, 2])
def test_au_and_eu_are_advised_only_for_a_log_with_samples(show, samples):
    page = show([record(1, 0.1, True, settings=replace(SETTINGS, samples=samples))])
    assert ("--also-score au" in page.inner_text("body")) == bool(samples)


def test_logged_text_stays_text(show):
    texts = {"question": MARKUP, "draft": MARKUP, "peers": {MARKUP: (Answer(MARKUP),)}}
    verdict = {"id": MARKUP, "method": MARKUP, "action": MARKUP}
    settings = replace(SETTINGS, similarity=MARKUP)
    page = show([record(1, 0.1, False, **texts, settings=settings, verdict=verdict)])
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert titles(page, "errors") == [MARKUP]
    assert page.locator("#errors dd").all_text_contents().count(MARKUP) == 3
    assert MARKUP in page.inner_text("#peers-table")


@pytest.mark.parametrize("score", [0.0, 0.7, None])
def test_a_log_with_no_labels_and_one_score_or_none(show, score):
    page = show([record(1, score), record(2, score)])
    assert "what this buys is unknown" in page.inner_text("header")
    assert trade(page) == ["0 of 2 (0%)" if score == 0 else "2 of 2 (100%)"]
    assert len(titles(page, "withheld")) == (0 if score == 0 else 2)
    assert page.locator("#scores rect").count() == (0 if score is None else 24)


def test_huge_texts_leave_the_report_small(log, tmp_path):
    huge = "&" * 20_000
    peers = {f"{n}{huge[:500]}": (Answer(huge),) for n in range(20)}
    rows = [record(n, 0.1, False, question=f"{n}{huge}", peers=peers) for n in range(40)]
    evaluate(log(rows)).save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page) < 6_000_000
    assert re.search(r"[\d,]+ more characters", page)


def test_doubtful_claims_are_marked_beside_their_evidence(show):
    def row(number, correct, score):
        quotes = {"evidence": f"Source {MARKUP} … Another", "source": MARKUP, "reason": "Not so."}
        spans = None if correct else ((6, 9),)
        claims = {"claims": [claim(6, MARKUP, score, **quotes)]}
        return record(
            number, score, correct, draft=f"Fine. {MARKUP}", verdict=claims, wrong_spans=spans
        )

    page = show([row(1, True, 0.9), row(2, False, 0.1)])
    assert page.locator("#withheld mark.worst").all_text_contents() == [MARKUP] * 2
    assert page.locator("#errors mark.missed").all_text_contents() == [MARKUP] * 2
    assert page.locator("#withheld blockquote").all_text_contents() == [
        f"Source {MARKUP}",
        "Another",
    ]
    assert page.title() == "uncertainty-guard report"
