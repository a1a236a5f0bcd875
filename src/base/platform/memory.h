#pragma once

#include <cstddef>
#include <cstdint>

namespace loadstone::platform {

// Memory for a program to hold by its address alone. Null if there is none. Except on Windows, `free` takes it too.
void* allocate_aligned(size_t bytes, size_t alignment);
void free_aligned(void* memory);

// Asks for large pages under this memory, which saves page faults and TLB misses. Only advice.
void prefer_large_pages(void* start, size_t bytes);

// Takes the pages that lie wholly inside this part of a mapped file out of the process's memory. They are read
// again if touched.
void drop_mapped_pages(const void* start, size_t bytes);

// The most physical memory that this program has had at once, in bytes.
int64_t peak_resident_bytes();

}  // namespace loadstone::platform
