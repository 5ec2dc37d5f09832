"""The built-in models, each at one commit, so that a later upload cannot move a score."""

from pathlib import Path

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
STSB_ROBERTA = "cross-encoder/stsb-roberta-large"
NLI_SMALL = "cross-encoder/nli-deberta-v3-small"
NLI_LARGE = "cross-encoder/nli-deberta-v3-large"
FACTS_BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
FACTS_LARGE = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
FACTS_MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"

REVISIONS = {
    MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MPNET: "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    STSB_ROBERTA: "2b12c2c0088918e76151fd5937b7bba986ef1f98",
    NLI_SMALL: "fa2804872c3b4bd748f38c0185cc85775361e735",
    NLI_LARGE: "bab4bc7178836f731dcfd18c06ca9def0a137712",
    FACTS_BASE: "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    FACTS_LARGE: "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7",
    FACTS_MULTILINGUAL: "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
}
NEED_FLOAT32 = {FACTS_MULTILINGUAL}
"""Its card says so. It passes English probes in float16, and drifts in other languages."""


def pinned_file(name: str, file: str) -> Path:
    """It is downloaded if the cache lacks it."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    class Silent(tqdm):
        def __init__(self, *args: object, **kwargs: object) -> None:
            super().__init__(*args, **kwargs | {"disable": True})  # type: ignore[no-untyped-call, unused-ignore]

    return Path(hf_hub_download(name, file, revision=REVISIONS[name], tqdm_class=Silent))
