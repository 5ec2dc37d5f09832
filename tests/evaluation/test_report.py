import re
from dataclasses import replace

import pytest
from evaluation.builders import SETTINGS, record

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


def test_the_slider_moves_the_threshold(show):
    def row(n):
        return record(n, n / 10, n not in (2, 8, 9), verdict={"scores": {"au": n / 20, "eu": 0.1}})

    page = show([*map(row, range(1, 10)), record(10, None, True)])
    assert page.inner_text("h1").startswith("The guard accepts 50% of 10 drafts, and 20.0%")
    assert "50% of drafts, and 20.0% of those are wrong" in page.inner_text("#outcome")
    before = page.get_attribute(".spot", "cx"), page.get_attribute(".mark", "x1")
    page.press("#threshold", "End")
    assert page.inner_text("#value") == "0.9"
    assert "90% of drafts, and 33.3% of those are wrong" in page.inner_text("#outcome")
    assert float(page.get_attribute(".spot", "cx")) > float(before[0])
    assert float(page.get_attribute(".mark", "x1")) > float(before[1])
    assert page.locator("#dots circle.wrong").count() == 3
    assert page.locator("#errors dd").all_inner_texts() == [
        *("v2", "Question 2?", "Oslo"),
        *("Oslo", "Bergen", "Oslo", "Oslo"),
    ]


def test_logged_text_stays_text(show):
    texts = {"question": MARKUP, "draft": MARKUP, "peers": {MARKUP: (Answer(MARKUP),)}}
    verdict = {"id": MARKUP, "method": MARKUP, "action": MARKUP}
    settings = replace(SETTINGS, similarity=MARKUP)
    page = show([record(1, 0.1, False, **texts, settings=settings, verdict=verdict)])
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert page.locator("#errors dd").all_inner_texts().count(MARKUP) == 4
    assert MARKUP in page.inner_text("#peers-table")


@pytest.mark.parametrize("score", [0.0, 0.7, None])
def test_a_log_with_no_labels_and_one_score_or_none(show, score):
    page = show([record(1, score), record(2, score)])
    assert "what it buys is unknown" in page.inner_text("h1")
    assert page.locator("#scores rect").count() == (0 if score is None else 24)


def test_huge_texts_leave_the_report_small(log, tmp_path):
    huge = "&" * 20_000
    peers = {f"{n}{huge[:500]}": (Answer(huge),) for n in range(20)}
    rows = [record(n, 0.1, False, question=f"{n}{huge}", peers=peers) for n in range(15)]
    evaluate(log(rows)).save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page) < 6_000_000
    assert re.search(r"[\d,]+ more characters", page)


def test_doubtful_claims_are_marked_beside_their_evidence(show):
    def row(number, correct, score):
        claim = {"start": 6, "end": 6 + len(MARKUP), "score": score, "status": "contradicted"}
        quotes = {
            "text": MARKUP,
            "evidence": f"Source {MARKUP}",
            "source": MARKUP,
            "reason": "Not so.",
        }
        spans = None if correct else ((6, 9),)
        claims = {"claims": [claim | quotes]}
        return record(
            number, score, correct, draft=f"Fine. {MARKUP}", verdict=claims, wrong_spans=spans
        )

    page = show([row(1, True, 0.9), row(2, False, 0.1)])
    assert page.locator("#withheld mark.doubtful").all_text_contents() == [MARKUP] * 2
    assert page.locator("#errors mark.missed").all_text_contents() == [MARKUP] * 2
    assert page.text_content("#withheld blockquote") == f"{MARKUP}: Source {MARKUP}"
    assert page.title() == "uncertainty-guard report"
