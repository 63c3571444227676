#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <hearth/core/communicator.hpp>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

namespace hearth::test {

/// A folder that all ranks share for the length of a test.
class Scratch {
 public:
  Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "hearth-test-XXXXXX";
    const bool made = comm_.rank() == 0 && mkdtemp(pattern.data()) != nullptr;
    folder_ = comm_.broadcast(made ? pattern : std::string());
    if (folder_.empty())
      throw std::runtime_error("Scratch: cannot create a folder like " + pattern);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    on_root([&] { std::filesystem::remove_all(folder_); });
  }

  std::string operator/(const std::string& name) const { return folder_ / name; }

  /// Runs `work` on rank 0 while the others wait.
  void on_root(const std::function<void()>& work) const {
    comm_.barrier();
    if (comm_.rank() == 0) work();
    comm_.barrier();
  }

  /// Returns the file's path.
  std::string write(const std::string& name, const std::string& bytes) const {
    on_root([&] { std::ofstream(*this / name, std::ios::binary) << bytes; });
    return *this / name;
  }

  Index file_count() const {
    return std::distance(std::filesystem::directory_iterator(folder_), {});
  }

 private:
  Communicator comm_;
  std::filesystem::path folder_;
};

inline std::string bytes_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// The values as they lie in memory.
template <class T>
std::string raw_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace hearth::test
