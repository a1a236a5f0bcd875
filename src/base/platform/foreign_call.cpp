#include "base/platform/foreign_call.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <exception>

#include "base/format.h"

#if defined(_WIN32)
#include <windows.h>
#elif defined(__ELF__)
#include <dlfcn.h>
#include <unwind.h>

#include <csetjmp>
#endif

namespace loadstone::platform {
namespace {

// What was thrown. It is filled in where nothing may throw in turn, so it allocates nothing.
struct Thrown {
  bool happened = false;
  char text[2048];

  void set(const char* what) {
    happened = true;
    const size_t length = what != nullptr ? strnlen(what, sizeof text - 1) : 0;
    std::copy_n(what, length, text);
    text[length] = '\0';
  }
};

// For an exception whose runtime works with ours.
[[maybe_unused]] void call_catching(FunctionRef<void()> call, Thrown& thrown) {
  try {
    call();
  } catch (const std::exception& error) {
    thrown.set(error.what());
  } catch (...) {
    thrown.set(nullptr);
  }
}

#if defined(_WIN32)

// Visual C++ raises a structured exception, which MinGW's `catch (...)` does not see. Its parameters are a magic
// number, the object, and a description of its type, whose pointers are offsets from a fourth parameter on 64 bits.
constexpr DWORD kVisualCppException = 0xE06D7363;

struct ThrowInfo {
  uint32_t attributes, destructor, compatibility, catchable_types;
};

struct CatchableType {
  uint32_t properties, descriptor;
  int32_t offset, virtual_base_table;
};

struct TypeDescriptor {
  void *table, *spare;
  char name[1];
};

// Returns whether the exception is one of Visual C++. If so, the object is read and destroyed.
bool take_visual_cpp_exception(const EXCEPTION_RECORD& record, Thrown& thrown) {
  if (record.ExceptionCode != kVisualCppException || record.NumberParameters < 3) return false;
  thrown.set(nullptr);
  auto* object = reinterpret_cast<char*>(record.ExceptionInformation[1]);
  const auto* info = reinterpret_cast<const ThrowInfo*>(record.ExceptionInformation[2]);
  const uintptr_t base = record.NumberParameters > 3 ? record.ExceptionInformation[3] : 0;
  if (object == nullptr || info == nullptr) return true;

  const auto* list = reinterpret_cast<const uint32_t*>(base + info->catchable_types);
  for (uint32_t i = 1; i <= list[0]; ++i) {
    const auto& type = *reinterpret_cast<const CatchableType*>(base + list[i]);
    const char* name = reinterpret_cast<const TypeDescriptor*>(base + type.descriptor)->name;
    if (std::strcmp(name, ".?AVexception@std@@") != 0 || type.virtual_base_table >= 0) continue;
    using What = const char*(__thiscall*)(void*);
    void* exception = object + type.offset;
    thrown.set((*static_cast<What**>(exception))[1](exception));
  }
  if (info->destructor != 0) reinterpret_cast<void(__thiscall*)(void*)>(base + info->destructor)(object);
  return true;
}

#if defined(__i386__)

// MinGW has no __try for 32 bits, so this is a link of the thread's chain of handlers, made by hand.
struct HandlerLink {
  HandlerLink* next;
  EXCEPTION_DISPOSITION (*handler)(EXCEPTION_RECORD*, HandlerLink*, CONTEXT*, void*);
  Thrown* thrown;
  void* resume[5];
};

HandlerLink* first_link() {
  HandlerLink* link = nullptr;
  __asm__ volatile("movl %%fs:0, %0" : "=r"(link));
  return link;
}

void set_first_link(HandlerLink* link) { __asm__ volatile("movl %0, %%fs:0" : : "r"(link) : "memory"); }

EXCEPTION_DISPOSITION on_exception(EXCEPTION_RECORD* record, HandlerLink* link, CONTEXT*, void*) {
  constexpr DWORD kUnwinding = 0x6;
  if ((record->ExceptionFlags & kUnwinding) != 0 || !take_visual_cpp_exception(*record, *link->thrown))
    return ExceptionContinueSearch;
  // RtlUnwind runs the destructors in the frames above the link, and keeps none of the registers that a callee should.
  auto* unwind = &RtlUnwind;
  __asm__ volatile(
      "pushl %%eax; pushl %%ebp; pushl $0; pushl $0; pushl $0; pushl %%eax; call *%%ecx; popl %%ebp; popl %%eax"
      : "+a"(link), "+c"(unwind)
      :
      : "ebx", "edx", "esi", "edi", "memory", "cc");
  __builtin_longjmp(link->resume, 1);
}

[[gnu::noinline]] void call_guarded(FunctionRef<void()> call, Thrown& thrown) {
  HandlerLink link = {first_link(), on_exception, &thrown, {}};
  if (__builtin_setjmp(link.resume) == 0) {
    set_first_link(&link);
    call_catching(call, thrown);
  }
  set_first_link(link.next);
}

#else

#pragma clang diagnostic ignored "-Wlanguage-extension-token"

[[gnu::noinline]] void call_guarded(FunctionRef<void()> call, Thrown& thrown) {
  __try {
    call_catching(call, thrown);
  } __except (
      take_visual_cpp_exception(*static_cast<EXCEPTION_POINTERS*>(_exception_info())->ExceptionRecord, thrown)) {
  }
}

#endif

#elif defined(__ELF__) && UINTPTR_MAX > UINT32_MAX

// A `catch` would hand the thrower's unwinding context to our unwinder, which crashes if one is GCC's and the other
// LLVM's. So the catching frame has a personality routine of its own, which needs no context and leaves by longjmp.
struct Catcher {
  std::jmp_buf resume;
  _Unwind_Exception* volatile exception;
};
constinit thread_local Catcher* innermost_catcher = nullptr;

[[gnu::used]] _Unwind_Reason_Code stop_unwinding(int, _Unwind_Action actions, uint64_t, _Unwind_Exception* exception,
                                                 _Unwind_Context*) __asm__("loadstone_stop_unwinding");

_Unwind_Reason_Code stop_unwinding(int, _Unwind_Action actions, uint64_t, _Unwind_Exception* exception,
                                   _Unwind_Context*) {
  if ((actions & _UA_SEARCH_PHASE) != 0) return _URC_HANDLER_FOUND;
  if ((actions & _UA_HANDLER_FRAME) == 0) return _URC_CONTINUE_UNWIND;
  innermost_catcher->exception = exception;
  std::longjmp(innermost_catcher->resume, 1);
}

__attribute__((noinline, no_sanitize("address", "thread", "undefined"))) void catching_frame(
    FunctionRef<void()>* call) {
  __asm__ volatile(".cfi_personality 0x1b, loadstone_stop_unwinding");
  (*call)();
  __asm__ volatile("");  // A tail call would take the frame away.
}

// As the Itanium C++ ABI lays out std::type_info for a class with one base.
struct TypeInfo {
  const TypeInfo* const* table;
  const char* name;
  const TypeInfo* base;
};

// Null unless it is a std::exception by single inheritance. Types are told by name, since each runtime has its own.
const char* text_of(_Unwind_Exception* exception) {
  constexpr uint64_t kCppPrimary = 0x432B2B00;  // "C++\0", after the vendor's four letters.
  constexpr ptrdiff_t kTypeOffset = -80;        // Of __cxa_exception::exceptionType.
  if ((exception->exception_class & UINT32_MAX) != kCppPrimary) return nullptr;
  const auto* type = *reinterpret_cast<const TypeInfo* const*>(reinterpret_cast<char*>(exception) + kTypeOffset);
  while (std::strcmp(type->name, "St9exception") != 0) {
    if (std::strcmp(type->table[-1]->name, "N10__cxxabiv120__si_class_type_infoE") != 0) return nullptr;
    type = type->base;
  }
  void* object = exception + 1;
  return (*static_cast<const char* (***)(void*)>(object))[2](object);
}

// Through the thrower's own runtime if that is a shared library, which then also counts the exception as caught.
void finish(_Unwind_Exception* exception) {
  Dl_info thrower{};
  Dl_info owner{};
  void* runtime = dladdr(reinterpret_cast<void*>(exception->exception_cleanup), &thrower) != 0
                      ? dlopen(thrower.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                      : nullptr;
  void* begin = runtime != nullptr ? dlsym(runtime, "__cxa_begin_catch") : nullptr;
  void* end = runtime != nullptr ? dlsym(runtime, "__cxa_end_catch") : nullptr;
  if (begin != nullptr && end != nullptr && dladdr(begin, &owner) != 0 && owner.dli_fbase == thrower.dli_fbase) {
    reinterpret_cast<void* (*)(void*)>(begin)(exception);
    reinterpret_cast<void (*)()>(end)();
  } else if (exception->exception_cleanup != nullptr) {
    exception->exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, exception);
  }
  if (runtime != nullptr) dlclose(runtime);
}

[[gnu::noinline]] void call_guarded(FunctionRef<void()> call, Thrown& thrown) {
  Catcher catcher;
  catcher.exception = nullptr;
  Catcher* const outer = innermost_catcher;
  innermost_catcher = &catcher;
  if (setjmp(catcher.resume) == 0) catching_frame(&call);
  innermost_catcher = outer;
  if (catcher.exception == nullptr) return;
  thrown.set(text_of(catcher.exception));
  finish(catcher.exception);
}

#else

// On macOS, every runtime uses the system's unwinder.
void call_guarded(FunctionRef<void()> call, Thrown& thrown) { call_catching(call, thrown); }

#endif

}  // namespace

void call_foreign(FunctionRef<void()> call) {
  Thrown thrown;
  call_guarded(call, thrown);
  if (!thrown.happened) return;
  fail(ErrorCode::RuntimeException, "it threw an exception{}{}", thrown.text[0] != '\0' ? ": " : ".",
       printable(thrown.text));
}

}  // namespace loadstone::platform
