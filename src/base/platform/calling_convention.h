#pragma once

// The convention of the system's own interfaces. It differs from the compiler's default only on 32-bit Windows.
#if defined(_WIN32) && defined(__i386__)
#define LOADSTONE_SYSTEM_CALL __stdcall
#else
#define LOADSTONE_SYSTEM_CALL
#endif

// Marks a C function that a shared library exports. On Windows, a .def file lists those.
#if defined(_WIN32)
#define LOADSTONE_C_EXPORT extern "C"
#else
#define LOADSTONE_C_EXPORT extern "C" __attribute__((visibility("default")))
#endif
