"""What the guard decided about one answer, and why."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Generic, Literal, TypeVar

from pydantic_core import CoreSchema, core_schema

T = TypeVar("T")

QUOTES = ("text", "evidence")
"""The keys of a claim that hold a draft's or a witness's words."""
METADATA_KEY = "uncertainty"

Status = Literal["scored", "degraded", "unscored", "skipped"]
Outcome = Literal["delivered", "uncertain", "passed", "failed"]
"""A route that has no reply is "passed": it handed the draft on to the next."""


class _Key(Generic[T]):
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, claim: Claim, owner: type | None = None) -> T:
        value: T = claim.get(self._name)  # type: ignore[assignment]
        return value


class Claim(dict[str, Any]):
    """A dict of plain JSON whose keys are attributes too. One that it lacks is None."""

    start = _Key[int]()
    end = _Key[int]()
    field = _Key[str | None]()
    score = _Key[float]()
    status = _Key[str]()
    kind = _Key[str]()
    role = _Key[str | None]()
    source = _Key[str | None]()
    sources = _Key[list[str] | None]()
    reason = _Key[str | None]()
    needed = _Key[bool | None]()
    judges = _Key[dict[str, float] | None]()
    disagreement = _Key[float | None]()
    delivered = _Key[bool | None]()
    text = _Key[str | None]()
    evidence = _Key[str | None]()

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.dict_schema())


@dataclass(frozen=True)
class Reason:
    """A short code for programs and a sentence for people. It never quotes an answer."""

    code: str
    message: str
    source: str | None = None
    """The model or peer that it concerns."""


@dataclass(frozen=True)
class Step:
    """One route that was tried. `status` is None when its reply was not checked."""

    route: str
    outcome: Outcome
    checked: bool = False
    status: Status | None = None
    score: float | None = None
    method: str | None = None
    threshold: float | None = None
    reasons: tuple[Reason, ...] = ()
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    """The typed view of `reply.response_metadata["uncertainty"]`.

    `status`, `score` and `method` describe the first draft; `steps` holds the rest.
    """

    id: str
    status: Status
    score: float | None
    method: str
    threshold: float | None
    similarity: str
    action: str
    scores: dict[str, float] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    reasons: tuple[Reason, ...] = ()
    counts: dict[str, Any] = field(default_factory=dict)
    """Usable answers: `{"samples": n, "peers": {name: n}}`."""
    field_scores: dict[str, float] = field(default_factory=dict)
    """For tool calls and structured output: how disputed each field is."""
    cost: dict[str, Any] | None = None
    """Calls, tokens, seconds and money, in all and `by_model`. None for recorded answers."""
    error_probability: float | None = None
    """The estimated chance that the draft is wrong, when a policy is loaded."""
    explanation: dict[str, Any] | None = None
    """The answers themselves, withheld ones included. Filled only on request."""
    claims: tuple[Claim, ...] = ()
    """Each part of the first draft, with its `start`, `end`, `score` and `status`."""
    signals: dict[str, float] = field(default_factory=dict)
    """The user's own scores. They decide nothing, unless a fitted score reads them."""
    measures: dict[str, float] = field(default_factory=dict)
    """The other numbers that a fitted score may read."""
    fitted_from: str | None = None
    """If the method is `fitted`, the built-in method that it starts from."""
    conditions: dict[str, float] = field(default_factory=dict)
    """Further thresholds, each for one of `scores` or `measures`."""

    @classmethod
    def of(cls, reply: Any) -> Verdict:
        """The verdict of a guarded reply, an `include_raw` result or a wrapped chain's output."""
        if isinstance(reply, Mapping) and METADATA_KEY not in reply:
            reply = reply.get("raw")
        holder = reply if isinstance(reply, Mapping) else getattr(reply, "response_metadata", {})
        if METADATA_KEY not in holder:
            raise ValueError(
                "This reply holds no verdict. If a parser follows the guard, run the chain "
                "inside `with collect_verdicts() as verdicts:`."
            )
        return cls.from_dict(holder[METADATA_KEY])

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Verdict:
        steps = tuple(
            Step(**_known(Step, {**step, "sources": tuple(step.get("sources", ()))}))
            for step in data.get("steps", ())
        )
        claims = tuple(map(Claim, data.get("claims", ())))
        return cls(**_known(cls, {**data, "steps": steps, "claims": claims}))

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON types only, so that logs and checkpoints keep it unchanged."""
        plain: dict[str, Any] = json_types(self)
        return plain

    @property
    def confident(self) -> bool:
        """Whether the first draft has a score, and that score is within the threshold."""
        if self.score is None or self.threshold is None:
            return False
        return self.score <= self.threshold and not self.unmet

    @property
    def unmet(self) -> dict[str, float]:
        """The value of each of `conditions` that is above its threshold."""
        values = {name: {**self.measures, **self.scores}.get(name, 0.0) for name in self.conditions}
        return {name: value for name, value in values.items() if value > self.conditions[name]}

    @property
    def built_in_method(self) -> str:
        """The method that read the evidence. It is `method`, unless that is `fitted`."""
        return self.fitted_from or self.method

    def doubts(self, claim: Mapping[str, Any]) -> bool:
        """Whether one of `claims` scores above the threshold."""
        return bool(claim["score"] > (self.threshold or 0))

    def summary(self) -> str:
        if self.score is None:
            return " ".join([f"{self.status}.", *(reason.message for reason in self.reasons)])
        if self.threshold is None:
            return f"{self.method} {self.score:.3f}, with no threshold."
        for name in self.unmet if self.score <= self.threshold else ():
            most = self.conditions[name]
            return f"{name} {self.unmet[name]:.3f} is above its threshold {most:.3g}."
        side = "within" if self.confident else "above"
        return f"{self.method} {self.score:.3f} is {side} the threshold {self.threshold:.3g}."


def without_quotes(verdict: Verdict) -> Verdict:
    """A withheld draft stays out of the verdict, unless an explanation was asked for."""
    if verdict.explanation is not None:
        return verdict
    claims = ({k: v for k, v in claim.items() if k not in QUOTES} for claim in verdict.claims)
    return replace(verdict, claims=tuple(map(Claim, claims)))


def json_types(value: Any) -> Any:
    """Dataclasses as dicts and tuples as lists. `asdict` keeps tuples, and copies every leaf."""
    if isinstance(value, dict):
        return {key: json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_types(item) for item in value]
    return json_types(vars(value)) if is_dataclass(value) else value


def _known(kind: type, data: Mapping[str, Any]) -> dict[str, Any]:
    """Keys that a later release adds are left out, so that its verdicts still open."""
    known = {item.name: data[item.name] for item in fields(kind) if item.name in data}
    if "reasons" in known:
        known["reasons"] = tuple(Reason(**_known(Reason, reason)) for reason in known["reasons"])
    return known
