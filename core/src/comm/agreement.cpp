#include "comm/agreement.hpp"

#include <algorithm>

namespace hearth::detail {

void check_same_text(
    const Communicator& comm, const std::string& text,
    const std::function<void(const std::string& own, const std::string& first)>& complain) {
  const std::string first = comm.broadcast(text);
  comm.fail_together([&] {
    if (text == first) return;
    const auto differs = std::mismatch(text.begin(), text.end(), first.begin(), first.end()).first;
    const std::size_t start = std::string(text.begin(), differs).rfind('\n') + 1;
    const auto line = [&](const std::string& whole) {
      return whole.substr(start, whole.find('\n', start) - start);
    };
    complain(line(text), line(first));
  });
}

}  // namespace hearth::detail
