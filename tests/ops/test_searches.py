"""The operators that generate whole sequences, against ONNX Runtime, on small models with seeded weights."""

import sys
import threading

import numpy as np
import onnx
import pytest
from onnx import helper

import loadstone
from support.build import floats, ints, parse
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_ort

VOCABULARY, END, PADDING = 90, 3, 0
WEIGHTS = {
    name: floats(*shape, seed=len(name))
    for name, shape in {"words": (VOCABULARY, 8), "places": (64, 8), "head": (8, VOCABULARY)}.items()
}
WEIGHTS |= {"lean": np.float32(2.5 * (np.arange(VOCABULARY) == END)), "one": ints(1), "two": ints(2), "zero": ints(0)}
CACHE, LOGITS = "float[b, 1, ?, 8]", f"float[b, ?, {VOCABULARY}] logits"


def graph(text):
    """It has only the weights that it reads."""
    used = {name: value for name, value in WEIGHTS.items() if f"{name}," in text or f"{name})" in text}
    return parse(text, **used).graph


def attend(query, keys, values, result):
    return f"""{result}t = Transpose<perm = [0, 1, 3, 2]>({keys})  {result}s = MatMul({query}, {result}t)
        {result}w = Softmax({result}s)  {result} = MatMul({result}w, {values})"""


def logits_of(*parts):
    return f"""sum = Sum({", ".join(parts)})  row = Squeeze(sum, one)  bent = Tanh(row)
        raw = MatMul(bent, head)  logits = Add(raw, lean)"""


GPT = f"""g (int32[b, s] input_ids, int32[b, s] position_ids, int32[b, t] attention_mask, float[2, b, 1, p, 8] past_0)
    => ({LOGITS}, float[2, b, 1, t, 8] present_0) {{
    word = Gather(words, input_ids)  place = Gather(places, position_ids)  both = Add(word, place)
    x = Unsqueeze(both, one)  x5 = Unsqueeze(x, zero)  turned = Cos(x5)  pair = Concat<axis = 0>(x5, turned)
    present_0 = Concat<axis = 3>(past_0, pair)  k5, v5 = Split<axis = 0, num_outputs = 2>(present_0)
    flags = Cast<to = 1>(attention_mask)  column = Unsqueeze(flags, two)  shown = Unsqueeze(column, one)
    k = Squeeze(k5, zero)  all = Squeeze(v5, zero)  v = Mul(all, shown)
    {attend("x", "k", "v", "a")}  {logits_of("x", "a")} }}"""
SELF = f"{CACHE} present_key_self_0, {CACHE} present_value_self_0"
CROSS = f"{CACHE} present_key_cross_0, {CACHE} present_value_cross_0"


def step(cross):
    return f"""{attend("x", "present_key_self_0", "present_value_self_0", "a")}
        {attend("x", f"{cross}_key_cross_0", f"{cross}_value_cross_0", "c")}  {logits_of("x", "a", "c")}"""


def decoder(more_inputs="", length="1"):
    pasts = f"{SELF}, {CROSS}".replace("present", "past")
    return graph(f"""d (int32[b, {length}] input_ids, {more_inputs} {pasts}) => ({LOGITS}, {SELF}) {{
        word = Gather(words, input_ids)  x = Unsqueeze(word, one)  turned = Cos(x)
        present_key_self_0 = Concat<axis = 2>(past_key_self_0, x)
        present_value_self_0 = Concat<axis = 2>(past_value_self_0, turned)  {step("past")} }}""")


def encoder(inputs, encode, starts=True):
    cross = f"""{encode}  present_key_cross_0 = Unsqueeze(encoder_hidden_states, one)
        present_value_cross_0 = Sin(present_key_cross_0)"""
    if not starts:
        return graph(f"e ({inputs}) => ({CROSS}) {{ {cross} }}")
    return graph(f"""e ({inputs}, int32[b, d] decoder_input_ids)
        => ({LOGITS}, float[b, s, 8] encoder_hidden_states, {SELF}, {CROSS}) {{
        {cross}  word = Gather(words, decoder_input_ids)  x = Unsqueeze(word, one)
        present_key_self_0 = Identity(x)  present_value_self_0 = Cos(x)  {step("present")} }}""")


T5_INPUTS = "int32[b, s] encoder_input_ids, int32[b, s] encoder_attention_mask"
T5_ENCODE = """embedded = Gather(words, encoder_input_ids)  flags = Cast<to = 1>(encoder_attention_mask)
    column = Unsqueeze(flags, two)  encoder_hidden_states = Mul(embedded, column)"""
T5 = {"model_type": 1, "decoder_start_token_id": 1}
MASK = "int32[b, s] encoder_attention_mask,"
PROMPTS = np.int32([[0, 0, 5, 17], [9, 4, 0, 33]])
MODELS = {
    "gpt": (PROMPTS, {"decoder": graph(GPT)}),
    "gpt with a first decoder": (PROMPTS, {"decoder": graph(GPT), "init_decoder": graph(GPT.replace("Tanh", "Sin"))}),
    "t5": (
        PROMPTS,
        T5
        | {
            "encoder": encoder(T5_INPUTS, T5_ENCODE),
            "decoder": decoder(f"{MASK} float[b, s, 8] encoder_hidden_states,"),
        },
    ),
    "t5 with an encoder alone": (
        PROMPTS,
        T5 | {"encoder": encoder(T5_INPUTS, T5_ENCODE, False), "decoder": decoder(MASK)},
    ),
    "t5 on whole sequences": (PROMPTS, T5 | {"encoder": encoder(T5_INPUTS, T5_ENCODE), "decoder": decoder(MASK, "n")}),
    "whisper": (
        floats(2, 5, 8),
        {"model_type": 2, "decoder_start_token_id": 1, "decoder": decoder()}
        | {"encoder": encoder("float[b, s, 8] encoder_input_ids", "encoder_hidden_states = Tanh(encoder_input_ids)")},
    ),
}
BEAM_INPUTS = ["num_beams", "num_return_sequences", "length_penalty", "repetition_penalty", "vocab_mask"]
BEAM_INPUTS += ["prefix_vocab_mask", "attention_mask", "decoder_input_ids", "logits_processor", "", "", "temperature"]
SINGLE_INPUTS = ["repetition_penalty", "vocab_mask", "prefix_vocab_mask", "attention_mask", "presence_mask", "seed"]
BEAMS = {"num_beams": 3, "num_return_sequences": 2, "length_penalty": 1.0}
ALLOWED = np.int32(floats(VOCABULARY) > -0.5)
ALLOWED_FIRST = np.int32(floats(2, VOCABULARY) > 0)


def search(op_type, kind, outputs=1, items=2, **settings):
    """A setting is an input if it has such a name, and otherwise an attribute."""
    prompt, attributes = MODELS[kind]
    names = ["input_ids", "max_length", "min_length", *(BEAM_INPUTS if "Beam" in op_type else SINGLE_INPUTS)]
    settings = (
        {"input_ids": prompt[:items], "max_length": 20}
        | {"min_length": 0, "repetition_penalty": 1.0}
        | (BEAMS if "Beam" in op_type else {})
        | settings
    )
    feed = {name: settings.pop(name) for name in names if name in settings}
    feed = {name: {int: np.int32, float: np.float32}[type(x)]([x]) if np.isscalar(x) else x for name, x in feed.items()}
    given = [name if name in feed else "" for name in names]
    given = given[: max(i for i, name in enumerate(given) if name) + 1]
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(
        op_type,
        given,
        results,
        "search",
        domain="com.microsoft",
        eos_token_id=END,
        pad_token_id=PADDING,
        **attributes | settings,
    )
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    whole = helper.make_graph([node], "search", ports, [onnx.ValueInfoProto(name=name) for name in results])
    return helper.make_model(
        whole, ir_version=10, opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    ), feed


def check(*arguments, **settings):
    model, feed = search(*arguments, **settings)
    expected = run_ort(model, feed)
    for optimize in (False, True):
        assert_same(run_loadstone(model, feed, optimize=optimize), expected, 1e-4, 1e-4)
    return expected


RULES = [
    {},
    {"min_length": 12, "no_repeat_ngram_size": 2},
    {"repetition_penalty": 1.5, "vocab_mask": ALLOWED, "prefix_vocab_mask": ALLOWED_FIRST},
]


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("rules", [*RULES, {"num_beams": 1, "num_return_sequences": 1}], ids=list)
def test_beam_search(kind, rules):
    check("BeamSearch", kind, 2, early_stopping=1, **rules)


@pytest.mark.parametrize("kind", ["gpt", "t5"])
@pytest.mark.parametrize("penalty", [0.0, 0.7, 2.0])
def test_a_search_that_does_not_stop_early_treats_each_item_as_if_alone(kind, penalty):
    """ORT judges the later items of a batch by the wrong beams."""
    together = run_loadstone(*search("BeamSearch", kind, 2, length_penalty=penalty))
    for item in (0, 1):
        alone = check("BeamSearch", kind, 2, length_penalty=penalty, input_ids=PROMPTS[[item]])
        assert_same([x[[item]] for x in together], alone, 1e-4, 1e-4)


def test_the_scores_of_each_step_and_a_given_mask():
    check("BeamSearch", "gpt", 3, max_length=8, min_length=7, attention_mask=np.int32([[1, 0, 1, 1]] * 2))


@pytest.mark.parametrize("start", [[1, 7], [1, 7, 30]])
def test_whisper_with_timestamps(start):
    ids = {"translate": 6, "transcribe": 7, "start_of_lm": 8, "no_timestamps": 9, "beginning_timestamp": 30}
    settings = {f"{name}_token_id": number for name, number in ids.items()}
    settings |= {"decoder_input_ids": np.int32([start] * 2), "logits_processor": 1, "temperature": 0.8}
    assert (check("WhisperBeamSearch", "whisper", 2, early_stopping=1, **settings)[0] >= 30).any()


def test_whisper_gives_the_share_of_silence():
    """ORT computes it only on CUDA."""
    model, feed = search("WhisperBeamSearch", "whisper", 5, no_speech_token_id=11)
    model.graph.node[0].output[3] = ""
    del model.graph.output[3]
    results = run_loadstone(model, feed)
    assert_same(results[3], np.exp(run_ort(*search("WhisperBeamSearch", "whisper", 3))[2][0, :, 0, 11]), 1e-4)


@pytest.mark.parametrize("rules", RULES, ids=list)
@pytest.mark.parametrize("kind", ["gpt", "gpt with a first decoder"])
def test_greedy_search(kind, rules):
    model, feed = search("GreedySearch", kind, **rules)
    (actual,), (expected,) = run_loadstone(model, feed), run_ort(model, feed)
    # After the step at which all have ended, ORT leaves the memory as it was.
    expected[:, np.flatnonzero(actual.any(0))[-1] + 2 :] = PADDING
    assert_same(actual, expected)


@pytest.mark.parametrize("seed", [0, 1, 77])
@pytest.mark.parametrize(
    "settings",
    [
        {"top_p": 0.9, "temperature": 2.0, "min_tokens_to_keep": 1},
        {"top_p": 0.5, "custom": 1},
        {"top_p": 0.1, "min_tokens_to_keep": 5},
    ],
    ids=str,
)
@pytest.mark.skipif(sys.platform != "linux", reason="ORT draws other numbers on this system")
def test_sampling(seed, settings):
    check("Sampling", "gpt", seed=seed, min_length=19, vocab_mask=np.int32(np.arange(VOCABULARY) != END), **settings)


def test_the_presence_penalty_lowers_each_marked_token():
    """ORT takes all of it from the first token."""
    barred = search("Sampling", "gpt", top_p=1.0, vocab_mask=ALLOWED)
    lowered = search("Sampling", "gpt", top_p=1.0, presence_penalty=1e6, presence_mask=np.tile(1 - ALLOWED, (2, 1)))
    assert_same(run_loadstone(*lowered), run_loadstone(*barred))


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"max_length": 4}, "max_length is 4, but must be from 5"),
        ({"num_beams": 0}, "num_beams is 0"),
        ({"num_return_sequences": 4}, "num_return_sequences is 4"),
        ({"repetition_penalty": 0.0}, "must be positive"),
        ({"vocab_mask": ALLOWED[1:]}, "vocab_mask"),
        ({"attention_mask": np.int32([[1]])}, "attention_mask"),
        ({"input_ids": np.int64(PROMPTS)}, "must be int32"),
        ({"input_ids": PROMPTS[:, :0]}, "must not be empty"),
        ({"input_ids": PROMPTS + VOCABULARY}, "out of range"),
        ({"vocab_size": VOCABULARY + 1}, "have only 90 tokens"),
        ({"model_type": 1}, "has no encoder"),
        ({"decoder": decoder()}, "must declare its past"),
        ({"decoder": graph(GPT.replace("Tanh", "Log"))}, "infinite or NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal(settings, phrase):
    with pytest.raises(loadstone.Error, match=rf'(?s)node "search" \(BeamSearch\): .*{phrase}'):
        run_loadstone(*search("BeamSearch", "gpt", **settings))


def test_a_search_can_be_cancelled():
    model, feed = search("BeamSearch", "t5", max_length=100_000, min_length=99_999)
    session, options = loadstone_session(model), loadstone.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(loadstone.Fail, match="cancelled"):
        session.run(None, feed, options)
