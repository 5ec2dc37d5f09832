"""Puts a draft's statements to the other answers. Each model has one vote."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from uncertainty_guard.claims.finding import Finding
from uncertainty_guard.claims.sources import spelled
from uncertainty_guard.core.evidence import MODEL, Answer
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.core.sources import Source
from uncertainty_guard.estimators import claims
from uncertainty_guard.estimators.inputs import Array
from uncertainty_guard.programs.reading import Reader as ProgramReader
from uncertainty_guard.programs.reading import inline_programs, program_distance
from uncertainty_guard.reading.base import Reading, Status
from uncertainty_guard.reading.index import Witness, words_of
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.reading.words import content_words
from uncertainty_guard.text.layout import read_blocks
from uncertainty_guard.text.scripts import encodable

Read = Callable[[Sequence[Statement], Witness], list[Reading]]

_LONGEST_QUOTE = 500
_MOST_PROGRAMS = 40
_SILENCE = 0.7
"""The distance of a long answer that has none of the new words of the draft's lead."""
_UNRELATED_CODE, _LEFT_OUT = 0.85, 0.2


@dataclass(frozen=True)
class Voice:
    name: str
    answers: tuple[Answer, ...]

    @remembered
    def texts(self) -> list[str]:
        """An answer that declines says nothing."""
        return ["" if one.flaw else encodable(spelled(one)) for one in self.answers]

    @remembered
    def witness(self) -> Witness:
        return Witness.of(Source("answer", text, voice=self.name) for text in self.texts)

    @remembered
    def words(self) -> list[frozenset[str]]:
        return list(map(words_of, self.texts))

    @remembered
    def programs(self) -> list[list[str]]:
        blocks = ([b.text for b in read_blocks(t) if b.form == "code"] for t in self.texts)
        pairs = zip(blocks, self.texts, strict=True)
        return [[*code, *inline_programs(text)][:_MOST_PROGRAMS] for code, text in pairs]


@dataclass(frozen=True)
class Others:
    voices: Sequence[Voice]
    """The model's own samples first, even if there are none."""
    question: str
    read: Read
    read_program: ProgramReader
    scale: claims.Scale
    unasked: int = 0

    @property
    def deciding(self) -> list[Voice]:
        """The peers, or the samples where there are no peers."""
        return [one for one in self.voices[1:] if one.answers] or [self.voices[0]]

    @remembered
    def _asked(self) -> frozenset[str]:
        return words_of(self.question)

    def of_answer(self, distances: Sequence[Array], token_term: float | None) -> Finding:
        """For the statement that answers, from each other answer's distance from it."""
        doubt = claims.of_answer(distances, token_term, self.scale, self.unasked)
        ranked = [
            (apart, voice.name, text)
            for voice, some in zip(self.voices, distances, strict=True)
            for apart, text in zip(some, voice.texts, strict=True)
        ]
        answering = [one for one in ranked if one[2]] or ranked
        if doubt <= claims.DOUBTFUL:
            _, name, text = min(answering, key=lambda one: one[0])
            return Finding(doubt, "supported", name, text[:_LONGEST_QUOTE])
        apart, name, text = max(answering, key=lambda one: one[0])
        return self._doubted(doubt, name, text, is_disputed=bool(text) and apart > claims.DOUBTFUL)

    def of_detail(self, statement: Statement, token_term: float | None) -> Finding:
        """A detail may be left out by answers that agree. It may not be disputed, or lone."""
        readings = {v.name: self.read([statement], v.witness)[0] for v in self.voices if v.answers}
        against = [
            np.array([readings[v.name].contradicted] if v.answers else []) for v in self.voices
        ]
        disputed = claims.of_disputes(against)
        name, best = min(readings.items(), key=lambda item: item[1].doubt)
        shares = [float(voice.mean()) for voice in self.lacking(statement) if voice.size]
        lacking = claims.of_lone_detail(best.doubt * min(shares), token_term)
        signals = {
            "answers:contradicted": fmean(one.contradicted for one in readings.values()),
            "answers:lone_share": min(shares),
            "answers:far_from_best": best.doubt,
        }
        if disputed > claims.DOUBTFUL:
            name, best = max(readings.items(), key=lambda item: item[1].contradicted)
        quote, doubt = " ".join(one.in_full for one in best.passages[:1]), max(disputed, lacking)
        if doubt > claims.DOUBTFUL:
            found = self._doubted(doubt, name, quote, is_disputed=disputed > claims.DOUBTFUL)
        else:
            status = "unsupported" if best.status == "contradicted" else best.status
            found = Finding(doubt, status, name, quote)
        return replace(found, signals=signals, is_needed=best.is_needed)

    def unanimous(self, statement: Statement, read: Read | None = None) -> Finding | None:
        """If every peer contradicts it, or the samples do where there are no peers."""
        found = []
        for voice in self.deciding:
            [reading] = (read or self.read)([statement], voice.witness)
            if reading.status != "contradicted" or reading.contradicted <= claims.DOUBTFUL:
                return None
            found.append((reading.contradicted, voice.name, reading.passages[0].in_full))
        return self._doubted(*min(found), is_disputed=True)

    def lacking(self, statement: Statement) -> list[Array]:
        """For each answer, the share of the statement's new words that it lacks."""
        words = content_words(statement.plain) - self._asked
        figures = {word for word in words if word[0].isdigit()}

        def share(theirs: frozenset[str]) -> float:
            lacks = len(words - theirs) / len(words) if words else 0.0
            return max(lacks, _SILENCE) if figures - theirs else lacks

        return [np.array([share(theirs) for theirs in voice.words]) for voice in self.voices]

    def from_lead(
        self, lead: Statement, rest: Sequence[Statement], whole: Sequence[Array], is_long: bool
    ) -> list[Array]:
        """How much of each answer's distance from the whole draft counts against its lead."""
        found = []
        for voice, apart, lacks in zip(self.voices, whole, self.lacking(lead), strict=True):
            if voice.answers and apart.max() > claims.DOUBTFUL:
                own, *others = self.read([lead, *rest], voice.witness)
                is_elsewhere = any(one.status == "contradicted" for one in others)
                is_all_said = all(one.doubt <= claims.DOUBTFUL for one in others)
                if own.status == "supported" and (is_elsewhere or is_all_said):
                    apart = np.minimum(apart, np.maximum(lacks, own.doubt))
                elif is_long:
                    # Two long answers differ in many ways that are no fault.
                    declines = np.array([not text for text in voice.texts])
                    most = np.maximum(_SILENCE * lacks, own.contradicted)
                    apart = np.minimum(apart, np.maximum(most, declines))
            found.append(apart)
        return found

    def from_code(self, code: str, is_main: bool) -> list[Array]:
        """Each answer's distance from a block of code, by its syntax."""
        found = [
            np.array(
                [
                    self._nearest(code, programs or [text]) if text else 1.0
                    for programs, text in zip(voice.programs, voice.texts, strict=True)
                ]
            )
            for voice in self.voices
        ]
        if is_main or not any((voice == 0).any() for voice in found):
            return found
        # Once some answer has a further block, such as an example of use, others may leave it out.
        return [np.where(voice > _UNRELATED_CODE, _LEFT_OUT, voice) for voice in found]

    def of_inline_code(self, statement: Statement) -> Finding | None:
        """A command within a sentence is disputed by an answer that gives only other ones."""
        if not (ours := inline_programs(statement.text)):
            return None
        against = [
            np.array([max(self._nearest(c, p) for c in ours) if p else 0.0 for p in v.programs])
            for v in self.voices
        ]
        if (doubt := claims.of_disputes(against)) <= claims.DOUBTFUL:
            return None
        voice, apart = max(zip(self.voices, against, strict=True), key=lambda one: one[1].sum())
        return self._doubted(doubt, voice.name, voice.texts[int(apart.argmax())], is_disputed=True)

    def _nearest(self, code: str, theirs: Sequence[str]) -> float:
        return min(program_distance(code, one, None, self.read_program) for one in theirs)

    def _doubted(self, doubt: float, name: str, quote: str, is_disputed: bool) -> Finding:
        has_peers = self.deciding[0].name != MODEL
        who = "Other models" if has_peers else "The model's own further answers"
        reason = f"{who} {'say something else' if is_disputed else 'do not confirm this'}."
        status: Status = "contradicted" if is_disputed else "unsupported"
        return Finding(doubt, status, name, quote[:_LONGEST_QUOTE], reason)
