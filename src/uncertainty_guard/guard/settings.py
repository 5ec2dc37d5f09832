"""The guard's settings, each with its type and range."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from os import PathLike
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, TypeVar

from langchain_core.embeddings import Embeddings
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from pydantic import BaseModel, BeforeValidator, Field, StrictBool, ValidationError

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.secrets import HiddenParams
from uncertainty_guard.judging.case import Case
from uncertainty_guard.routes.base import Route
from uncertainty_guard.scoring.adaptive import Adaptive
from uncertainty_guard.scoring.best_sample import Choice
from uncertainty_guard.scoring.policy import Policy
from uncertainty_guard.similarity.base import Similarity


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _hidden(model: Any) -> Any:
    return HiddenParams(model) if isinstance(model, Mapping) else model


Count = Annotated[int, Field(strict=True, ge=0)]
PositiveCount = Annotated[int, Field(strict=True, ge=1)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Function = TypeVar("Function", bound=Callable[..., Any])
StreamDraft = bool | Literal["checked"]
Names = Annotated[Sequence[str], BeforeValidator(_as_list)]


class GuardSettings(BaseModel):
    # Whatever can hold a key stays out of dumps.
    model: Annotated[Any, BeforeValidator(_hidden)] = Field(exclude=True)
    """A chat model, with any bound tools, retries or fallbacks; or a litellm name or params."""
    peers: Annotated[
        Sequence[Annotated[Any, BeforeValidator(_hidden)]], BeforeValidator(_as_list)
    ] = Field(default=(), exclude=True)
    """Other models to ask, in the same forms. They see the whole prompt."""
    samples: Count | None = None
    """Extra answers from the model, beside the draft: 2 with peers, 5 without."""
    peer_samples: PositiveCount | None = None
    """Answers from each peer: 2, unless it rules as a judge instead."""
    min_peers: PositiveCount = 1
    """With fewer peers answering, the verdict is unscored."""
    sample_temperature: Annotated[Number, Field(gt=0)] = 1.0
    method: str = "auto"
    also_score: Names = ()
    """Methods to report beside the one that decides."""
    similarity: Any = Field(default="default", exclude=True)
    device: str | None = None
    threshold: Number | dict[str, Number] | None = None
    """A score above it is routed. None takes the method's default, which is not certified."""
    policy: Any = Field(default=None, exclude=True)
    """A Policy, or the path of one: a certified threshold, in place of `threshold`."""
    answer: Choice = "draft"
    """Deliver and score the most probable sample in place of the draft."""
    question: Callable[[Sequence[BaseMessage]], str] | None = Field(default=None, exclude=True)
    """Finds the question in the messages. The default is the last user message."""
    context: StrictBool | Callable[[Sequence[BaseMessage]], Any] | None = Field(
        default=None, exclude=True
    )
    """What the reply must stay within: True for what the prompt states, or a function of the
    messages that gives passages. False reads no context. None reads the prompt, and leaves a claim
    that it lacks to the other answers."""
    ignore_fields: Names = ()
    """Arguments or fields that may differ freely, such as `reasoning` or `items.note`."""
    read_only_tools: Names = ()
    """Tools that change nothing. A call of one passes where a peer chose another such step."""
    on_uncertain: Any = Field(default=None, exclude=True)
    """A route or a list of routes. The default abstains."""
    on_unscored: Any = Field(default=None, exclude=True)
    """The same for a draft with no score. The default is `on_uncertain`."""
    timeout: Annotated[Number, Field(gt=0, le=86_400)] = 30.0
    """Seconds for the extra answers, with their queueing and retries."""
    max_concurrency: PositiveCount | None = None
    """The most requests that this guard keeps open, across all of its callers."""
    max_queue_seconds: Annotated[Number, Field(ge=0)] | None = 60.0
    """A check that would wait longer than this for its turn to be scored is unscored at once."""
    max_scoring_seconds: Annotated[Number, Field(gt=0)] | None = 60.0
    """A draft that takes longer to score is unscored. Queueing and loading models do not count."""
    adaptive: Adaptive | None = None
    """Stop once the decision is settled: "waves" saves calls, and "early" saves time."""
    use_n: bool | None = None
    """Ask for a model's answers in one request, where its provider honours `n`. None does so only
    with adaptive="waves" and a declared context."""
    check_rate: Annotated[Number, Field(ge=0, le=1)] = 1.0
    """The share of calls to check. The rest are delivered as `skipped`."""
    peer_rest: Annotated[Number, Field(ge=0)] = 15.0
    """Seconds for which a peer is left out once it has failed three checks in a row."""
    explain: bool = False
    """Put the groups of answers, withheld ones too, and sentence scores in the verdict."""
    stream_draft: StreamDraft = False
    """With "checked", each sentence is streamed once it has passed. True streams the draft before
    it is checked, for interfaces that can retract it."""
    check_if: Callable[[Sequence[BaseMessage]], Any] | None = Field(default=None, exclude=True)
    """A turn for which this function of the messages is false is delivered as `skipped`."""
    judge: Annotated[Any, BeforeValidator(_hidden)] = Field(default="auto", exclude=True)
    """Who rules on each claim: a model, a function of a `Case` and the claims, or None. With "auto"
    it is the peers, or else the model itself."""
    reader: Any = Field(default=None, exclude=True)
    """The local reader: "default", "words", a model's name or folder, or a function."""
    signals: dict[str, Callable[[Any], Any]] = Field(default={}, exclude=True)
    """Your own scores for the verdict and the log, by name. Each is a function of a `Case`."""


Model: TypeAlias = Runnable[Any, Any] | str | Mapping[str, Any]
JudgeFunction: TypeAlias = Callable[[Case, list[str]], Any]
OneRoute: TypeAlias = Route | Callable[[Case], Any]


class SettingsByName(TypedDict, total=False):
    """The same settings as keyword arguments, for editors, type checkers and `help()`."""

    peers: Sequence[Model] | Model | None
    samples: int | None
    peer_samples: int | None
    min_peers: int
    sample_temperature: float
    method: str
    also_score: Sequence[str] | str | None
    similarity: str | PathLike[str] | Callable[[str, str], float] | Embeddings | Similarity
    device: str | None
    threshold: float | dict[str, float] | None
    policy: Policy | str | PathLike[str] | None
    answer: Choice
    question: Callable[[Sequence[BaseMessage]], str] | None
    context: bool | Callable[[Sequence[BaseMessage]], Any] | None
    ignore_fields: Sequence[str] | str | None
    read_only_tools: Sequence[str] | str | None
    on_uncertain: OneRoute | Sequence[OneRoute] | None
    on_unscored: OneRoute | Sequence[OneRoute] | None
    timeout: float
    max_concurrency: int | None
    max_queue_seconds: float | None
    max_scoring_seconds: float | None
    adaptive: Adaptive | None
    use_n: bool | None
    check_rate: float
    peer_rest: float
    explain: bool
    stream_draft: StreamDraft
    check_if: Callable[[Sequence[BaseMessage]], Any] | None
    judge: Model | JudgeFunction | None
    reader: str | PathLike[str] | JudgeFunction | None
    signals: dict[str, Callable[[Case], Any]]


def showing_settings(function: Function) -> Function:
    """Spell out `**settings` in a signature, with each setting's type and default."""
    own = inspect.signature(function)
    *named, _ = own.parameters.values()
    settings = (
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=GuardSettings.model_fields[name].default,
            annotation=hint.__forward_arg__,
        )
        for name, hint in SettingsByName.__annotations__.items()
    )
    rest = inspect.Parameter("fields", inspect.Parameter.VAR_KEYWORD)
    vars(function)["__signature__"] = own.replace(parameters=[*named, *settings, rest])
    return function


def settings_error(error: ValidationError, known: Iterable[str]) -> SettingsError:
    """pydantic's own message quotes the input, which may hold a key."""
    first = error.errors()[0]
    name = str(first["loc"][0]) if first["loc"] else "A setting"
    if first["type"] == "extra_forbidden":
        return _unknown(name, known)
    if name == "stream_draft":
        return SettingsError('stream_draft must be True, False or "checked".')
    if name == "context":
        return SettingsError(
            "context must be True, False or a function of the messages. For fixed passages, "
            "write context=lambda messages: passages."
        )
    if name == "threshold":
        return SettingsError("threshold must be a finite number, or {method: number}.")
    return SettingsError(f"{name} {first['msg'].removeprefix('Input ')}.")


def checked_settings(settings: Mapping[str, Any], also_known: Container[str] = ()) -> GuardSettings:
    """The settings of a guard whose model is not known yet."""
    known = GuardSettings.model_fields
    for name in settings:
        if name not in known and name not in also_known:
            raise _unknown(name, known)
    try:
        return GuardSettings.model_validate({"model": None, **settings})
    except ValidationError as error:
        raise settings_error(error, known) from None


def _unknown(name: str, known: Iterable[str]) -> SettingsError:
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.75)
    fix = f"Did you mean {close[0]}?" if close else "The model's own settings go on the model."
    return SettingsError(f"Unknown setting {name!r}. {fix}")
