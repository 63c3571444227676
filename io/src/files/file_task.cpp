#include "files/file_task.hpp"

#include "base/check.hpp"
#include "base/timeline.hpp"
#include "comm/agreement.hpp"

namespace hearth::detail {

void FileTask::together(const std::function<void()>& work) const {
  comm.fail_together([&] {
    const timeline::Span span(op, timeline::Category::files);
    try {
      work();
    } catch (const IOError& error) {
      fail<IOError>("{}: \"{}\": {}", op, path, error.what());
    }
  });
}

void FileTask::check_same(const std::string& text, const std::string& complaint) const {
  check_same_text(comm, text, [&](const auto& /*own*/, const auto& /*first*/) {
    fail<IOError>("{}: \"{}\": {}", op, path, complaint);
  });
}

}  // namespace hearth::detail
