"""Builds the engine from the settings, and refuses those that cannot work together."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from uncertainty_guard.check.request import stored_state
from uncertainty_guard.check.sampler import Sampler
from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.evidence import MAX_ANSWERS, MODEL
from uncertainty_guard.core.files import some_of
from uncertainty_guard.core.record import SCORING_REVISION, ScoringSetup, context_setting
from uncertainty_guard.estimators.inputs import FROM_PEERS, Need
from uncertainty_guard.estimators.methods import CLAIM_METHODS, METHODS
from uncertainty_guard.guard.check_answer import NoModel
from uncertainty_guard.guard.engine import Engine
from uncertainty_guard.guard.judges import is_auto, is_function, panel_for, reading_function
from uncertainty_guard.guard.settings import GuardSettings
from uncertainty_guard.judging.panel import Panel
from uncertainty_guard.models.client import ModelClient
from uncertainty_guard.models.resilience import CircuitBreaker, Limiter
from uncertainty_guard.models.sampling_copy import settings_of
from uncertainty_guard.reading.catalog import resolve_reader
from uncertainty_guard.routes.ladder import Ladder, as_ladder
from uncertainty_guard.routes.trim import Trim
from uncertainty_guard.scoring.adaptive import require_stoppable, stopping_thresholds
from uncertainty_guard.scoring.fitted import FITTED
from uncertainty_guard.scoring.policy import Policy
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

_TOP_LOGPROBS = 5
_PEER_SAMPLES = 2
_DEVICE = re.compile(r"(cpu|cuda|mps|xpu|npu|hpu|xla)(:\d+)?|onnx")
_FROM_SAMPLE_LOGPROBS = {Need.SAMPLE_LOGPROBS, Need.SAMPLE_RELEVANCE}
_FROM_DRAFT_LOGPROBS = {Need.LOGPROBS, Need.ENTROPIES, Need.RELEVANCE}


def build_engine(given: GuardSettings) -> Engine:
    policy = _policy_in_force(given)
    given = _as_certified(given, policy)
    if given.context is None and policy and policy.recorded and policy.settings.context:
        # The rows that it was made from declared their context, which a live prompt now holds.
        given = GuardSettings.model_construct(**{**vars(given), "context": True})
    if isinstance(given.model, NoModel):
        given = _without_a_model(given)
    model, peers = _client(given.model), _named(given.peers)
    _require_no_stored_state(model, has_peers=bool(peers))
    samples, scorer = _sample_count(given), _scorer(given)
    by_claims = scorer.candidates(bool(peers), bool(samples))[0] in CLAIM_METHODS
    if policy and not policy.stale:
        by_claims = policy.settings.method in CLAIM_METHODS
    panel = panel_for(given, model if samples else None, peers, _client) if by_claims else None
    if panel and policy and policy.needs_rulings:
        panel = replace(panel, is_chosen=policy.settings.judges_all)
    setup = _setup(given, model, peers, scorer, panel)
    if policy:
        if given.adaptive and not policy.stale:
            # Stopping by the new threshold would give other scores than those it was tested on.
            setup = replace(setup, stops_at=policy.settings.stops_at)
        policy.require(setup)
        if policy.warning:
            warnings.warn(policy.warning, stacklevel=2)
        scorer = policy.deciding(scorer)
    _require_workable(given, scorer)
    methods = (
        *scorer.candidates(bool(peers), bool(samples)),
        *scorer.also_score,
        *scorer.conditions,
    )
    needs = {need for name in methods for need in METHODS[name].needs}
    sampler = Sampler(
        model,
        peers,
        samples,
        _peer_samples(given),
        given.sample_temperature,
        given.timeout,
        *_logprob_options(needs, chooses_a_sample=given.answer != "draft"),
        breakers={name: CircuitBreaker(given.peer_rest) for name in peers},
        adaptive=given.adaptive,
        use_n=given.adaptive == "waves" and bool(given.context)
        if given.use_n is None
        else given.use_n,
        by_claims=methods[0] in CLAIM_METHODS,
        only_for_calls=_only_for_calls(given, peers)
        if panel and not scorer.other_methods
        else frozenset(),
    )
    on_uncertain, on_unscored = _ladders(given)
    return Engine(
        sampler=sampler,
        scorer=scorer,
        settings=setup,
        on_uncertain=on_uncertain,
        on_unscored=on_unscored,
        limiter=Limiter(given.max_concurrency),
        policy=policy,
        check_rate=given.check_rate,
        context=given.context,
        check_if=given.check_if,
        panel=panel,
        reading_function=reading_function(given),
        signals=given.signals,
        max_queue_seconds=given.max_queue_seconds,
        max_scoring_seconds=given.max_scoring_seconds,
    )


def _policy_in_force(given: GuardSettings) -> Policy | None:
    if (policy := load_policy(given)) is None:
        return None
    named = GuardSettings.model_construct(**{**vars(given), "method": policy.settings.method})
    return policy.for_scorer(_scorer(named))


def _as_certified(given: GuardSettings, policy: Policy | None) -> GuardSettings:
    """Fill in what a policy implies, and refuse what would void its certificate."""
    changes: dict[str, Any] = {}
    if policy is None:
        return given
    if policy.fitted and (lacking := policy.fitted.signals - given.signals.keys()):
        raise SettingsError(
            f"This policy's score reads signals that the guard lacks: {some_of(sorted(lacking))}."
        )
    if given.method == FITTED and (policy.fitted or policy.stale):
        method = policy.settings.method
        # To name claim_context is also to ask for no samples.
        is_left = policy.is_automatic and not policy.fixes_method and method != "claim_context"
        changes["method"] = "auto" if is_left else method
    if not policy.stale and policy.settings.judge is None and is_auto(given.judge):
        changes["judge"] = None
    if policy.trims:
        first = as_ladder(given.on_uncertain, "on_uncertain")[0]
        if given.on_uncertain is None:
            changes["on_uncertain"] = Trim()
        elif not policy.stale and (not isinstance(first, Trim) or first.mark):
            raise SettingsError(
                "This policy certifies what Trim delivers. Put Trim(), with no mark, first in "
                "on_uncertain."
            )
    return GuardSettings.model_construct(**{**vars(given), **changes})


def _without_a_model(given: GuardSettings) -> GuardSettings:
    if given.samples:
        raise SettingsError("Samples come from the model. Give a model, or leave samples out.")
    context = True if given.context is None and not given.peers else given.context
    return GuardSettings.model_construct(**{**vars(given), "samples": 0, "context": context})


def validate(given: GuardSettings) -> None:
    """Refuse what is wrong whatever the model, for callers that learn the model only later."""
    _named(given.peers)
    given = _as_certified(given, _policy_in_force(given))
    _ladders(given)
    scorer = _scorer(given)
    if given.policy is None:
        _require_workable(given, scorer)


def _sample_count(given: GuardSettings) -> int:
    usual = 0 if given.method == "claim_context" else 2 if given.peers else 5
    return usual if given.samples is None else given.samples


def _peer_samples(given: GuardSettings) -> int:
    return given.peer_samples or _PEER_SAMPLES


def _only_for_calls(given: GuardSettings, peers: Mapping[str, ModelClient]) -> frozenset[str]:
    """Answers that the user asks for by number are drawn for every draft."""
    own = [MODEL] if given.samples is None and given.answer == "draft" else []
    return frozenset([*own, *(peers if given.peer_samples is None else ())])


def _ladders(given: GuardSettings) -> tuple[Ladder, Ladder]:
    on_uncertain = as_ladder(given.on_uncertain, "on_uncertain")
    if given.on_unscored is None:
        return on_uncertain, on_uncertain
    return on_uncertain, as_ladder(given.on_unscored, "on_unscored")


def _setup(
    given: GuardSettings,
    model: ModelClient,
    peers: Mapping[str, ModelClient],
    scorer: Scorer,
    panel: Panel | None,
) -> ScoringSetup:
    samples = _sample_count(given)
    return ScoringSetup(
        model=model.name,
        peers=tuple(peers),
        samples=samples,
        peer_samples=_peer_samples(given),
        method=given.method,
        similarity=scorer.similarity.name,
        min_peers=given.min_peers,
        sample_temperature=given.sample_temperature,
        answer=given.answer,
        adaptive=given.adaptive,
        stops_at=stopping_thresholds(scorer, bool(peers), bool(samples))
        if given.adaptive
        else None,
        context=context_setting(given.context),
        scoring_revision=SCORING_REVISION,
        model_revisions=scorer.model_revisions,
        model_ids={name: client.id for name, client in sorted({MODEL: model, **peers}.items())},
        ignore_fields=tuple(sorted(set(given.ignore_fields))),
        read_only_tools=tuple(sorted(set(given.read_only_tools))),
        similarity_id=scorer.similarity.code_id,
        judge=panel.id if panel else None,
        judges_all=bool(panel and panel.is_chosen),
        reader=panel_of_one.id if (panel_of_one := reading_function(given)) else scorer.reader_name,
    )


def _require_workable(given: GuardSettings, scorer: Scorer) -> None:
    samples, peers = _sample_count(given), len(given.peers)
    if peers and given.min_peers > peers:
        raise SettingsError(f"min_peers is {given.min_peers}. Lower it to {peers} or less.")
    if (answers := samples + peers * _peer_samples(given)) > MAX_ANSWERS:
        raise SettingsError(
            f"A check takes at most {MAX_ANSWERS} extra answers, and these settings ask for "
            f"{answers:,}. Lower samples or peer_samples."
        )
    deciding = scorer.candidates(bool(peers), bool(samples))
    for method in (*deciding, *scorer.also_score, *scorer.conditions):
        _require_evidence(method, given, samples - (given.answer != "draft"))
    if given.context and not scorer.reads_claims:
        raise SettingsError(
            f"{deciding[0]} compares whole answers, and would not read the context. Leave "
            "context= out, or give the method, threshold or policy of a claim_* method."
        )
    if (wanting := _needing_claims(given)) and deciding[0] not in CLAIM_METHODS:
        raise SettingsError(
            f"{wanting} works on claims, and {deciding[0]} compares whole answers. Give the "
            "method, threshold or policy of a claim_* method."
        )
    if given.stream_draft == "checked" and given.answer != "draft":
        raise SettingsError('answer= may replace the draft. Leave stream_draft="checked" out.')
    if given.adaptive and given.answer != "draft":
        raise SettingsError("answer= chooses among all the samples. Leave adaptive= out.")
    for method in deciding:
        if given.adaptive:
            require_stoppable(method)
        if scorer.threshold(method) is None:
            raise SettingsError(
                f"{method} has no default threshold. Give threshold=, or calibrate a policy."
            )


def _needing_claims(given: GuardSettings) -> str | None:
    if given.stream_draft == "checked":
        return 'stream_draft="checked"'
    routes = (type(route).__name__ for route in _ladders(given)[0] if route.needs_claims)
    return next(routes, None) if given.judge is None or is_auto(given.judge) else "judge="


def _require_no_stored_state(client: ModelClient, has_peers: bool) -> None:
    for model, bound in client.bindings:
        if obstacle := stored_state(settings_of(model, bound), has_peers):
            raise SettingsError(f"{client.name} cannot be checked. {obstacle.message}")


def load_policy(given: GuardSettings) -> Policy | None:
    if given.policy is not None and given.threshold is not None:
        raise SettingsError(
            "A policy holds its own threshold. Give policy= or threshold=, not both."
        )
    if given.policy is None or isinstance(given.policy, Policy):
        return given.policy
    if not isinstance(given.policy, str | os.PathLike):
        raise SettingsError("policy takes a Policy, or the path of a file made by `calibrate`.")
    try:
        return Policy.load(given.policy)
    except InputError as error:
        raise SettingsError(str(error)) from None


def _client(model: Any) -> ModelClient:
    client = ModelClient(model)
    if any(isinstance(inner, GuardSettings) for inner in client.chat_models):
        raise SettingsError(
            "A guard cannot be the model or a peer of another. Give its own model, or put it "
            "on the ladder as Escalate(guard)."
        )
    return client


def _named(peers: Sequence[Any]) -> dict[str, ModelClient]:
    named: dict[str, ModelClient] = {}
    for client in map(_client, peers):
        _require_no_stored_state(client, has_peers=False)
        name, number = client.name, 1
        while name in named or name == MODEL:
            name = f"{client.name}#{(number := number + 1)}"
        named[name] = client
    return named


def _scorer(given: GuardSettings) -> Scorer:
    if given.device is not None and not _DEVICE.fullmatch(given.device):
        raise SettingsError(f"Unknown device {given.device!r}. Use cpu, cuda[:N], mps or onnx.")
    similarity = resolve_similarity(given.similarity, given.device)
    # Should a function fail, its claims are still held to the words of the sources.
    reader = "words" if is_function(given.reader) else given.reader
    scorer = Scorer(
        similarity,
        given.method,
        given.threshold if isinstance(given.threshold, dict) else {},
        given.min_peers,
        tuple(given.also_score),
        given.explain,
        reader=resolve_reader(reader, similarity.name, given.device),
    )
    if given.threshold is None or isinstance(given.threshold, dict):
        return scorer
    deciding = scorer.candidates(bool(given.peers), bool(_sample_count(given)))
    return replace(scorer, thresholds=dict.fromkeys(deciding, given.threshold))


def _require_evidence(method: str, given: GuardSettings, samples: int) -> None:
    needs = set(METHODS[method].needs)
    if Need.CONTEXT in needs:
        if not given.context:
            raise SettingsError(
                f"{method} needs a context. Give context=True or a function. Raise samples by 1, "
                "or add peers, to check without one."
            )
        return
    if needs & FROM_PEERS and not given.peers:
        raise SettingsError(f'{method} needs peers. Add peers=[...], or use method="auto".')
    least = 2 if Need.TWO_SAMPLES in needs else bool(needs - FROM_PEERS - _FROM_DRAFT_LOGPROBS)
    if samples < least:
        raise SettingsError(f"{method} needs more samples. Raise samples by {least - samples}.")


def _logprob_options(
    needs: set[Need], chooses_a_sample: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What to add to the draft's request, and to each sample's."""
    asked: dict[str, Any] = {"logprobs": True}
    if Need.ENTROPIES in needs:
        asked["top_logprobs"] = _TOP_LOGPROBS
    of_samples = chooses_a_sample or needs & _FROM_SAMPLE_LOGPROBS
    return asked if needs & _FROM_DRAFT_LOGPROBS else {}, asked if of_samples else {}
