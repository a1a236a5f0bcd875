// A provider's plug-in on Microsoft's header, which runs Add, Mul and Neg. TOY_TRACE names a file for its trace.
//
// The words after the first in its registered name say how it behaves:
//   kernels           It registers kernels. Otherwise it compiles groups of nodes.
//   device            It has memory and streams of its own.
//   cuda              With device: the memory is that of CUDA's first device, and it answers to TensorRT's name.
//   npu               Its device is an NPU.
//   borrows           It has the runtime pass the weights to each run.
//   other             It is for another chip, and so refuses the first one's compiled models.
//   greedy            It claims all its nodes as one group, even if that makes a cycle.
//   idle              It makes no outputs.
//   older, newer      It is for another version of the interface.
//   asks              It calls a function that only a later version has.
//   fails:F, throws:F Its function F returns an error, or throws.
#include "toy/provider.h"

namespace toy {
namespace {

uint32_t vendor() { return is("cuda") ? 0x10DE : 0x7071; }

struct Factory : OrtEpFactory {
  Factory() : OrtEpFactory{is("older") ? 22U : is("newer") ? 99U : ORT_API_VERSION} {
    set(GetName, [](auto*) { return provider_name(); });
    set(GetVendor, [](auto*) { return "Toys"; });
    set(GetVendorId, [](auto*) { return vendor(); });
    set(GetVersion, [](auto*) { return "1.2.3"; });
    set(GetSupportedDevices, [](auto* self, auto* hardware, size_t count, auto** devices, size_t, size_t* made) {
      return answer("GetSupportedDevices", [&] {
        devices[0] = static_cast<Factory*>(self)->make_device({hardware, hardware + count});
        *made = 1;
      });
    });
    set(CreateEp, [](auto*, auto*, auto*, size_t, auto* options, auto*, auto** made) {
      return answer("CreateEp", [&] { *made = new Provider(Ort::ConstSessionOptions(options)); });
    });
    set(ReleaseEp, [](auto*, auto* provider) {
      trace("ReleaseEp");
      delete static_cast<Provider*>(provider);
    });
    set(ValidateCompiledModelCompatibilityInfo, [](auto*, auto*, size_t, const char* info, auto* verdict) {
      return answer("ValidateCompiledModelCompatibilityInfo", [&] {
        *verdict = info == compatibility() ? OrtCompiledModelCompatibility_EP_SUPPORTED_OPTIMAL
                                           : OrtCompiledModelCompatibility_EP_UNSUPPORTED;
      });
    });
    offer_memory();
  }
  Factory(const Factory&) = delete;
  Factory& operator=(const Factory&) = delete;
  ~Factory() {
    if (own_hardware != nullptr) Ort::GetEpApi().ReleaseHardwareDevice(own_hardware);
  }

  void offer_memory() {
    set(CreateAllocator, [](auto* self, auto*, auto*, auto** made) {
      return answer("CreateAllocator", [&] { *made = new Allocator(static_cast<Factory*>(self)->memory); });
    });
    set(ReleaseAllocator, [](auto*, auto* allocator) {
      trace("ReleaseAllocator");
      delete static_cast<Allocator*>(allocator);
    });
    set(CreateDataTransfer, [](auto* self, auto** made) {
      return answer("CreateDataTransfer",
                    [&] { *made = is("device") ? new Transfer(static_cast<Factory*>(self)->memory) : nullptr; });
    });
    set(IsStreamAware, [](auto*) { return is("device"); });
    set(CreateSyncStreamForDevice,
        [](auto*, auto*, auto*, auto** made) { return answer("CreateStream", [&] { *made = new Stream; }); });
  }

  OrtEpDevice* make_device(const std::vector<const OrtHardwareDevice*>& offered) {
    if (is("npu")) {
      Ort::ThrowOnError(
          Ort::GetEpApi().CreateHardwareDevice(OrtHardwareDeviceType_NPU, vendor(), 7, "Toys", nullptr, &own_hardware));
    }
    const auto is_cpu = [](auto* one) { return Ort::ConstHardwareDevice(one).Type() == OrtHardwareDeviceType_CPU; };
    Ort::ConstHardwareDevice hardware(is("npu") ? own_hardware : *std::find_if(offered.begin(), offered.end(), is_cpu));
    Ort::KeyValuePairs metadata, options;
    metadata.Add("chip", compatibility().c_str());
    options.Add("flavour", "plain");
    Ort::EpDevice device(*this, hardware, metadata.GetConst(), options.GetConst());
    if (is("device")) Ort::ThrowOnError(Ort::GetEpApi().EpDevice_AddAllocatorInfo(device, memory));
    return device.release();
  }

  Ort::MemoryInfo memory{"Toy", OrtMemoryInfoDeviceType_GPU, vendor(), 0, OrtDeviceMemoryType_DEFAULT,
                         0,     OrtDeviceAllocator};
  OrtHardwareDevice* own_hardware = nullptr;
};

// As a plug-in does that is built on a later header, and uses a function of that.
void call_a_newer_function() {
  using Function = OrtStatus*(ORT_API_CALL*)();
  Ort::ThrowOnError(reinterpret_cast<const Function*>(&Ort::GetEpApi())[100]());
}

}  // namespace
}  // namespace toy

// NOLINTBEGIN(readability-identifier-naming): the interface gives these names.
extern "C" [[gnu::visibility("default")]] OrtStatus* CreateEpFactories(const char* name, const OrtApiBase* base,
                                                                       const OrtLogger*, OrtEpFactory** factories,
                                                                       size_t, size_t* count) {
  const char* file = std::getenv("TOY_TRACE");
  toy::registered_as = name;
  toy::trace_file = file != nullptr ? file : "";
  Ort::InitApi(base->GetApi(toy::is("newer") ? 99 : ORT_API_VERSION));
  return toy::answer("CreateEpFactories", [&] {
    if (toy::is("asks")) toy::call_a_newer_function();
    factories[0] = new toy::Factory;
    *count = 1;
  });
}

extern "C" [[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<toy::Factory*>(factory);
  return toy::answer("ReleaseEpFactory", [] {});
}
// NOLINTEND(readability-identifier-naming)
