// In GCC 12, shared_ptr calls __to_address unqualified, and so also finds the one in cuda::std.
#include <type_traits>
#include <bits/ptr_traits.h>

namespace std {
template <class Pointer>
constexpr auto __own_to_address(const Pointer& pointer) noexcept {
  return std::__to_address(pointer);
}
}  // namespace std

#define __to_address __own_to_address
#include <memory>
#undef __to_address
