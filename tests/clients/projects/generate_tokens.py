"""Prints the tokens that onnxruntime-genai generates with the named folder's model, and its library."""

import json
import os
import sys
from pathlib import Path

import onnxruntime_genai as genai

model = genai.Model(sys.argv[1])
settings = genai.GeneratorParams(model)
settings.set_search_options(max_length=40, do_sample=False)
generator = genai.Generator(model, settings)
generator.append_tokens([5, 17, 42, 8])
while not generator.is_done():
    generator.generate_next_token()
print(json.dumps([generator.get_sequence(0).tolist(), Path(os.environ["ORT_LIB_PATH"]).name]))
