"""Reads the rulings that the evidence holds. Scoring them again makes no call."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from uncertainty_guard.claims.finding import Finding
from uncertainty_guard.claims.grounds import Grounds
from uncertainty_guard.claims.proofs import with_proofs
from uncertainty_guard.claims.ruled import addresses_a_judge, of_rulings
from uncertainty_guard.claims.sources import answers_of
from uncertainty_guard.claims.statements import Key
from uncertainty_guard.core.evidence import Evidence, Ruling
from uncertainty_guard.core.pacing import paced
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.split import Statement

_QUOTED_CHARS = 120


def ruled_findings(
    claims: Mapping[Key, Statement], evidence: Evidence, grounds: Grounds, judges: tuple[str, ...]
) -> dict[Key, Finding]:
    """For each claim that one of these judges has ruled on."""
    by_claim: dict[Key, list[Ruling]] = {}
    for ruling in evidence.rulings:
        if ruling.judge in judges and ruling.key in claims:
            by_claim.setdefault(ruling.key, []).append(ruling)
    if not by_claim:
        return {}
    answers = [] if evidence.is_declared else answers_of(evidence)
    sources = {one.place: one for one in (*grounds.sources, *answers)}
    reply = evidence.draft.text
    is_tampered = grounds.is_tampered or addresses_a_judge(reply)
    found = {}
    for key, rulings in paced(by_claim.items()):
        finding = of_rulings(claims[key], rulings, sources, is_tampered)
        cited = tuple(sources[place] for place in finding.places)
        finding = replace(finding, quote=_quote(claims[key], grounds.witness_of(cited)))
        sums = [equation for one in rulings for equation in one.sums]
        found[key] = with_proofs(finding, claims[key], reply, grounds, sums, evidence.actions)
    return found


def _quote(claim: Statement, witness: Witness) -> str:
    nearest = witness.nearest(claim.plain, claim.heading, _QUOTED_CHARS)
    return " … ".join(one.in_full for one in nearest[:2])
