#include <unistd.h>

#include <filesystem>
#include <hearth/hearth.hpp>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;

/// 400 MB, and a file for it in the temporary folder that lasts as long as the case.
struct Subject {
  Subject(const Options& options, const std::string& extension, int split)
      : array(ht::random::rand({100'000 * options.scale, 1000}, {.split = split})),
        path(array.comm().broadcast(std::filesystem::temp_directory_path() /
                                    ("hearth-bench-" + std::to_string(getpid()) + extension))) {}
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject() { remove(); }

  void remove() const {
    if (array.comm().rank() == 0) unlink(path.c_str());
  }
  ht::DNDarray load() const { return ht::io::load(path, {.split = array.split()}); }
  bool is_stored() const { return ht::all(load() == array).item<bool>(); }

  ht::DNDarray array;
  std::string path;
};

auto load_case(const char* extension, int split) {
  return [=](const Options& options) {
    const auto subject = std::make_shared<Subject>(options, extension, split);
    ht::io::save(subject->array, subject->path);
    return Workload{[=] { subject->load(); }, [=] { return subject->is_stored(); }, 0,
                    subject->array.local().nbytes()};
  };
}

/// Each run removes the last one's file, since replacing a file waits for the disk.
auto save_case(const char* extension) {
  return [=](const Options& options) {
    const auto subject = std::make_shared<Subject>(options, extension, 0);
    const auto run = [=] {
      subject->remove();
      ht::io::save(subject->array, subject->path);
    };
    return Workload{run, [=] { return subject->is_stored(); }, 0, subject->array.local().nbytes()};
  };
}

}  // namespace

Cases file_cases() {
  return {{"hdf5-load", load_case(".h5", 0)},
          {"hdf5-load-split1", load_case(".h5", 1)},
          {"hdf5-save", save_case(".h5")},
          {"npy-load", load_case(".npy", 0)},
          {"npy-save", save_case(".npy")}};
}

}  // namespace bench
