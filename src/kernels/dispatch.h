#pragma once

#include <string_view>
#include <vector>

#include "base/platform/cpu.h"
#include "kernels/integer_table.h"

namespace loadstone::kernels {

const platform::Processor& processor();

// The tables that this processor can run, from the plain twins to the fastest.
std::vector<const KernelTable*> runnable_tables();
std::vector<const IntegerTable*> runnable_integer_tables();

// The fastest runnable table at or below the instruction set `cap`. An empty cap means no limit.
const KernelTable& choose_table(std::string_view cap);

// The tables of this process, chosen at first use with LOADSTONE_ISA as the cap.
const KernelTable& table();
// Its name is that of the instruction set, since some sets differ only here.
const IntegerTable& integer_table();

}  // namespace loadstone::kernels
