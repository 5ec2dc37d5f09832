import numpy as np
import pytest

from uncertainty_guard.similarity.encoders.deberta import write_graph
from uncertainty_guard.similarity.encoders.onnx import GRAPH, _Session

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("in_int8", "drift"), [(False, 1e-4), (True, 0.05)])
def test_the_graph_gives_the_states_that_transformers_gives(tmp_path, in_int8, drift):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.DebertaV2Config(
        vocab_size=300,
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=256,
        initializer_range=0.15,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        position_biased_input=False,
        norm_rel_ebd="layer_norm",
    )
    model = transformers.DebertaV2Model(config).eval()
    for weights in model.parameters():
        weights.data += 0.02 * torch.randn_like(weights)
    stored = model.state_dict()
    write_graph(
        tmp_path / GRAPH, config.to_dict(), lambda key: stored[key].numpy(), (1, 2), in_int8
    )
    session = _Session(tmp_path)
    for length in (3, 40, 448):
        ids = torch.randint(1, 300, (1, length))
        exact = torch.cat(model(ids, output_hidden_states=True).hidden_states[1:]).detach().numpy()
        found = session.run({"ids": ids[0].numpy()})
        assert np.linalg.norm(found - exact) < drift * np.linalg.norm(exact)
