// Loops that do nothing but the one thing that limits a kernel. They share no code with the kernels.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace loadstone::bench {

// Each runs for about a millisecond with this instruction set, and returns how many multiply-adds that was.
double multiply_floats(std::string_view instruction_set);
// 0 where the instruction set has no dot product of bytes.
double multiply_bytes(std::string_view instruction_set);

// Brings every cache line in, as four streams. Returns the bytes.
double read_memory(std::span<const std::byte> memory);

}  // namespace loadstone::bench
