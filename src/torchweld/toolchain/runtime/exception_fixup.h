// Read after a precompiled header, for Windows. There, std::current_exception copies an exception
// with a constructor that clang notes when it parses a `throw`, and does not keep in the header
// (llvm-project#53486). The copy would be bitwise, and freed twice. So the throws are repeated.
#pragma clang system_header
#ifdef __cpp_exceptions
namespace torchweld_thrown {
template <class Exception, auto = sizeof(Exception)>
static auto again(Exception* exception) {
  if (exception) throw *exception;
}
static inline void again(...) {}
#define TORCHWELD_AGAIN(name) __if_exists(name) { again(reinterpret_cast<name*>(any)); }

static inline void noted(void* volatile any) {
  TORCHWELD_AGAIN(::python_error)
  __if_exists(::std) {
    TORCHWELD_AGAIN(::std::bad_any_cast)
    TORCHWELD_AGAIN(::std::bad_cast)
    TORCHWELD_AGAIN(::std::bad_variant_access)
    TORCHWELD_AGAIN(::std::format_error)
    TORCHWELD_AGAIN(::std::future_error)
    TORCHWELD_AGAIN(::std::out_of_range)
    TORCHWELD_AGAIN(::std::overflow_error)
    TORCHWELD_AGAIN(::std::range_error)
    __if_exists(::std::filesystem) { TORCHWELD_AGAIN(::std::filesystem::filesystem_error) }
  }
  __if_exists(::c10) {
    TORCHWELD_AGAIN(::c10::IndexError)
    TORCHWELD_AGAIN(::c10::NotImplementedError)
    TORCHWELD_AGAIN(::c10::TypeError)
  }
  __if_exists(::torch) {
    TORCHWELD_AGAIN(::torch::TypeError)
    __if_exists(::torch::jit) { TORCHWELD_AGAIN(::torch::jit::ErrorReport) }
  }
}

// These must be described in the object whether or not the file throws them.
__attribute__((used)) static inline void described(void* volatile any) {
  // The header has already given ValueError a faulty description; see exception_fixup.py.
  __if_exists(::c10) {
    __if_exists(::c10::ValueError) {
      struct Twin : ::c10::ValueError {};
      again(reinterpret_cast<Twin*>(any));
    }
  }
  // pybind11's own object throws these. It is linked later, so the linker keeps this file's.
  __if_exists(::std) {
    TORCHWELD_AGAIN(::std::bad_alloc)
    TORCHWELD_AGAIN(::std::bad_array_new_length)
    TORCHWELD_AGAIN(::std::bad_optional_access)
    TORCHWELD_AGAIN(::std::bad_weak_ptr)
    TORCHWELD_AGAIN(::std::invalid_argument)
    TORCHWELD_AGAIN(::std::runtime_error)
    TORCHWELD_AGAIN(::std::system_error)
  }
  __if_exists(::pybind11) {
    TORCHWELD_AGAIN(::pybind11::cast_error)
    TORCHWELD_AGAIN(::pybind11::error_already_set)
    TORCHWELD_AGAIN(::pybind11::import_error)
    TORCHWELD_AGAIN(::pybind11::index_error)
    TORCHWELD_AGAIN(::pybind11::key_error)
    TORCHWELD_AGAIN(::pybind11::reference_cast_error)
    TORCHWELD_AGAIN(::pybind11::stop_iteration)
    TORCHWELD_AGAIN(::pybind11::type_error)
    TORCHWELD_AGAIN(::pybind11::value_error)
  }
}
#undef TORCHWELD_AGAIN
}
#endif
