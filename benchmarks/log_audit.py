"""Holds a load's log against the verdicts that its callers got. The server must never be wrong."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path

from answers import is_borne_out, place_for, question


def audit(log: Path, verdict_ids: dict[int, str]) -> tuple[Counter[str], dict[str, int]]:
    asked = {verdict_id: question(number) for number, verdict_id in verdict_ids.items()}
    statuses, logged, mixed, unsupported = Counter(), Counter(), 0, 0
    misruled = unflagged = 0
    for record in map(json.loads, log.open(encoding="utf-8")):
        verdict, evidence = record["verdict"], record["evidence"]
        from_peers = [one for some in evidence["peers"].values() for one in some]
        answers = [evidence["draft"], *evidence["samples"], *from_peers]
        place = place_for(asked[verdict["id"]])
        statuses[verdict["status"]] += 1
        logged[verdict["id"]] += 1
        # A reply that was broken off may lack the place, and must then be marked as such.
        mixed += any(place not in answer["text"] and not answer["flaw"] for answer in answers)
        if evidence.get("judges"):
            is_right, rulings = is_borne_out(asked[verdict["id"]]), evidence.get("rulings", ())
            statuses["with a ruling" if rulings else "with every judge lost"] += 1
            misruled += any((one["status"] == "supported") != is_right for one in rulings)
            misruled += bool(rulings) and not is_right and verdict["action"] == "accept"
            unflagged += not rulings and verdict["status"] == "scored"
            continue
        whole = sum(not answer["flaw"] for answer in from_peers)
        unsupported += verdict["action"] == "accept" and (not whole or 2 * whole < len(from_peers))
    return statuses, {
        "records with another caller's answer": mixed,
        "records lost or repeated": sum(logged[one] != 1 for one in asked),
        "accepted without a quorum of peers' answers": unsupported,
        "rulings that were mixed up or ignored": misruled,
        "not marked as degraded, though no judge ruled": unflagged,
    }
