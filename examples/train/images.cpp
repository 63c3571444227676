#include "images.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <hearth/hearth.hpp>

namespace example {
namespace {

namespace ht = hearth;
namespace fs = std::filesystem;

/// 1 GiB as float32.
constexpr ht::Index most_replicated_pixels = ht::Index{1} << 28;

/// The files are spelled with a dash or a dot, and come gzipped or not.
ht::DNDarray load_idx(const fs::path& folder, const std::string& name, const std::string& type,
                      const ht::io::LoadOptions& options) {
  std::error_code ignored;
  for (const char* joint : {"-", "."}) {
    for (const char* ending : {"", ".gz"}) {
      const fs::path path = folder / fmt::format("{}{}{}{}", name, joint, type, ending);
      if (fs::is_regular_file(path, ignored)) return ht::io::load_idx(path, options);
    }
  }
  throw ht::IOError(fmt::format(R"(the folder "{}" has no "{}-{}", gzipped or not)",
                                folder.string(), name, type));
}

LabelledImages load_part(const std::string& path, const std::string& part,
                         const ht::io::LoadOptions& options) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    const std::string prefix = part == "test" ? "t10k" : part;
    return {load_idx(path, prefix + "-images", "idx3-ubyte", options),
            load_idx(path, prefix + "-labels", "idx1-ubyte", options)};
  }
  return {ht::io::load_hdf5(path, part + "/images", options),
          ht::io::load_hdf5(path, part + "/labels", options)};
}

LabelledImages checked(const LabelledImages& data, const std::string& part, ht::Index classes) {
  auto [images, labels] = data;
  if ((images.ndim() != 3 && images.ndim() != 4) || images.size() == 0) {
    throw ht::ValueError(
        fmt::format("the {} images have shape {}; expected N x H x W or N x C x H x W, not empty",
                    part, ht::to_string(images.shape())));
  }
  if (labels.shape() != ht::Shape{data.size()} && labels.shape() != ht::Shape{data.size(), 1}) {
    throw ht::ValueError(
        fmt::format("the {} labels have shape {}; expected one for each of {} images", part,
                    ht::to_string(labels.shape()), data.size()));
  }
  if (is_complex(images.dtype()) || is_complex(labels.dtype())) {
    throw ht::TypeError(fmt::format("the {} images or labels are complex numbers", part));
  }
  labels = labels.reshape({data.size()});
  const ht::DNDarray exact = labels.astype(ht::float64);
  const ht::DNDarray wrong = (exact < 0) | (exact >= classes) | (exact != ht::floor(exact));
  if (ht::any(wrong)) {
    const auto sample = ht::argmax(wrong).item<ht::Index>();
    throw ht::ValueError(
        fmt::format("label {} of {} sample {} is out of range: labels are whole numbers from 0 to "
                    "{}; see --classes",
                    to_string(labels[sample].item()), part, sample, classes - 1));
  }
  images = images.astype(ht::float32);
  if (!ht::all(ht::isfinite(images)))
    throw ht::ValueError(fmt::format("the {} images hold NaN or infinity", part));
  return {images.ndim() == 3 ? images[{ht::Slice{}, ht::newaxis}] : images,
          labels.astype(ht::int64)};
}

}  // namespace

ImageData load_images(const std::string& path, ht::Index classes, const ht::Communicator& comm) {
  ht::io::LoadOptions options{.split = 0, .comm = comm};
  LabelledImages train = load_part(path, "train", options);
  LabelledImages test = load_part(path, "test", options);
  // Read again and not gathered, which would use the links.
  if (comm.node_count() > 1 && train.images.size() + test.images.size() <= most_replicated_pixels) {
    options.split.reset();
    train = load_part(path, "train", options);
    test = load_part(path, "test", options);
  }
  ImageData data{checked(train, "train", classes), checked(test, "test", classes)};
  if (data.train.image_shape() != data.test.image_shape()) {
    throw ht::ValueError(fmt::format("the train images have shape {} and the test images {}",
                                     ht::to_string(data.train.images.shape()),
                                     ht::to_string(data.test.images.shape())));
  }
  const ht::DNDarray mean = ht::mean(data.train.images);
  const ht::DNDarray deviation = ht::stddev(data.train.images);
  const auto standardise = [](auto x, auto m, auto s) { return (x - m) / where(s > 0, s, 1); };
  for (LabelledImages* part : {&data.train, &data.test}) {
    part->images = ht::fuse(standardise, std::move(part->images), mean, deviation);
  }
  return data;
}

}  // namespace example
