"""Uses each package as its manual says, and saves its answers. Nothing here knows of Loadstone.

Arguments: the file to write, a Piper voice, MiniLM's folder and distilgpt2's.
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

answers_file, voice, minilm, gpt2 = map(Path, sys.argv[1:])
SENTENCES = ["The library would not load.", "Rain is expected over the hills tomorrow, clearing by the evening."]


def piper():
    from piper import PiperVoice, SynthesisConfig

    chunks = PiperVoice.load(voice).synthesize(SENTENCES[1], SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return {"sound": np.concatenate([chunk.audio_float_array for chunk in chunks])}


def silero_vad():
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    # Both runs hear the first one's speech.
    speech = answers_file.with_name("speech.npy")
    if not speech.exists():
        np.save(speech, answers["piper"]["sound"])
    sound, silence = np.load(speech), np.zeros(16000)
    resampled = np.interp(np.arange(0, len(sound), 22050 / 16000), np.arange(len(sound)), sound)
    audio, model = (
        torch.tensor(np.concatenate([silence, resampled, silence]), dtype=torch.float32),
        load_silero_vad(True),
    )
    return {"spans": get_speech_timestamps(audio, model), "chances": model.audio_forward(audio, 16000).numpy()}


def magika():
    from magika import Magika

    contents = [Path(__file__).read_bytes(), json.dumps({"sentences": SENTENCES * 9}, indent=2).encode()]
    results = [Magika().identify_bytes(content) for content in contents]
    return {"labels": [str(result.output.label) for result in results], "scores": np.array([r.score for r in results])}


def rapidocr():
    from PIL import Image, ImageDraw
    from rapidocr import RapidOCR

    page = Image.new("RGB", (640, 160), "white")
    ImageDraw.Draw(page).text((20, 20), f"{SENTENCES[0]}\nError 126", "black", font_size=40, spacing=24)
    result = RapidOCR()(np.array(page))
    return {"lines": list(result.txts), "boxes": result.boxes.tolist(), "scores": np.array(result.scores)}


def fastembed():
    from fastembed import TextEmbedding

    with tempfile.TemporaryDirectory() as folder:
        for file in (*minilm.glob("*.json"), minilm / "onnx" / "model.onnx"):
            Path(folder, file.name).write_bytes(file.read_bytes())
        model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", folder, specific_model_path=folder)
        return {"vectors": np.array(list(model.embed(SENTENCES)))}


def optimum():
    from optimum.onnxruntime import ORTModelForCausalLM, ORTModelForFeatureExtraction
    from transformers import AutoTokenizer, GPT2TokenizerFast

    found = {}
    batch = AutoTokenizer.from_pretrained(minilm)(SENTENCES, padding=True, return_tensors="pt")
    encoder = ORTModelForFeatureExtraction.from_pretrained(minilm, subfolder="onnx", file_name="model.onnx")
    tokenizer = GPT2TokenizerFast(tokenizer_file=str(gpt2 / "tokenizer.json"))
    generator = ORTModelForCausalLM.from_pretrained(gpt2, export=True)
    for bound in (False, True):
        encoder.use_io_binding = generator.use_io_binding = bound
        found[f"features {bound}"] = encoder(**batch).last_hidden_state.numpy()
        tokens = generator.generate(**tokenizer(SENTENCES[0], return_tensors="pt"), max_new_tokens=24, do_sample=False)
        found[f"text {bound}"] = tokenizer.decode(tokens[0])
    return found


def extensions():
    import onnx.parser
    from onnxruntime_extensions import OrtPyFunction, PyCustomOpDef, gen_processing_models, onnx_op
    from transformers import AutoTokenizer

    @onnx_op(op_type="Reverse", inputs=[PyCustomOpDef.dt_float], outputs=[PyCustomOpDef.dt_float])
    def reverse(x):
        return np.ascontiguousarray(x[::-1])

    tokenize = OrtPyFunction(gen_processing_models(AutoTokenizer.from_pretrained(minilm), pre_kwargs={})[0])
    in_python = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[3] x) => (float[3] y) { y = ai.onnx.contrib.Reverse(x) }'
    )
    return {
        "tokens": tokenize([SENTENCES[1]])[0].tolist(),
        "written in Python": OrtPyFunction(in_python)(np.float32([1, 2, 3])).tolist(),
    }


answers = {}
for use in (piper, silero_vad, magika, rapidocr, fastembed, optimum, extensions):
    answers[use.__name__] = use()
answers["libraries"] = {
    line.split("/")[-1] for line in Path("/proc/self/maps").read_text().splitlines() if ".so" in line
}
answers_file.write_bytes(pickle.dumps(answers))
