"""Every method by name, with the evidence that it needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.estimators import (
    claims,
    cocoa,
    cross_model,
    diversity,
    likelihood,
    sar,
)
from uncertainty_guard.estimators.inputs import Array, Inputs, Need

Estimate = Callable[[Inputs], float]


@dataclass(frozen=True)
class Method:
    estimate: Estimate
    needs: tuple[Need, ...]
    also_reads: tuple[Need, ...] = ()
    """Evidence that the method uses where there is some, and can do without."""

    @property
    def reads(self) -> frozenset[Need]:
        return frozenset(self.needs + self.also_reads)


_OWN = (Need.DRAFT_TO_SAMPLES, Need.AMONG_SAMPLES)
_ACROSS = (Need.DRAFT_TO_PEERS, Need.SAMPLES_TO_PEERS)
_GRAPH = (Need.TWO_SAMPLES, Need.AMONG_SAMPLES)
_DRAFT_AU = Method(lambda x: cocoa.consistency(x.to_samples), (Need.DRAFT_TO_SAMPLES,))

_TOKEN_TERMS = {
    "msp": Method(lambda x: likelihood.msp(x.logprobs), (Need.LOGPROBS,)),
    "ppl": Method(lambda x: likelihood.ppl(x.logprobs), (Need.LOGPROBS,)),
    "mte": Method(lambda x: likelihood.mte(x.entropies), (Need.ENTROPIES,)),
}


def _with_distance(join: Callable[[float, Array], float], term: Method) -> Method:
    return Method(
        lambda x: join(term.estimate(x), x.to_samples), (*term.needs, Need.DRAFT_TO_SAMPLES)
    )


def _with_graph(term: Method) -> Method:
    return Method(
        lambda x: cocoa.full_sample(term.estimate(x), x.among_samples), (*term.needs, *_GRAPH)
    )


def _by_claims(name: str, *needs: Need, pairs: tuple[Need, ...] = ()) -> dict[str, Method]:
    def estimate(x: Inputs) -> float:
        return round(claims.of_draft(x.claims[name]), 12)

    return {name: Method(estimate, needs, (Need.CLAIMS, *pairs))}


_TO_SAMPLES, _TO_ALL = (Need.DRAFT_TO_SAMPLES,), (Need.DRAFT_TO_SAMPLES, Need.DRAFT_TO_PEERS)
CLAIM_METHODS = {
    **_by_claims("claim_tu", Need.PEER_VOICE, pairs=_TO_ALL),
    **_by_claims("claim_cocoa", Need.LOGPROBS, Need.SAMPLE_VOICE, pairs=_TO_SAMPLES),
    **_by_claims("claim_au", Need.SAMPLE_VOICE, pairs=_TO_SAMPLES),
    **_by_claims("claim_context", Need.CONTEXT),
}
WHOLE_ANSWER_OF = {"claim_tu": "draft_tu", "claim_cocoa": "cocoa_smoothed", "claim_au": "draft_au"}
"""Maps a claim method to the method that compares the same answers whole."""

METHODS: dict[str, Method] = {
    **CLAIM_METHODS,
    "draft_tu": Method(
        lambda x: cross_model.draft_distance(x.to_each_model),
        (Need.DRAFT_TO_PEERS,),
        (Need.DRAFT_TO_SAMPLES,),
    ),
    "cocoa_smoothed": Method(
        lambda x: cocoa.smoothed(likelihood.ppl(x.logprobs), x.to_planned_samples),
        (Need.LOGPROBS, Need.DRAFT_TO_SAMPLES),
    ),
    "draft_au": _DRAFT_AU,
    "au": Method(lambda x: cross_model.aleatoric(x.own), _OWN),
    "eu": Method(lambda x: cross_model.epistemic(x.own, x.across), _ACROSS, _OWN),
    "tu": Method(lambda x: cross_model.total(x.across), _ACROSS),
    **{f"cocoa_{name}": _with_distance(cocoa.cocoa, term) for name, term in _TOKEN_TERMS.items()},
    **{
        f"cocoa_additive_{name}": _with_distance(cocoa.additive, term)
        for name, term in _TOKEN_TERMS.items()
    },
    **{f"cocoa_full_sample_{name}": _with_graph(term) for name, term in _TOKEN_TERMS.items()},
    **{
        f"cocoa_prob_{name}": _with_distance(cocoa.probability, _TOKEN_TERMS[name])
        for name in ("msp", "ppl")
    },
    "consistency": _DRAFT_AU,
    **_TOKEN_TERMS,
    "mcse": Method(lambda x: likelihood.mcse(x.sample_logprobs), (Need.SAMPLE_LOGPROBS,)),
    "mcnse": Method(lambda x: likelihood.mcnse(x.sample_logprobs), (Need.SAMPLE_LOGPROBS,)),
    "semantic_entropy": Method(
        lambda x: diversity.semantic_entropy(x.same_meaning, x.sample_log_probabilities),
        (*_GRAPH, Need.SAMPLE_LOGPROBS),
    ),
    "semantic_entropy_frequency": Method(
        lambda x: diversity.semantic_entropy_by_frequency(x.same_meaning), _GRAPH
    ),
    "num_semantic_sets": Method(lambda x: diversity.semantic_sets(x.same_meaning), _GRAPH),
    "token_sar": Method(lambda x: sar.token_sar(x.logprobs, x.relevance[0]), (Need.RELEVANCE,)),
    "sentence_sar": Method(
        lambda x: sar.sentence_sar(x.sample_log_probabilities, x.among_samples),
        (*_GRAPH, Need.SAMPLE_LOGPROBS),
    ),
    "sar": Method(
        lambda x: sar.sar(x.sample_logprobs, x.relevance[1:], x.among_samples),
        (*_GRAPH, Need.SAMPLE_RELEVANCE),
    ),
    "lexical_similarity": Method(
        lambda x: diversity.mean_pair_distance(x.word_overlap[0]),
        (Need.TWO_SAMPLES, Need.WORD_OVERLAP),
    ),
    "deg_mat": Method(lambda x: diversity.degree(x.among_samples), _GRAPH),
    "eig_val_laplacian": Method(lambda x: diversity.laplacian_eigenvalues(x.among_samples), _GRAPH),
    "eccentricity": Method(lambda x: diversity.eccentricity(x.among_samples), _GRAPH),
}


def auto_methods(has_peers: bool, has_samples: bool) -> tuple[str, ...]:
    """The methods that `auto` may use, best first."""
    if has_peers:
        return ("claim_tu",)
    return ("claim_cocoa", "claim_au") if has_samples else ("claim_context",)


def every_auto_method(has_peers: bool, has_samples: bool) -> set[str]:
    """With the methods that compare the same answers whole, which a policy may be made for."""
    names = auto_methods(has_peers, has_samples)
    return {*names, *(WHOLE_ANSWER_OF[name] for name in names if name in WHOLE_ANSWER_OF)}


def require_method(name: object) -> None:
    if name == "fitted":
        raise SettingsError("The method fitted needs a policy that was made by `calibrate --fit`.")
    if not isinstance(name, str) or name not in METHODS:
        raise SettingsError(f"Unknown method {name!r}. Choose from auto, {', '.join(METHODS)}.")
