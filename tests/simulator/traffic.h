// Counts the bytes that kernels read, in the sectors of 32 that a GPU's memory moves.
#pragma once

#include <string>

namespace simulator {

void end_reads_of_block();

// Adds a line to the file LOADSTONE_SIMULATED_TRAFFIC, if that is set: the name, the launch's blocks, the bytes that it
// has read at least once, and the sum of those that each block has.
void end_reads_of_launch(const std::string& name, unsigned blocks);

}  // namespace simulator
