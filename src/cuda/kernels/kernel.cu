// Makes a kernel of the shader LOADSTONE_SHADER, with the entry LOADSTONE_KERNEL.
//
// The shader becomes a struct, of which each thread has one. So its variables are that thread's, as in GLSL. Its
// functions are inlined, which leaves the members in registers.
#include "machine.h"

#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)

#include "glsl.h"
#include "instructions.h"
#include "matrices.h"

#define LOADSTONE_IN_SHADER
#include "interface.h"
#include "target.glsl"

struct Buffers {
  void* slots[kMostBuffers];
};

namespace {

// These use nothing of a thread's, so they stay outside the struct.
#include "functions.glsl"

struct Invocation {
  const void* parameters;
  const Buffers& buffers;
};

struct Shader : Invocation {
  Shader(const void* given_parameters, const Buffers& given_buffers) : Invocation{given_parameters, given_buffers} {}

#include LOADSTONE_SHADER
};

}  // namespace

#pragma clang attribute pop

KERNEL_ENTRY void LOADSTONE_KERNEL(const Shader::Parameters parameters, const Buffers buffers) {
  Shader(&parameters, buffers).main();
}
