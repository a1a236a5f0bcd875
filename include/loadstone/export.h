#pragma once

// Marks what the shared library exports. Everything else is hidden.
#if defined(LOADSTONE_STATIC)
#define LOADSTONE_API
#elif defined(_WIN32) && defined(LOADSTONE_BUILDING)
#define LOADSTONE_API __declspec(dllexport)
#elif defined(_WIN32)
#define LOADSTONE_API __declspec(dllimport)
#else
#define LOADSTONE_API __attribute__((visibility("default")))
#endif
