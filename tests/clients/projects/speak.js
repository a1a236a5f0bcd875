// speak.js MODEL TOKENS ESPEAK_DATA FILE: writes a sentence in a Piper voice, as raw floats, without noise.
const fs = require("fs");
const sherpa = require("sherpa-onnx-node");

const [model, tokens, dataDir, file] = process.argv.slice(2);
// A scale of 0 would mean the default.
const vits = { model, tokens, dataDir, noiseScale: 1e-20, noiseScaleW: 1e-20 };
const speaker = new sherpa.OfflineTts({ model: { vits, numThreads: 2 } });
const { samples } = speaker.generate({ text: "The library loads on the first try.", sid: 0, speed: 1 });
fs.writeFileSync(file, Buffer.from(Float32Array.from(samples).buffer));
