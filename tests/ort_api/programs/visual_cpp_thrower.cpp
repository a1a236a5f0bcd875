// A library whose RegisterCustomOps throws as Visual C++ does. It includes no header, so it needs no Windows SDK.

// NOLINTBEGIN(readability-identifier-naming): these names are the standard's and ORT's.
namespace std {

// Laid out as in Visual C++.
class exception {
 public:
  virtual ~exception() = default;
  virtual const char* what() const = 0;
};

}  // namespace std

namespace {

char text[] = "thrown by Visual C++";

struct Failure : std::exception {
  const char* what() const override { return text; }
};

}  // namespace

void operator delete(void*, decltype(sizeof 0)) noexcept {}

#ifdef _WIN32
extern "C" __declspec(dllexport) void* __stdcall RegisterCustomOps(void*, const void*) { throw Failure(); }
#endif
// NOLINTEND(readability-identifier-naming)
