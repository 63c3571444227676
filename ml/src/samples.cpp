#include "samples.hpp"

#include <algorithm>

#include "array/layout.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

void check_samples(const char* op, const DNDarray& x, Index least_rows) {
  if (x.ndim() != 2) {
    fail<ValueError>("{}: expected a matrix with a sample in each row, got shape {}; reshape it",
                     op, x.shape());
  }
  if (is_complex(x.dtype())) fail<TypeError>("{}: {} is not supported", op, x.dtype());
  if (x.shape(0) < least_rows || x.shape(1) == 0) {
    fail<ValueError>("{}: needs at least {} samples and 1 feature, got shape {}", op, least_rows,
                     x.shape());
  }
}

void check_samples_for(const char* op, const ml::Estimator& estimator, const DNDarray& x) {
  const Index features = estimator.n_features_in_();
  check_samples(op, x, 0);
  if (x.shape(1) != features) {
    fail<ValueError>("{}: it was fitted on {} features, but got {}", op, features, x.shape(1));
  }
}

DNDarray as_rows(const DNDarray& x) {
  const DNDarray plain = x.detach();
  return (x.split() == 1 ? plain.resplit(0) : plain).astype(working_dtype(x.dtype()));
}

DNDarray one_for_each_row(const char* op, const char* what, const DNDarray& y,
                          const DNDarray& rows) {
  check_same_ranks(op, y.comm(), rows.comm());
  check_same_device(op, y.local(), rows.local());
  if (y.ndim() == 0 || y.shape(0) != rows.shape(0)) {
    fail<ValueError>("{}: {} has shape {}, but there are {} samples", op, what, y.shape(),
                     rows.shape(0));
  }
  if (is_complex(y.dtype())) fail<TypeError>("{}: {} cannot be {}", op, what, y.dtype());
  check_finite(op, what, y);
  return redistribute(y.detach(), along_rows(y.shape(), rows), op);
}

Tensor beside_rows(const DNDarray& attribute, const DNDarray& rows) {
  return gather(attribute).to(rows.device()).astype(rows.dtype());
}

DNDarray replicated(const Tensor& values, const DNDarray& like) {
  return {values, Partition(values.shape()), like.comm()};
}

Partition along_rows(const Shape& shape, const DNDarray& rows) {
  return rows.split() ? rows.partition().same_cut(shape, 0) : Partition(shape);
}

Communicator holders_of(const DNDarray& x) { return x.split() ? x.comm() : Communicator::self(); }

DNDarray cut_like_rows(const Tensor& values, const DNDarray& rows) {
  Shape shape = values.shape();
  shape[0] = rows.shape(0);
  return {values, along_rows(shape, rows), rows.comm()};
}

DNDarray stored_array(const char* op, const StateDict& state, const std::string& key,
                      const Shape& shape) {
  const auto* array = state.contains(key) ? std::get_if<DNDarray>(&state.at(key)) : nullptr;
  if (array == nullptr) {
    fail<ValueError>("{}: the state has no array {}; is it another estimator's?", op, key);
  }
  if (!std::equal(shape.begin(), shape.end(), array->shape().begin(), array->shape().end(),
                  [](Index wanted, Index found) { return wanted < 0 || wanted == found; })) {
    fail<ValueError>("{}: the state's {} has shape {}, not {}", op, key, array->shape(), shape);
  }
  return *array;
}

}  // namespace hearth::detail
