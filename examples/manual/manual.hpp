// What the manual's snippets share. scripts/snippets cuts them from the files in this folder.
#pragma once

#include <hearth/hearth.hpp>
#include <source_location>
#include <string>

namespace ht = hearth;

namespace manual {

namespace F = ht::nn::functional;
using ht::Slice;

/// Ends the job, naming the caller's line, unless `holds`.
void expect(bool holds, std::source_location place = std::source_location::current());

inline ht::DNDarray random_rows(const ht::Shape& shape) {
  return ht::random::randn(shape, {.split = 0});
}

/// Rank 0 writes the file, and all ranks wait for it.
void write_text(const std::string& path, const std::string& text);

/// "fashion.h5" has Fashion-MNIST's names and dtypes, and this many images that are easily learnt.
inline constexpr ht::Index image_count = 300;

// Each runs the snippets of the file of its name, in the current folder.
void run_arrays();
void run_analysis();
void run_data();
void run_networks();
void run_training();

// These need what not every build has: FFTW, and a GPU.
void run_transforms();
void run_on_gpu();

}  // namespace manual
