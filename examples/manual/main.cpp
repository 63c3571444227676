// Runs the manual's C++ snippets, and leaves their files in the current folder:
//
//     mpiexec -n 3 hearth-manual [fft | gpu]

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "manual.hpp"

namespace manual {

void expect(bool holds, std::source_location place) {
  if (holds) return;
  throw ht::Error(std::string(place.file_name()) + ":" + std::to_string(place.line()) +
                  ": a snippet does not do what the manual says");
}

void write_text(const std::string& path, const std::string& text) {
  const ht::Communicator world;
  world.fail_together([&] {
    if (world.rank() == 0) expect((std::ofstream(path) << text << std::flush).good());
  });
}

namespace {

/// An image of class k is dim noise, with a bright row k.
void write_images() {
  const auto labels = ht::random::randint(0, 10, {image_count}, {.split = 0});
  const auto bright = labels.reshape({-1, 1, 1}) == ht::arange(28).reshape({28, 1});
  const auto images =
      ht::random::randint(0, 50, {image_count, 28, 28}, {.split = 0}) + 200 * bright;
  ht::io::save(images.astype(ht::uint8), "fashion.h5", "train/images");
  ht::io::save(labels.astype(ht::uint8), "fashion.h5", "train/labels",
               {.mode = ht::io::SaveMode::append});
}

void run_common() {
  // A snippet would resume from the last run's checkpoint.
  if (ht::Communicator::world().rank() == 0) std::filesystem::remove("run.h5");
  write_images();
  run_arrays();
  run_analysis();
  run_data();
  run_networks();
  run_training();
}

/// Whether the build and the machine have what `probe` needs.
bool available(void (*probe)()) {
  try {
    probe();
    return true;
  } catch (const ht::DeviceError& error) {
    std::cout << "skipped: " << error.what() << '\n';
    return false;
  }
}

}  // namespace
}  // namespace manual

int main(int argc, char** argv) {
  const ht::Environment environment(argc, argv);
  const std::string part = argc > 1 ? argv[1] : "";
  if (part == "fft") {
    if (manual::available([] { ht::fft::fft(ht::ones({2})); })) manual::run_transforms();
  } else if (part == "gpu") {
    const bool required = std::getenv("HEARTH_TEST_REQUIRE_GPU") != nullptr;
    if (required || manual::available([] { ht::sanitize_device(ht::gpu); })) manual::run_on_gpu();
  } else {
    manual::run_common();
  }
}
