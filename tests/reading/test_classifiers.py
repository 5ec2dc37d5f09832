"""Named readers, against tiny models that are called here as their own docs call them."""

import pytest
import torch
import transformers

from uncertainty_guard import SettingsError
from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading.classifiers import NamedReader
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.split import split_reply

pytestmark = pytest.mark.slow

PASSAGE, CLAIM = "Refunds take five days.", "Your refund will take nine days in all."
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] refunds refund take five nine days your will in all . : ?"


def tiny(folder, kind, labels):
    torch.manual_seed(0)
    vocabulary = {word: number for number, word in enumerate(WORDS.split())}
    tokenizer = transformers.BertTokenizer(vocabulary, eos_token="[SEP]")
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=128,
        initializer_range=0.5,
        id2label=dict(enumerate(labels)),
    )
    model = getattr(transformers, f"BertFor{kind}")(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return lambda *texts: model(**tokenizer(*texts, return_tensors="pt")).logits[0].softmax(-1)


def read(folder, passage=PASSAGE, reply=CLAIM, question="How long?"):
    witness = Witness.of([Source("passage", passage)])
    return NamedReader(str(folder)).read(question, split_reply(reply), witness)


def test_nli_classes_are_found_by_name_whatever_shares_the_batch(tmp_path):
    plain = tiny(tmp_path, "SequenceClassification", ["NEUTRAL", "contradiction", "Entailment"])
    reading, _ = read(tmp_path, reply=f"{CLAIM} {CLAIM[:-1]} in all in all in all.")
    found = [reading.unsupported, reading.contradicted, reading.supported]
    assert found == pytest.approx(plain(PASSAGE, CLAIM).tolist(), abs=1e-5)
    assert [passage.text for passage in reading.passages] == [PASSAGE]


@pytest.mark.parametrize(
    ("labels", "supported", "texts"),
    [
        (["0", "1"], 1, [f"{PASSAGE}[SEP]{CLAIM}"]),
        (["LABEL_0", "LABEL_1"], 1, [f"{PASSAGE}[SEP]{CLAIM}"]),
        (["entailment", "not_entailment"], 0, [PASSAGE, CLAIM]),
        (["hallucinated", "consistent"], 1, [PASSAGE, CLAIM]),
    ],
)
def test_two_classes(tmp_path, labels, supported, texts):
    plain = tiny(tmp_path, "SequenceClassification", labels)
    [reading] = read(tmp_path)
    assert 1 - reading.doubt == pytest.approx(plain(*texts)[supported].item(), abs=1e-5)


def test_a_long_passage_never_pushes_the_claim_out(tmp_path):
    tiny(tmp_path, "SequenceClassification", ["0", "1"])
    one, other = (
        read(tmp_path, ". in all" * 30 + " : ?" * 140, CLAIM.replace("nine", word))[0].doubt
        for word in ("nine", "five")
    )
    assert one != other


def test_a_claim_is_as_doubtful_as_its_worst_token(tmp_path):
    plain = tiny(tmp_path, "TokenClassification", ["LABEL_0", "LABEL_1"])
    [reading] = read(tmp_path, question="")
    chances = plain(f"Summarize the following text:\npassage 1: {PASSAGE}\noutput:", CLAIM)
    assert reading.doubt == pytest.approx(chances[-10:-1, 1].max().item(), abs=1e-5)
    assert read(tmp_path)[0].doubt != reading.doubt


@pytest.mark.parametrize(
    ("kind", "labels", "cause"),
    [
        ("SequenceClassification", ["LABEL_0", "LABEL_1", "LABEL_2"], "id2label"),
        ("SequenceClassification", ["negative", "positive"], "id2label"),
        ("MaskedLM", ["0", "1"], "BertForMaskedLM"),
    ],
)
def test_a_model_that_is_no_reader_is_refused(tmp_path, kind, labels, cause):
    tiny(tmp_path, kind, labels)
    with pytest.raises(SettingsError, match=cause):
        read(tmp_path)


def test_an_empty_folder_is_named_and_an_empty_witness_needs_no_model(tmp_path):
    assert read(tmp_path, passage="")[0].doubt == 1
    with pytest.raises(SettingsError, match="could not be loaded"):
        read(tmp_path)
