// Prints the highest scores of a model with one input: classify MODEL.onnx INPUT.npy
#include <loadstone/loadstone.h>

#include <algorithm>
#include <iostream>
#include <numeric>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: classify MODEL.onnx INPUT.npy\n";
    return 2;
  }
  try {
    const loadstone::Session session(argv[1]);
    const loadstone::Tensor input = loadstone::read_tensors(argv[2]).at(0).tensor;
    const std::vector<loadstone::Value> outputs = session.run({{session.inputs().at(0).name, input}});

    const std::span<const float> scores = outputs.at(0).tensor().elements<float>();
    std::vector<size_t> classes(scores.size());
    std::iota(classes.begin(), classes.end(), 0);
    std::ranges::stable_sort(classes, std::greater(), [&](size_t index) { return scores[index]; });
    classes.resize(std::min<size_t>(classes.size(), 5));
    for (const size_t index : classes) std::cout << "class " << index << ": " << scores[index] << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
