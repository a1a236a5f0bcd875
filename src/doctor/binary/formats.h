// The reader of each format. Each fills in what it has read before it throws Damage.
#pragma once

#include "doctor/binary/binary.h"

namespace loadstone::doctor {

void read_pe(Bytes& bytes, Binary& binary);
void read_elf(Bytes& bytes, Binary& binary);
void read_mach_o(Bytes& bytes, Binary& binary);

}  // namespace loadstone::doctor
