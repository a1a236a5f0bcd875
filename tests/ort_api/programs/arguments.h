// A `main` whose arguments are paths as ORT takes them: UTF-16 on Windows.
#pragma once

#include <onnxruntime_c_api.h>

#ifdef _WIN32
#define MAIN wmain
#else
#define MAIN main
#endif
