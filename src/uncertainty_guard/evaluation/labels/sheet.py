"""Draws a random sample of drafts as a sheet, for a person, references or a judge to fill in."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.evidence import Answer, Evidence, ToolCall
from uncertainty_guard.core.files import FilePath, FilePaths, as_paths, new_file, require_free
from uncertainty_guard.core.record import Record
from uncertainty_guard.evaluation.labels.join import load_labelled
from uncertainty_guard.evaluation.labels.match import matches
from uncertainty_guard.evaluation.labels.read import read_references, reference_key
from uncertainty_guard.evaluation.logs.entries import answer_text, find_logs
from uncertainty_guard.evaluation.logs.frames import DELIVERS_DRAFT
from uncertainty_guard.evaluation.spreadsheets import write_csv

USUAL_SIZE = 200

_LONGEST_CELL = 30_000
"""Excel spills a cell of over 32,767 characters into the rows below."""


def label(
    logs: FilePaths,
    output: FilePath,
    labels: FilePaths | None = None,
    *,
    size: int | None = None,
    seed: int = 0,
    match: bool = False,
    judge: Any = None,
    references: FilePath | None = None,
    all_answers: bool = False,
    claims: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write a CSV sheet of randomly drawn drafts to be labelled, and return it as a DataFrame.

    The `correct` column is left empty for a person to fill in with yes or no, unless `match` or
    `judge` fills it. Pass the finished sheet as `labels` to `evaluate` or `calibrate`. Warnings are
    in `frame.attrs["warnings"]`.

    `logs`: one or more log files, folders or globs.
    `output`: the .csv file to write. An existing one is replaced only with `overwrite`.
    `labels`: files of labels that you already have. Their prompts are not drawn again.
    `size`: how many prompts to draw. The default is 200, or all of them with `match`.
    `seed`: the seed of the random draw.
    `match`: label each answer by whether it holds a reference answer.
    `judge`: label with this model, given as a litellm name, litellm_params or a chat model.
    `references`: a CSV or JSON lines file with `reference`, and `id` or `question`. Where it has
        none for a prompt, the log's own `gold` is used.
    `all_answers`: add rows for routed replies, and for each peer's first answer.
    `claims`: add a row for each claim of a draft, so that a person can mark the wrong ones.
    """
    if match and judge is not None:
        raise SettingsError("Choose matching or a judge, not both.")
    if claims and (match or judge is not None):
        raise SettingsError("Claims are marked by a person. Leave matching and the judge out.")
    if (size is not None and size < 1) or not 0 <= seed < 2**32:
        raise SettingsError("The size is at least 1, and the seed from 0 to 4,294,967,295.")
    if Path(output).suffix.lower() != ".csv":
        raise InputError(f"{output} must end in .csv.")
    require_free(output, overwrite, [*find_logs(logs), *as_paths(labels), *as_paths(references)])
    data = load_labelled(logs, labels, texts=True)
    warnings = list(data.warnings)
    known = read_references(Path(references), warnings) if references else {}
    rows = _candidates(data.drafts, bool(as_paths(labels)), warnings)
    rows = rows.assign(references=[_references(row, known) for row in rows.itertuples()])
    if match or references:
        _check_references(rows["references"].map(bool), warnings)
    if match:
        rows = rows[rows["references"].map(bool)]
    size = size or (len(rows) if match else USUAL_SIZE)
    rows = rows.sample(min(size, len(rows)), random_state=seed)
    records = dict(data.log.records(rows.index))
    sheet = pd.DataFrame(
        line
        for row, given in rows["references"].items()
        for line in _lines(records[row], given, all_answers, claims)
    )
    # Opened first, so that a folder which cannot be written costs no call to a judge.
    with new_file(output, overwrite) as draft:
        draft.touch()
        sheet = _filled(sheet, match, judge, warnings)
        write_csv(draft, list(sheet), (map(_cell, line) for line in sheet.itertuples(index=False)))
    sheet.attrs["warnings"] = warnings
    return sheet


def _candidates(drafts: pd.DataFrame, has_labels: bool, warnings: list[str]) -> pd.DataFrame:
    if drafts.empty:
        raise InputError("Every record in the log was skipped, so there is no draft to label.")
    rows = drafts[drafts["texts"] != "dropped"]
    if rows.empty:
        raise InputError("The log's texts were dropped, so there is no draft to read.")
    if dropped := len(drafts) - len(rows):
        warnings.append(f"Records left out because their texts were dropped: {dropped:,}.")
    if has_labels:
        rows = rows[~rows["prompt_hash"].isin(drafts["prompt_hash"][drafts["correct"].notna()])]
    if rows.empty:
        raise InputError("Every prompt in the log has a label already.")
    return rows.drop_duplicates("prompt_hash")


def _references(row: Any, known: dict[str, list[str]]) -> list[str]:
    by_id, by_question = reference_key("id", row.id), reference_key("question", row.question)
    return known.get(by_id) or known.get(by_question) or list(filter(str.strip, row.gold or ()))


def _check_references(found: pd.Series, warnings: list[str]) -> None:
    if not found.any():
        raise InputError(
            "No draft has a reference answer. Give --references FILE, with the columns reference "
            "and either id or question, as those stand in the log."
        )
    if not found.all():
        warnings.append(f"Prompts with no reference answer: {(~found).sum():,}.")


def _lines(
    record: Record, references: list[str], all_answers: bool, claims: bool
) -> Iterator[dict[str, Any]]:
    """The sheet's rows for one record. They omit the score and action, which could sway a label."""
    evidence = record.evidence
    answers = {"draft": evidence.draft}
    for claim in record.verdict.claims if claims else ():
        if claim["status"] != "no_claim":
            place = f"field: {claim.field}" if claim.field else f"claim: {claim.start}-{claim.end}"
            answers[place] = Answer(claim.text or "")
    if all_answers:
        if record.reply and record.verdict.action not in ("abstain", *DELIVERS_DRAFT):
            answers["reply"] = record.reply
        answers |= {f"peer: {name}": some[0] for name, some in evidence.peers.items() if some}
    prompt = "\n".join(_shown(evidence))
    for whose, answer in answers.items():
        is_claim = whose.startswith(("claim:", "field:"))
        yield {
            "id": record.verdict.id,
            "answer_of": whose,
            "question": "" if is_claim else evidence.question,
            "answer": answer_text(answer),
            "correct": "",
            "labelled_by": "",
            "reference": references,
            "prompt": "" if is_claim or prompt == f"user: {evidence.question}" else prompt,
        }


def _shown(evidence: Evidence) -> Iterator[str]:
    """All that the draft had to go by, since a label that is given on less would be wrong."""
    stated = "\n".join(message["content"] for message in evidence.prompt)
    declared = evidence.context if isinstance(evidence.context, tuple) else ()
    yield from (f"context: {passage}" for passage in declared if passage not in stated)
    for message in evidence.prompt:
        calls = tuple(ToolCall(one["name"], one["args"]) for one in message.get("calls", ()))
        role = f"{message['role']} (failed)" if message.get("failed") else message["role"]
        yield f"{role}: {answer_text(Answer(message['content'], calls=calls))}"
        for one in message.get("attachments", ()):
            yield f"attachment {one.get('label', '')}: {one.get('text') or one.get('unread', '')}"


def _filled(sheet: pd.DataFrame, match: bool, judge: Any, warnings: list[str]) -> pd.DataFrame:
    grades: list[bool | None] = [None] * len(sheet)
    source = "match"
    if match:
        grades = list(map(matches, sheet["answer"], sheet["reference"]))
    elif judge is not None:
        from uncertainty_guard.evaluation.labels.judge import AnswerToGrade, Grader

        grader = Grader(judge)
        cases = [
            AnswerToGrade(r.prompt or r.question, r.answer, r.reference) for r in sheet.itertuples()
        ]
        grades, source = grader.grade(cases, warnings), f"judge: {grader.name}"
    return sheet.assign(
        correct=[{True: "yes", False: "no", None: ""}[grade] for grade in grades],
        labelled_by=["" if grade is None else source for grade in grades],
        reference=sheet["reference"].map("\n".join),
    )


def _cell(text: str) -> str:
    """The text, cut in the middle if too long, since a question or a conclusion is at the end."""
    half = _LONGEST_CELL // 2
    return text if len(text) <= _LONGEST_CELL else f"{text[:half]} [cut] {text[-half:]}"
