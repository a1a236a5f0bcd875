#pragma once

#include <string_view>
#include <vector>

#include "base/platform/cpu.h"
#include "kernels/kernel_table.h"

namespace loadstone::kernels {

const platform::Processor& processor();

// The tables that this processor can run, from the plain twins to the fastest.
std::vector<const KernelTable*> runnable_tables();

// The fastest runnable table at or below the instruction set `cap`. An empty cap means no limit.
const KernelTable& choose_table(std::string_view cap);

// The table of this process, chosen at first use with LOADSTONE_ISA as the cap.
const KernelTable& table();

}  // namespace loadstone::kernels
