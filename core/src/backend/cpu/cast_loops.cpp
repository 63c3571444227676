#include <cstring>

#include "backend/cpu/loops.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

template <class From, class To>
void cast(void* out, const void* a, const void* /*b*/, const void* /*c*/, Index granules) {
  constexpr bool tuned = (ops::is_same<From, float> && !ops::is_integer<To>) ||
                         ops::is_same<To, float> || ops::is_same<To, std::int64_t>;
  for_each_element<tuned && !ops::is_complex<From> && !ops::is_complex<To>>(granules, [=](Index i) {
    static_cast<Stored<To>*>(out)[i] =
        ops::convert<To>(static_cast<From>(static_cast<const Stored<From>*>(a)[i]));
  });
}

}  // namespace

Loop cast_loop(DType from, DType to) {
  return dispatch(from, [to]<class From>() {
    return dispatch(to, []<class To>() -> Loop { return cast<From, To>; });
  });
}

void convert_elements(DType from, const void* source, DType to, void* destination, Index count) {
  const Loop loop = cast_loop(from, to);
  loop(destination, source, nullptr, nullptr, count / granule);
  const Index rest = count % granule;
  if (rest == 0) return;
  alignas(64) char before[granule * itemsize(complex128)];
  alignas(64) char after[sizeof before];
  const Index done = count - rest;
  std::memset(before, 0, granule * itemsize(from));
  std::memcpy(before, static_cast<const char*>(source) + done * itemsize(from),
              rest * itemsize(from));
  loop(after, before, nullptr, nullptr, 1);
  std::memcpy(static_cast<char*>(destination) + done * itemsize(to), after, rest * itemsize(to));
}

}  // namespace hearth::detail::host
