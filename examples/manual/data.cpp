// The snippets on files and loaders.

#include "manual.hpp"

namespace manual {
namespace {

void formats() {
  ht::io::save(ht::arange(2000, {.split = 0}), "labels.npy");
  ht::io::save(random_rows({12, 5}), "2023.h5", "temperature");
  ht::io::save(random_rows({12, 5}), "2024.h5", "temperature");
  ht::nn::Linear net(3, 2);
  // [formats]
  auto x = ht::io::load("fashion.h5", "train/images", {.split = 0, .dtype = ht::float32});
  auto y = ht::io::load("labels.npy", {.split = 0, .slices = {{0, 1000}}});
  auto t = ht::io::load_joined({"2023.h5", "2024.h5"}, {.split = 1}, {.name = "temperature"});

  ht::io::save(x, "images.npy");
  ht::io::save(x, "out.h5", "train/images", {.gzip = 4, .attributes = {{"source", "Zalando"}}});
  ht::io::save(y, "out.h5", "train/labels", {.mode = ht::io::SaveMode::append});

  ht::io::save(net.state_dict(), "weights.safetensors");
  net.load_state_dict(ht::io::load_state("weights.safetensors"));
  // [/formats]
  expect(y.size() == 1000 && t.shape(0) == 24 && ht::io::array_names("out.h5").size() == 2);

  // [attributes]
  ht::io::save_hdf5_attributes({{"epochs", 5}, {"note", "first run"}}, "out.h5", "train");
  auto note = std::get<std::string>(ht::io::load_hdf5_attributes("out.h5", "train").at("note"));
  // [/attributes]
  expect(note == "first run");
}

void csv() {
  write_text("points.csv", "1,2,3\n4,5,6\n");
  write_text("birds.csv", "species,bill_mm,mass_g\nAdelie,39.1,3750\nGentoo,46.1,4500\n");
  // [csv]
  auto all = ht::io::load_csv("points.csv", {.split = 0, .dtype = ht::float32});
  auto x = ht::io::load_csv("birds.csv", {.split = 0}, {.columns = {"bill_mm", "mass_g"}});
  auto names = ht::io::load_csv_header("birds.csv");

  ht::io::save_csv(x, "out.csv", {.columns = {"bill", "mass"}});
  // [/csv]
  expect(all.size() == 6 && names.size() == 3 && array_equal(ht::io::load("out.csv"), x));
}

/// A training step that only counts its samples.
class Counter {
 public:
  void operator()(const ht::Tensor& /*images*/, const ht::Tensor& labels) {
    count_ += labels.shape(0);
  }
  /// Those of all ranks. Collective.
  ht::Index total() const {
    const ht::Tensor count = ht::Tensor::full({}, count_);
    ht::Communicator::world().allreduce(count);
    return count.item<ht::Index>();
  }

 private:
  ht::Index count_ = 0;
};

void loading(const ht::DNDarray& x, const ht::DNDarray& y) {
  Counter step;
  // [loader]
  ht::nn::DataLoader loader({x, y}, {.batch_size = 64, .shuffle = true});
  for (int epoch = 0; epoch < 5; ++epoch) {
    for (const auto& batch : loader) step(batch[0], batch[1]);
  }
  // [/loader]
  expect(step.total() == 5 * image_count);
}

void streaming() {
  Counter step;
  // [streaming]
  ht::nn::StreamingLoader loader("fashion.h5", {"train/images", "train/labels"},
                                 {.global_batch_size = 256, .shuffle = true});
  for (int epoch = 0; epoch < 5; ++epoch) {
    for (const auto& batch : loader) step(batch[0].astype(ht::float32) / 255, batch[1]);
  }
  // [/streaming]
  expect(step.total() == 5 * image_count);
}

void own_datasets(const ht::DNDarray& images, const ht::DNDarray& labels) {
  // [by-sample]
  struct Scaled : ht::nn::Dataset {
    using Dataset::Dataset;
    ht::nn::Sample get(ht::Index i) override {
      const auto sample = Dataset::get(i);
      return {sample[0].astype(ht::float32) / 255, sample[1]};
    }
  };

  Scaled dataset({images, labels});
  ht::nn::DataLoader loader(dataset, {.batch_size = 64, .shuffle = true});
  // [/by-sample]

  struct ScaledBatches : ht::nn::Dataset {
    using Dataset::Dataset;
    // [by-batch]
    ht::nn::Batch get_batch(ht::Index start, ht::Index count) override {
      const auto batch = stored_batch(start, count);
      return {batch[0].astype(ht::float32) / 255, batch[1]};
    }
    // [/by-batch]
  };
  ScaledBatches batches({images, labels});
  ht::nn::DataLoader faster(batches, {.batch_size = 64, .shuffle = true});
  expect(array_equal(loader.begin()->front(), faster.begin()->front()));

  // [generated]
  struct Squares : ht::nn::Dataset {
    Squares() : Dataset(1000) {}
    ht::nn::Sample get(ht::Index i) override {
      const ht::Index n = global_index(i);
      return {ht::Tensor::full({}, n), ht::Tensor::full({}, n * n)};
    }
  };
  // [/generated]
  Squares squares;
  const auto batch = *ht::nn::DataLoader(squares, {.batch_size = 8, .shuffle = true}).begin();
  expect(array_equal(square(batch[0]), batch[1]));
}

}  // namespace

void run_data() {
  formats();
  csv();
  const auto images = ht::io::load("fashion.h5", "train/images", {.split = 0});
  const auto labels = ht::io::load("fashion.h5", "train/labels", {.split = 0});
  loading(images, labels);
  streaming();
  own_datasets(images, labels);
}

}  // namespace manual
