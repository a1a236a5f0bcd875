// The structs, callbacks and numbers that ORT's clients have compiled in. A test holds them to Microsoft's header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

#include "base/platform/calling_convention.h"

namespace loadstone::ort_api {

// The newest version whose functions are all in the table. kOrtRelease is the release that has it.
inline constexpr uint32_t kApiVersion = 31;

using PathCharacter = std::filesystem::path::value_type;

struct KernelContext;
struct KernelInfo;
struct KeyValuePairs;
struct MemoryInfo;
struct Options;
struct Status;
struct ThreadingOptions;
struct ValueHandle;

struct ApiBase {
  const void*(LOADSTONE_SYSTEM_CALL* get_api)(uint32_t version);
  const char*(LOADSTONE_SYSTEM_CALL* get_version_string)();
};

// A client's own may end after `info`, unless its version is as new as the field.
struct Allocator {
  static constexpr uint32_t kVersionWithStatistics = 23;

  uint32_t version;
  void*(LOADSTONE_SYSTEM_CALL* allocate)(Allocator*, size_t bytes);
  void(LOADSTONE_SYSTEM_CALL* free)(Allocator*, void* memory);
  const MemoryInfo*(LOADSTONE_SYSTEM_CALL* info)(const Allocator*);
  void*(LOADSTONE_SYSTEM_CALL* reserve)(Allocator*, size_t bytes);
  Status*(LOADSTONE_SYSTEM_CALL* get_statistics)(const Allocator*, KeyValuePairs**);
  void*(LOADSTONE_SYSTEM_CALL* allocate_on_stream)(Allocator*, size_t bytes, void* stream);
  Status*(LOADSTONE_SYSTEM_CALL* shrink)(Allocator*);
};

enum class Presence : int32_t { Required, Optional, Variadic };

// A client's own ends with the last field of its version. The fields after `end_version` are hints that we do not use.
struct CustomOp {
  static constexpr uint32_t kVersionWithOptional = 8;
  static constexpr uint32_t kVersionWithVariadic = 14;
  static constexpr uint32_t kVersionWithStatus = 16;
  static constexpr uint32_t kVersionWithOpsets = 17;

  uint32_t version;
  void*(LOADSTONE_SYSTEM_CALL* create_kernel)(const CustomOp*, const void* api, const KernelInfo*);
  const char*(LOADSTONE_SYSTEM_CALL* name)(const CustomOp*);
  const char*(LOADSTONE_SYSTEM_CALL* provider)(const CustomOp*);
  int32_t(LOADSTONE_SYSTEM_CALL* input_type)(const CustomOp*, size_t index);
  size_t(LOADSTONE_SYSTEM_CALL* input_count)(const CustomOp*);
  int32_t(LOADSTONE_SYSTEM_CALL* output_type)(const CustomOp*, size_t index);
  size_t(LOADSTONE_SYSTEM_CALL* output_count)(const CustomOp*);
  void(LOADSTONE_SYSTEM_CALL* compute)(void* kernel, KernelContext*);
  void(LOADSTONE_SYSTEM_CALL* destroy_kernel)(void* kernel);
  Presence(LOADSTONE_SYSTEM_CALL* input_presence)(const CustomOp*, size_t index);
  Presence(LOADSTONE_SYSTEM_CALL* output_presence)(const CustomOp*, size_t index);
  int32_t(LOADSTONE_SYSTEM_CALL* input_memory_type)(const CustomOp*, size_t index);
  int(LOADSTONE_SYSTEM_CALL* least_variadic_inputs)(const CustomOp*);
  int(LOADSTONE_SYSTEM_CALL* variadic_inputs_are_alike)(const CustomOp*);
  int(LOADSTONE_SYSTEM_CALL* least_variadic_outputs)(const CustomOp*);
  int(LOADSTONE_SYSTEM_CALL* variadic_outputs_are_alike)(const CustomOp*);
  Status*(LOADSTONE_SYSTEM_CALL* create_kernel_or_fail)(const CustomOp*, const void* api, const KernelInfo*,
                                                        void** kernel);
  Status*(LOADSTONE_SYSTEM_CALL* compute_or_fail)(void* kernel, KernelContext*);
  Status*(LOADSTONE_SYSTEM_CALL* infer_shapes)(const CustomOp*, void* context);
  int(LOADSTONE_SYSTEM_CALL* start_version)(const CustomOp*);
  int(LOADSTONE_SYSTEM_CALL* end_version)(const CustomOp*);
};

using LoggingFunction = void(LOADSTONE_SYSTEM_CALL*)(void* state, int32_t level, const char* category, const char* id,
                                                     const char* location, const char* text);
using RegisterFunction = Status*(LOADSTONE_SYSTEM_CALL*)(Options*, const ApiBase*);
// Microsoft's header gives these two the compiler's default convention.
using RunCallback = void (*)(void* state, ValueHandle** outputs, size_t count, Status*);
using LoopBody = void (*)(void* state, size_t index);

// The first fields of the older structs of options, which are all that mean something to us.
struct CudaOptions {
  int device_id;
  int convolution_search;
  size_t gpu_mem_limit;
  int arena_extend_strategy;
  int do_copy_in_default_stream;
  int has_user_compute_stream;
  void* user_compute_stream;
};

struct TensorRtOptions {
  int device_id;
  int has_user_compute_stream;
  void* user_compute_stream;
};

struct DirectMlOptions {
  int32_t preference;  // 1 for high performance, and 2 for minimum power.
  uint32_t filter;     // Bit 0 allows GPUs, and bit 1 NPUs.
};

struct EnvironmentOptions {
  uint32_t version;
  int32_t log_level;
  const char* log_id;
  LoggingFunction logging_function;
  void* logging_state;
  const ThreadingOptions* threading;
  const KeyValuePairs* configuration;
};

enum class OnnxType : int32_t { Unknown, Tensor, Sequence, Map, Opaque, SparseTensor, Optional };
enum class AttributeType : int32_t { Undefined, Int, Ints, Float, Floats, String, Strings, Graph, Tensor };
enum class DeviceType : int32_t { Cpu, Gpu, Fpga, Npu };
enum class HardwareType : int32_t { Cpu, Gpu, Npu };
enum class AllocatorType : int32_t { Device, Arena, ReadOnly };
enum class MemoryType : int32_t { CpuInput = -2, CpuOutput = -1, Default = 0 };
enum class DeviceMemoryType : int32_t { Default = 0, HostAccessible = 5 };

}  // namespace loadstone::ort_api
