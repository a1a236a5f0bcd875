// How far a session holds a model, and its caller, to the shapes that the model declares.
#pragma once

#include <span>

#include "graph/graph.h"

namespace loadstone {

// What a main graph that has just been read declares about its outputs and inner values.
std::vector<ValueInfo> declared_values(const Graph& graph);

// Throws if a hint contradicts what is declared for the value of that name.
void require_declared_shapes(const Graph& graph, std::span<const ValueInfo> declared);

// Whether a rewrite may rely on the rank of this input, or of a value that is computed from it.
bool rewrites_rely_on_rank(const Variable& input);
// The same for any value. Axes may then be reordered around an input that is taken for a scalar.
bool rewrites_rely_on_rank(const Graph& graph);

}  // namespace loadstone
