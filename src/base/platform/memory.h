#pragma once

#include <cstddef>

namespace loadstone::platform {

// Asks for large pages under this memory, which saves page faults and TLB misses. Only advice.
void prefer_large_pages(void* start, size_t bytes);

// Takes the pages that lie wholly inside this part of a mapped file out of the process's memory. They are read
// again if touched.
void drop_mapped_pages(const void* start, size_t bytes);

}  // namespace loadstone::platform
