#include "npy/npy.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "files/save.hpp"
#include "npy/header.hpp"

namespace hearth::detail::npy {
namespace {

Shape reversed(Shape shape) {
  std::ranges::reverse(shape);
  return shape;
}

/// An array in Fortran order is its transpose in row order.
class Transposed : public StoredArray {
 public:
  explicit Transposed(std::unique_ptr<StoredArray> stored) : stored_(std::move(stored)) {}

  Shape shape() const override { return reversed(stored_->shape()); }
  DType dtype() const override { return stored_->dtype(); }

  void read(const Slab& slab, std::byte* out) override {
    if (product(slab.shape) == 0) return;
    Slab turned(stored_->shape());
    turned.shape = reversed(slab.shape);
    turned.start = reversed(slab.start);
    turned.step = reversed(slab.step);
    Tensor::from_memory(out, turned.shape, dtype(), cpu, reversed(row_major_strides(slab.shape)))
        .copy_(read_slab(*stored_, turned));
  }

 private:
  std::unique_ptr<StoredArray> stored_;
};

}  // namespace

std::unique_ptr<StoredArray> open(const std::string& path) {
  const auto file = std::make_shared<InputFile>(path);
  const Header header = read_header(*file);
  const bool is_transposed = header.fortran_order && header.shape.size() > 1;
  auto block = std::make_unique<StoredBlock>(file, header.data_offset,
                                             is_transposed ? reversed(header.shape) : header.shape,
                                             header.dtype, header.order);
  if (is_transposed) return std::make_unique<Transposed>(std::move(block));
  return block;
}

void save(const FileTask& task, const DNDarray& array) {
  if (array.dtype() == bfloat16) {
    fail<TypeError>("{}: NPY has no bfloat16; use astype(float32), or save to .safetensors or .h5",
                    task.op);
  }
  save_arrays(task, {{"", array}}, false, [&](const std::string& path, bool /*is_empty*/) {
    const std::string header = make_header(array.dtype(), array.shape());
    write_header(path, header);
    return std::vector<Index>{std::ssize(header)};
  });
}

}  // namespace hearth::detail::npy
