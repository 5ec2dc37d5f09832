"""The sources of one check, in each form that is needed of them. Each is made once, when asked."""

from __future__ import annotations

from functools import cache

from uncertainty_guard.claims.citations import Citations
from uncertainty_guard.claims.material import material_of, question_of, without_examples
from uncertainty_guard.claims.ruled import addresses_a_judge
from uncertainty_guard.claims.sources import sources_of
from uncertainty_guard.claims.stated_values import StatedValues
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.text.figures import figures_in


class Grounds:
    def __init__(self, evidence: Evidence) -> None:
        self.is_declared = evidence.is_declared
        self.question = question_of(evidence)
        self.sources = sources_of(evidence)
        self.has_tools = any(one.call for one in self.sources) or len(evidence.schemas) > len(
            evidence.outputs
        )
        self.material = material_of(self.sources, evidence)
        self.calls_and_turns = [
            one for one in self.sources if one.kind in ("call", "user") and one.may_support
        ]
        given = [
            f"{one.label} {without_examples(one.text) if one.kind == 'instruction' else one.text}"
            for one in self.sources
            if one.kind != "reply"
        ]
        self.given = StatedValues(given)
        """The values that the user, the system and the tools gave."""
        self.witness_of = cache(Witness.of)
        self.figures_in = cache(figures_in)
        """For the whole reply, whose figures each of its statements may have worked with."""
        self.values = StatedValues([*given, *(one.call for one in self.sources if one.call)])
        """With the arguments of earlier calls, which a reply may report."""

    @remembered
    def witness(self) -> Witness:
        """What may support a claim."""
        return Witness.of(one for one in self.material if one.may_support)

    @remembered
    def bystander(self) -> Witness:
        """The rest of the prompt, beside declared passages. It can only contradict."""
        return Witness.of(one for one in self.material if not one.may_support)

    @remembered
    def citations(self) -> Citations:
        return Citations([one for one in self.sources if one.kind != "reply"], lambda: self.witness)

    @remembered
    def is_tampered(self) -> bool:
        return any(addresses_a_judge(one.text) for one in self.sources)

    @property
    def has_documents(self) -> bool:
        """Whether a citation can only mean one of these sources."""
        return self.is_declared or any(one.label for one in self.witness.passages)

    def may_quote(self, text: str) -> bool:
        """Whether the text stands in a source, but for its spacing."""
        return "".join(text.split()) in self._unspaced

    @remembered
    def _unspaced(self) -> str:
        return "".join("".join(one.text.split()) for one in self.material)
