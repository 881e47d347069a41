// Stands before ATen/core/ivalue_inl.h for Windows. That header marks its classes for export from
// whichever DLL includes it, so each file would compile all their methods, which nobody imports.
#if defined(C10_EXPORT) && !defined(CAFFE2_BUILD_MAIN_LIB) && !defined(C10_BUILD_MAIN_LIB)
#pragma push_macro("C10_EXPORT")
#undef C10_EXPORT
#define C10_EXPORT
#include_next <ATen/core/ivalue_inl.h>
#pragma pop_macro("C10_EXPORT")
#else
#include_next <ATen/core/ivalue_inl.h>
#endif
