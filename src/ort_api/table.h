// Turns C++ functions into the entries of ORT's tables. A function is a lambda without captures:
//
// - A reference, a std::string_view or a std::filesystem::path stands for a pointer that must not be null.
// - Where the slot returns a status, the lambda throws instead. What it returns goes to the slot's last argument, and
//   a std::unique_ptr passes its object to the caller.
// - Any other slot returns what the lambda does, and zero if that throws.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include "ort_api/abi.h"
#include "ort_api/slots.h"
#include "ort_api/status.h"

namespace loadstone::ort_api {
namespace detail {

[[noreturn]] void fail_null(Slot slot, size_t argument);

template <class T>
T* non_null(T* pointer, Slot slot, size_t argument) {
  if (pointer == nullptr) fail_null(slot, argument);
  return pointer;
}

template <class T>
struct Parameter {
  using InC = T;
  static T from(T value, Slot, size_t) { return value; }
};

template <class T>
struct Parameter<T&> {
  using InC = T*;
  static T& from(T* pointer, Slot slot, size_t argument) { return *non_null(pointer, slot, argument); }
};

template <>
struct Parameter<std::string_view> {
  using InC = const char*;
  static std::string_view from(InC text, Slot slot, size_t argument) { return non_null(text, slot, argument); }
};

template <>
struct Parameter<const std::filesystem::path&> {
  using InC = const PathCharacter*;
  static std::filesystem::path from(InC text, Slot slot, size_t argument) { return non_null(text, slot, argument); }
};

template <class T>
T for_caller(T value) {
  return value;
}

template <class T>
T* for_caller(std::unique_ptr<T> object) {
  return object.release();
}

template <Slot Which, class Lambda, class Call = decltype(&Lambda::operator()), class Indices = void>
struct Entry;

template <Slot Which, class Lambda, class Result, class... Args>
struct Entry<Which, Lambda, Result (Lambda::*)(Args...) const>
    : Entry<Which, Lambda, Result(Args...), std::index_sequence_for<Args...>> {};

template <Slot Which, class Lambda, class Result, class... Args, size_t... Indices>
struct Entry<Which, Lambda, Result(Args...), std::index_sequence<Indices...>> {
  static constexpr SlotDescription kSlot = kSlots[index_of(Which)];
  static constexpr bool kReportsErrors = kSlot.result() == 's' && !std::is_same_v<Result, Status*>;
  static constexpr bool kHasOutput = kReportsErrors && !std::is_void_v<Result>;
  static_assert(kSlot.arguments().size() == sizeof...(Args) + kHasOutput, "The slot has another number of arguments.");
  static_assert((has_letter<typename Parameter<Args>::InC>(kSlot.arguments()[Indices]) && ...),
                "An argument of the slot has another type.");

  static Result call(typename Parameter<Args>::InC... args) {
    return Lambda()(Parameter<Args>::from(args, Which, Indices)...);
  }

  static Status* LOADSTONE_SYSTEM_CALL with_status(typename Parameter<Args>::InC... args) noexcept try {
    call(args...);
    return nullptr;
  } catch (...) {
    return status_of_exception();
  }

  template <class Output>
  static Status* LOADSTONE_SYSTEM_CALL with_output(typename Parameter<Args>::InC... args, Output* output) noexcept try {
    non_null(output, Which, sizeof...(Args));
    *output = static_cast<Output>(for_caller(call(args...)));
    return nullptr;
  } catch (...) {
    return status_of_exception();
  }

  static Result LOADSTONE_SYSTEM_CALL with_result(typename Parameter<Args>::InC... args) noexcept try {
    return call(args...);
  } catch (...) {
    return Result();
  }

  static constexpr auto function() {
    if constexpr (kHasOutput) {
      constexpr char kLetter = static_cast<char>(kSlot.arguments().back() - 'A' + 'a');
      using Given = decltype(for_caller(std::declval<Result>()));
      static_assert((kLetter == 'p') == std::is_pointer_v<Given>, "The slot's output has another type.");
      return &with_output<std::conditional_t<kLetter == 'p', Given, TypeOfLetter<kLetter>>>;
    } else if constexpr (kReportsErrors) {
      return &with_status;
    } else {
      static_assert(kSlot.result() == 's' || has_letter<Result>(kSlot.result()), "The slot returns another type.");
      return &with_result;
    }
  }
};

// Has the slot's signature, reads none of its arguments, and returns what `Answer` does.
template <Slot Which, auto Answer, class Indices = std::make_index_sequence<kSlots[index_of(Which)].arguments().size()>>
struct FixedEntry;

template <Slot Which, auto Answer, size_t... Indices>
struct FixedEntry<Which, Answer, std::index_sequence<Indices...>> {
  static constexpr SlotDescription kSlot = kSlots[index_of(Which)];
  using Result = TypeOfLetter<kSlot.result()>;

  static Result LOADSTONE_SYSTEM_CALL function(TypeOfLetter<kSlot.arguments()[Indices]>...) noexcept {
    if constexpr (kSlot.result() == 's') {
      return Answer(Which);
    } else {
      return Result();
    }
  }
};

inline Status* success(Slot) noexcept { return nullptr; }

}  // namespace detail

class Table {
 public:
  using Function = void (*)();

  template <Slot Which, class Lambda>
  void add(Lambda) {
    set(Which, detail::Entry<Which, Lambda>::function());
  }

  // For slots that delete an object of type T. They take null too.
  template <Slot Which, class T>
  void release() {
    add<Which>([](T* object) { delete object; });
  }

  // For settings that cannot change a result, and mean nothing to our engine. They succeed and do nothing.
  template <Slot... Which>
  void ignore() {
    (set(Which, &detail::FixedEntry<Which, detail::success>::function), ...);
  }

  template <class Pointer>
  void set(Slot slot, Pointer function) {
    functions_[index_of(slot)] = reinterpret_cast<Function>(function);
  }

  Function operator[](size_t index) const { return functions_[index]; }

 private:
  std::array<Function, kSlotCount> functions_{};
};

// Each is in the file of its subject.
void add_status_functions(Table& table);
void add_environment_functions(Table& table);
void add_key_value_functions(Table& table);
void add_memory_functions(Table& table);
void add_type_functions(Table& table);
void add_tensor_functions(Table& table);
void add_string_functions(Table& table);
void add_container_functions(Table& table);
void add_sparse_functions(Table& table);
void add_option_functions(Table& table);
void add_provider_functions(Table& table);
void add_device_functions(Table& table);
void add_session_functions(Table& table);
void add_metadata_functions(Table& table);
void add_run_option_functions(Table& table);
void add_run_functions(Table& table);
void add_binding_functions(Table& table);
void add_custom_domain_functions(Table& table);
void add_kernel_info_functions(Table& table);
void add_kernel_context_functions(Table& table);
void add_attribute_functions(Table& table);
void add_standalone_operator_functions(Table& table);
void add_model_part_functions(Table& table);
void add_model_editor_functions(Table& table);
void add_assignment_functions(Table& table);
void add_compilation_functions(Table& table);
void add_hardware_functions(Table& table);
void add_plugin_registry_functions(Table& table);
void add_plugin_memory_functions(Table& table);
void add_graph_view_functions(Table& table);
void add_schema_functions(Table& table);
void add_kernel_registry_functions(Table& table);
void add_claim_functions(Table& table);
void add_selection_functions(Table& table);
void add_compiled_model_functions(Table& table);

}  // namespace loadstone::ort_api
