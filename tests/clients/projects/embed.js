// embed.js MODEL: prints MiniLM's output for one sentence.
const ort = require("onnxruntime-node");

async function main() {
  const session = await ort.InferenceSession.create(process.argv[2]);
  const ids = [101, 7592, 2088, 2003, 1037, 3231, 102];
  const tensor = (values) => new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [1, values.length]);
  const outputs = await session.run({
    input_ids: tensor(ids),
    attention_mask: tensor(ids.map(() => 1)),
    token_type_ids: tensor(ids.map(() => 0)),
  });
  console.log(outputs[session.outputNames[0]].data.join(" "));
}

main();
