// Decides where each node of a graph runs, and in what order, so that the device gets few parts and few copies.
#pragma once

#include <unordered_map>

#include "loadstone/gpu.h"
#include "ops/registry.h"
#include "runtime/provider.h"

namespace loadstone {

struct Seat {
  NodePlacement::Site site = NodePlacement::Site::Cpu;
  Claim claim;
  // Turns go in order. An even one is the CPU's. An odd one is a part, in which the host runs its nodes first.
  int turn = 0;

  bool is_on_device() const { return site == NodePlacement::Site::Device; }
  bool is_in_part() const { return turn % 2 == 1; }
};

using Seating = std::unordered_map<const Node*, Seat>;

// What to do with a group of connected nodes that the provider claims, none of which is heavy.
enum class LightGroups { ToDevice, ToCpuIfBesideIt, ToCpu };

Seating seat_nodes(const Graph& graph, const Registry& registry, const Provider& provider, LightGroups light_groups);

}  // namespace loadstone
