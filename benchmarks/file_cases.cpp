#include <unistd.h>

#include <filesystem>
#include <hearth/hearth.hpp>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;

/// 400 MB, or as text 100 MB.
ht::Shape shape_for(const Options& options, const std::string& extension) {
  if (extension == ".csv") return {options.rows(475'000), 20};
  return {options.rows(100'000), 1000};
}

/// An array, and a file for it in the temporary folder that lasts as long as the case.
struct Subject {
  Subject(const Options& options, const std::string& extension, int split)
      : array(ht::random::rand(shape_for(options, extension), options.split(split))),
        path(array.comm().broadcast(std::filesystem::temp_directory_path() /
                                    ("hearth-bench-" + std::to_string(getpid()) + extension))) {}
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject() { remove(); }

  void remove() const {
    if (array.comm().rank() == 0) unlink(path.c_str());
  }
  ht::DNDarray load() const {
    return ht::io::load(path,
                        {.split = array.split(), .dtype = array.dtype(), .comm = array.comm()});
  }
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

/// A shuffled epoch, in windows of 64 MB.
Workload stream_case(const Options& options) {
  const auto subject = std::make_shared<Subject>(options, ".h5", 0);
  ht::io::save(subject->array, subject->path);
  const auto loader = std::make_shared<ht::nn::StreamingLoader>(
      subject->path, std::vector<std::string>{"data"},
      ht::nn::StreamingLoaderOptions{.batch_size = options.batch_size.value_or(64),
                                     .shuffle = true,
                                     .window_size = 16'000,
                                     .comm = options.comm});
  const auto run = [=] {
    for ([[maybe_unused]] const ht::nn::Batch& batch : *loader) continue;
  };
  const auto check = [=] {
    ht::Tensor total = ht::Tensor::zeros({}, {ht::float64});
    for (const ht::nn::Batch& batch : *loader) total += ht::sum(batch[0].astype(ht::float64));
    subject->array.comm().allreduce(total);
    const auto expected = ht::sum(subject->array.astype(ht::float64)).item<double>();
    return std::abs(total.item<double>() / expected - 1) < 1e-12;
  };
  return {run, check, subject->array.lshape()[0], subject->array.local().nbytes()};
}

}  // namespace

Cases file_cases() {
  return {{"csv-load", load_case(".csv", 0)}, {"csv-save", save_case(".csv")},
          {"hdf5-load", load_case(".h5", 0)}, {"hdf5-load-split1", load_case(".h5", 1)},
          {"hdf5-save", save_case(".h5")},    {"hdf5-stream", stream_case},
          {"npy-load", load_case(".npy", 0)}, {"npy-save", save_case(".npy")}};
}

}  // namespace bench
