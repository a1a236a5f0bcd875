"""Microsoft's own Python tools and onnxruntime-genai, unmodified, before and after a swap."""

import collections
import json
import shutil

import numpy as np
import onnx
import pytest

from devtools.shell import ROOT
from doctor.files import fetched, put, put_tree, require_x64
from suite import binaries, environments, inputs, models
from suite.agreement import disagreement
from suite.decoder import Decoder
from support.engines import run_ort
from support.venvs import Environment

pytestmark = pytest.mark.full

PROJECTS = ROOT / "tests" / "clients" / "projects"


@pytest.fixture
def environment(large_scratch):
    made = Environment.linked_copy(fetched(environments.client_packages), large_scratch / "tools")
    yield made
    shutil.rmtree(made.prefix)


def test_the_quantizers_the_transformer_optimizer_and_optimum(environment, swap, tmp_path):
    feed = inputs.tokens(2, 24)
    put(tmp_path / "model.onnx", fetched(models.minilm))
    np.savez(tmp_path / "feed.npz", **feed)
    environment.python(PROJECTS / "ort_tools.py", "theirs", fetched(models.distilgpt2_folder), folder=tmp_path)
    swap(environment.prefix)
    environment.python(PROJECTS / "ort_tools.py", "ours", models.distilgpt2_folder(), folder=tmp_path)

    (exact,) = run_ort(tmp_path / "model.onnx", feed)
    marks = {
        "dynamic": "MatMulInteger",
        "static": "QuantizeLinear",
        "nbits": "MatMulNBits",
        "bnb4": "MatMulBnb4",
        "fused": "Attention",
    }
    for name, mark in marks.items():
        files = [tmp_path / side / f"{name}.onnx" for side in ("ours", "theirs")]
        ours, theirs = (collections.Counter(node.op_type for node in onnx.load(file).graph.node) for file in files)
        assert ours[mark] == theirs[mark] > 0, name
        if name in ("nbits", "bnb4"):
            assert files[0].read_bytes() == files[1].read_bytes()
        elif name == "fused":
            assert disagreement(run_ort(files[0], feed)[0], exact) < 1e-3
        else:
            our_error, their_error = (np.linalg.norm(run_ort(file, feed)[0] - exact) for file in files)
            assert our_error < 1.25 * their_error, name

    ids = np.array([[504, 257, 995, 318]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(4)[None]}
    exact, optimized, quantized = (
        [run_ort(tmp_path / side / "optimum" / f"model{kind}.onnx", feed)[0] for side in ("ours", "theirs")]
        for kind in ("", "_optimized", "_quantized")
    )
    assert max(disagreement(logits, exact[1]) for logits in (exact[0], optimized[0])) < 1e-3
    assert np.array_equal(*quantized)
    for side in ("ours", "theirs"):
        shutil.rmtree(tmp_path / side)


@pytest.mark.parametrize("shares_cache", [False, True])
def test_genai_gives_the_same_tokens(environment, swap, tmp_path, shares_cache):
    require_x64()
    put_tree(
        environment.packages, fetched(binaries.wheel, "onnxruntime-genai==0.18.0", ["manylinux_2_28_x86_64"], "3.12")
    )
    decoder = Decoder()
    onnx.save(decoder.model(), tmp_path / "model.onnx")
    layout = {
        "filename": "model.onnx",
        "head_size": decoder.head_size,
        "hidden_size": decoder.heads * decoder.head_size,
    }
    layout |= {
        "num_attention_heads": decoder.heads,
        "num_key_value_heads": decoder.key_heads,
        "num_hidden_layers": decoder.layers,
    }
    model = {"type": "llama", "context_length": decoder.positions, "vocab_size": decoder.vocabulary, "decoder": layout}
    model |= {"bos_token_id": 1, "eos_token_id": 0, "pad_token_id": 0}
    put(
        tmp_path / "genai_config.json",
        json.dumps({"model": model, "search": {"past_present_share_buffer": shares_cache}}),
    )

    def generate():
        return json.loads(environment.python(PROJECTS / "generate_tokens.py", tmp_path).stdout)

    tokens, library = generate()
    assert (len(set(tokens)) > 8, library) == (True, "libonnxruntime.so.1.32.0")
    swap(environment.prefix)
    assert generate() == [tokens, "libonnxruntime.so.1"]
