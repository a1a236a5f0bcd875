import ai.onnxruntime.*;
import java.util.Map;

/** Embed MODEL: prints MiniLM's output for one sentence. */
public class Embed {
  public static void main(String[] arguments) throws OrtException {
    OrtEnvironment env = OrtEnvironment.getEnvironment();
    OrtEnvironment.getAvailableProviders();
    Map<String, OnnxTensor> inputs = Map.of(
        "input_ids", OnnxTensor.createTensor(env, new long[][] {{101, 7592, 2088, 2003, 1037, 3231, 102}}),
        "attention_mask", OnnxTensor.createTensor(env, new long[][] {{1, 1, 1, 1, 1, 1, 1}}),
        "token_type_ids", OnnxTensor.createTensor(env, new long[1][7]));
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      options.setIntraOpNumThreads(2);
      try (OrtSession session = env.createSession(arguments[0], options); OrtSession.Result result = session.run(inputs)) {
        session.getInputInfo();
        session.getMetadata();
        for (float[] token : ((float[][][]) result.get(0).getValue())[0]) {
          for (float number : token) System.out.print(number + " ");
        }
      }
    }
  }
}
