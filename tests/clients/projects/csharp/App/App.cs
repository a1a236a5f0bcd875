using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;

// Each command prints one line of numbers.
static class App
{
    static int Main(string[] arguments)
    {
        try
        {
            IEnumerable<float> numbers = arguments[0] switch
            {
                "embed" => Embed(arguments[1]),
                "classify" => Classify(arguments[1]),
                "host" => Host(arguments[1], arguments[2]),
                _ => Paint(arguments[1], arguments[2], arguments[3]),
            };
            Console.WriteLine(string.Join(" ", numbers));
            return 0;
        }
        catch (OnnxRuntimeException error)
        {
            Console.WriteLine(error.Message);
            return 1;
        }
    }

    static NamedOnnxValue Input<T>(string name, T[] values, params int[] shape) =>
        NamedOnnxValue.CreateFromTensor(name, new DenseTensor<T>(values, shape));

    // Through OrtValue and an asynchronous run.
    static float[] Embed(string model)
    {
        using var session = new InferenceSession(model);
        long[] ids = { 101, 7592, 2088, 2003, 1037, 3231, 102 };
        var inputs = new[] { ids, ids.Select(_ => 1L).ToArray(), new long[7] }
            .Select(values => OrtValue.CreateTensorValueFromMemory(values, new long[] { 1, 7 })).ToArray();
        var result = new float[7 * session.OutputMetadata[session.OutputNames[0]].Dimensions[2]];
        using var output = OrtValue.CreateTensorValueFromMemory(result, new long[] { 1, 7, result.Length / 7 });
        string[] names = { "input_ids", "attention_mask", "token_type_ids" };
        session.RunAsync(new RunOptions(), names, inputs, session.OutputNames, new[] { output }).Wait();
        return result;
    }

    // For each of 800 rows, its label and then its probabilities by position. 8 threads share the session.
    static IEnumerable<float> Classify(string model)
    {
        using var session = new InferenceSession(model);
        var rows = new float[800][];
        var threads = Enumerable.Range(0, 8).Select(first => new Thread(() =>
        {
            for (int row = first; row < rows.Length; row += 8)
            {
                float[] features = Enumerable.Range(1, 4).Select(column => row * column % 23 / 4f).ToArray();
                using var results = session.Run(new[] { Input("input", features, 1, 4) });
                var probabilities = results[1].AsEnumerable<NamedOnnxValue>().First().AsDictionary<long, float>();
                rows[row] = probabilities.Values.Prepend(results[0].AsTensor<long>()[0]).ToArray();
            }
        })).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        return rows.SelectMany(row => row);
    }

    // Runs a model on a plug-in's device, and unregisters the plug-in.
    static float[] Host(string model, string plugin)
    {
        var environment = OrtEnv.Instance();
        environment.RegisterExecutionProviderLibrary("toy device", plugin);
        float[] result;
        using (var options = new SessionOptions())
        {
            var devices = environment.GetEpDevices().Where(device => device.EpVendor == "Toys").ToList();
            options.AppendExecutionProvider(environment, devices, new Dictionary<string, string> { ["flavour"] = "mint" });
            using var session = new InferenceSession(model, options);
            using var results = session.Run(new[] { Input("x", new float[] { 1, -2, 3 }, 3) });
            result = results[0].AsEnumerable<float>().ToArray();
        }
        environment.UnregisterExecutionProviderLibrary("toy device");
        return result;
    }

    // Stable Diffusion's steps: tokenize, encode, denoise with guidance, decode.
    static float[] Paint(string folder, string extensions, string provider)
    {
        using var options = new SessionOptions();
        if (provider == "cuda")
        {
            using var cuda = new OrtCUDAProviderOptions();
            cuda.UpdateOptions(new() { ["device_id"] = "0", ["cudnn_conv_algo_search"] = "HEURISTIC" });
            options.AppendExecutionProvider_CUDA(cuda);
        }
        if (provider == "directml") options.AppendExecutionProvider_DML(0);
        options.AppendExecutionProvider_CPU();
        options.EnableMemoryPattern = false;
        options.RegisterCustomOpLibraryV2(extensions, out _);

        T[] Run<T>(string part, params NamedOnnxValue[] inputs)
        {
            using var session = new InferenceSession($"{folder}/{part}.onnx", options);
            using var results = session.Run(inputs);
            return results[0].AsEnumerable<T>().ToArray();
        }

        long[] ids = Run<long>("tokenizer", Input("text", new[] { "", "the cat on the mat" }, 2));
        float[] text = Run<float>("text_encoder", Input("input_ids", ids.Select(id => (int)id).ToArray(), 2, 77));
        float[] latent = Enumerable.Range(0, 4 * 8 * 8).Select(i => (float)Math.Sin(i * i)).ToArray();
        // With random weights, late times and long steps magnify rounding: from time 900 with steps of 0.3, a change in
        // the time's last bit moves ONNX Runtime's own picture by 0.3%. Here it moves it by 0.002%.
        foreach (float time in new[] { 9f, 4f })
        {
            float[] noise = Run<float>("unet", Input("sample", latent.Concat(latent).ToArray(), 2, 4, 8, 8),
                Input("timestep", new[] { time, time }, 2), Input("encoder_hidden_states", text, 2, 77, text.Length / 154));
            int half = latent.Length;
            latent = latent.Select((value, i) => value - 0.1f * (noise[i] + 7.5f * (noise[half + i] - noise[i]))).ToArray();
        }
        return Run<float>("decoder", Input("latent_sample", latent, 1, 4, 8, 8));
    }
}
