// One kernel, from the source that its PTX is made of.
#include "kernel.cu"

#define JOINED(a, b) a##b
#define SIMULATED(kernel) JOINED(simulated_, kernel)

static void run_thread(const void* parameters, const void* buffers) {
  Shader(parameters, *static_cast<const Buffers*>(buffers)).main();
}

extern "C" const SimulatedKernel SIMULATED(LOADSTONE_KERNEL) = {sizeof(Shader::Parameters), run_thread};
