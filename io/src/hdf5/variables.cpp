// The conventions that netCDF-4 and MATLAB lay over HDF5's datasets.

#include <algorithm>
#include <hearth/core/tensor_functions.hpp>
#include <limits>

#include "array/layout.hpp"
#include "base/check.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/dataset.hpp"
#include "hdf5/dimensions.hpp"
#include "hdf5/hdf5.hpp"

namespace hearth::detail::hdf5 {
namespace {

/// netCDF puts this before the name of a variable if an unrelated dimension has the same.
constexpr std::string_view clash_prefix = "_nc4_non_coord_";

bool is_bare_dimension(hid_t dataset) {
  return read_text(dataset, "NAME").starts_with("This is a netCDF dimension but not a netCDF var");
}

bool has_own_fill_value(hid_t dataset) {
  H5D_fill_value_t kind = H5D_FILL_VALUE_UNDEFINED;
  checked(H5Pfill_value_defined(Handle(H5Dget_create_plist(dataset), "read it"), &kind));
  return kind == H5D_FILL_VALUE_USER_DEFINED;
}

/// Files from before netCDF 4.4 say so only through their variables. Any dataset may have
/// dimensions, so there it also takes a fill value or an attribute that netCDF gives meaning to.
bool is_netcdf(hid_t file, hid_t dataset) {
  const auto has = [&](const char* name) { return has_attribute(dataset, name); };
  constexpr const char* conventions[] = {"scale_factor",  "add_offset",  "_FillValue",
                                         "missing_value", "valid_range", "valid_min",
                                         "valid_max",     "_Unsigned"};
  return has_attribute(file, "_NCProperties") || has_attribute(file, "_nc3_strict") ||
         has("_Netcdf4Dimid") ||
         (has("DIMENSION_LIST") &&
          (has_own_fill_value(dataset) || std::ranges::any_of(conventions, has)));
}

/// What netCDF puts where nothing was written, unless `_FillValue` says otherwise. Bytes have too
/// few values to spare one.
std::optional<Scalar> default_fill(DType dtype) {
  switch (dtype) {
    case int16: return -32767;
    case uint16: return 65535;
    case int32: return -2147483647;
    case uint32: return 4294967295U;
    case int64: return std::numeric_limits<std::int64_t>::min() + 2;
    case uint64: return std::numeric_limits<std::uint64_t>::max() - 1;
    case float32:
    case float64: return 9.9692099683868690e+36;
    default: return std::nullopt;
  }
}

DType unsigned_twin(DType dtype) {
  return static_cast<DType>(static_cast<int>(dtype) - static_cast<int>(int8) +
                            static_cast<int>(uint8));
}

/// A variable as the CF conventions define its values: `stored * scale_factor + add_offset`, but
/// missing where it equals a fill value or lies outside the valid range.
class NetcdfVariable : public StoredArray {
 public:
  NetcdfVariable(std::unique_ptr<StoredArray> stored, hid_t dataset, std::string name,
                 std::optional<DType> wanted)
      : stored_(std::move(stored)),
        name_(std::move(name)),
        shape_(variable_shape(dataset, stored_->shape())),
        packed_(stored_->dtype()) {
    const std::string is_unsigned = read_text(dataset, "_Unsigned");
    if (is_signed_integer(packed_) && (is_unsigned == "true" || is_unsigned == "True")) {
      packed_ = unsigned_twin(packed_);
    }
    scale_ = read_factor(dataset, "scale_factor");
    offset_ = read_factor(dataset, "add_offset");
    read_missing(dataset);
    dtype_ = scale_ || offset_ ? unpacked_dtype() : packed_;
    can_hold_nan_ = is_floating(wanted.value_or(dtype_)) || is_complex(wanted.value_or(dtype_));
    if (can_hold_nan_ && !is_floating(dtype_)) dtype_ = *wanted;
    stored_bytes(shape_, dtype_);
  }

  Shape shape() const override { return shape_; }
  DType dtype() const override { return dtype_; }

  void read(const Slab& slab, std::byte* out) override {
    Slab written = slab;
    written.whole = stored_->shape();
    for (int axis = 0; axis < shape_.size(); ++axis) {
      const Index rest = std::max<Index>(written.whole[axis] - slab.start[axis], 0);
      written.shape[axis] = std::min(slab.shape[axis], ceil_div(rest, slab.step[axis]));
    }
    if (product(written.shape) == product(slab.shape)) return read_written(written, out);

    if (!can_hold_nan_) fail_missing();
    const Tensor values = Tensor::empty(written.shape, {dtype_, cpu});
    read_written(written, static_cast<std::byte*>(values.raw_data()));
    const Tensor all = Tensor::from_memory(out, slab.shape, dtype_);
    all.copy_(Tensor::full({}, std::numeric_limits<double>::quiet_NaN(), {dtype_, cpu}));
    block_view(all, {Shape::filled(shape_.size(), 0), written.shape}).copy_(values);
  }

 private:
  void read_written(const Slab& slab, std::byte* out) const {
    const Index count = product(slab.shape);
    if (count == 0) return;
    const Tensor values = Tensor::from_memory(out, {count}, dtype_);
    const Tensor packed = dtype_ == packed_ ? values : Tensor::empty({count}, {packed_, cpu});
    stored_->read(slab, static_cast<std::byte*>(packed.raw_data()));
    // In pieces that stay in the cache, and keep the temporaries small.
    constexpr Index piece = Index{1} << 17;
    for (Index start = 0; start < count; start += piece) {
      const Index length = std::min(piece, count - start);
      unpack(packed.narrow(0, start, length), values.narrow(0, start, length));
    }
  }

  [[noreturn]] void fail_missing() const {
    fail<IOError>(
        "the variable \"{}\" has missing values, which integers cannot show; ask for a floating "
        "dtype to get NaN, or use load_hdf5 for the stored values",
        name_);
  }

  std::optional<Tensor> read_factor(hid_t dataset, const char* attribute) const {
    if (!has_attribute(dataset, attribute)) return std::nullopt;
    std::optional<Tensor> factor = read_numbers(dataset, attribute);
    if (!factor || factor->size() != 1 || is_complex(factor->dtype())) {
      fail<IOError>("the {} of \"{}\" is not one number; load_hdf5 gives the stored values",
                    attribute, name_);
    }
    return factor;
  }

  /// An attribute's numbers in the packed dtype. Those that no stored integer can equal are
  /// dropped, and so are limits that are floats beside integers: they refer to unpacked values.
  std::vector<Tensor> read_packed(hid_t dataset, const char* attribute, bool is_limit) const {
    const std::optional<Tensor> given = read_numbers(dataset, attribute);
    std::vector<Tensor> values;
    if (!given || is_complex(given->dtype())) return values;
    if (is_limit && (scale_ || offset_) && is_integer(packed_) && is_floating(given->dtype())) {
      return values;
    }
    for (Index i = 0; i < given->size(); ++i) {
      const Tensor value = given->reshape({-1})[i];
      const Tensor packed = value.astype(packed_);
      if (is_floating(packed_) || value.dtype() == stored_->dtype() ||
          packed.item<double>() == value.item<double>()) {
        values.push_back(packed);
      }
    }
    return values;
  }

  void read_missing(hid_t dataset) {
    fills_ = read_packed(dataset, "_FillValue", false);
    if (const auto fill = default_fill(packed_);
        fill && packed_ == stored_->dtype() && !has_attribute(dataset, "_FillValue")) {
      fills_.push_back(Tensor::full({}, *fill, {packed_, cpu}));
    }
    for (const Tensor& value : read_packed(dataset, "missing_value", false))
      fills_.push_back(value);
    if (const auto range = read_packed(dataset, "valid_range", true); range.size() == 2) {
      minimums_ = {range[0]};
      maximums_ = {range[1]};
    } else {
      minimums_ = read_packed(dataset, "valid_min", true);
      maximums_ = read_packed(dataset, "valid_max", true);
    }
  }

  /// float32 if that holds the stored values and both factors.
  DType unpacked_dtype() const {
    const auto is_narrow = [](DType dtype) { return itemsize(dtype) <= 2 || dtype == float32; };
    return is_narrow(packed_) && (!scale_ || is_narrow(scale_->dtype())) &&
                   (!offset_ || is_narrow(offset_->dtype()))
               ? float32
               : float64;
  }

  /// The two may be the same tensor.
  void unpack(const Tensor& packed, const Tensor& out) const {
    Tensor missing = Tensor::zeros(packed.shape(), {bool_, cpu});
    for (const Tensor& fill : fills_) missing |= packed == fill;
    for (const Tensor& minimum : minimums_) missing |= packed < minimum;
    for (const Tensor& maximum : maximums_) missing |= packed > maximum;
    if (!can_hold_nan_ && is_floating(packed_)) missing |= packed != packed;

    Tensor values = packed.astype(dtype_);
    if (scale_) values = values * scale_->item<double>();
    if (offset_) values = values + offset_->item<double>();
    if (sum(missing).item<Index>() > 0) {
      if (!can_hold_nan_) fail_missing();
      values = where(missing, std::numeric_limits<double>::quiet_NaN(), values);
    }
    if (values.raw_data() != out.raw_data()) out.copy_(values);
  }

  std::unique_ptr<StoredArray> stored_;
  std::string name_;
  Shape shape_;   ///< It may go beyond the dataset, and is missing there.
  DType packed_;  ///< The stored dtype, with the sign that `_Unsigned` gives it.
  DType dtype_;
  bool can_hold_nan_;
  std::optional<Tensor> scale_;
  std::optional<Tensor> offset_;
  std::vector<Tensor> fills_;
  std::vector<Tensor> minimums_;
  std::vector<Tensor> maximums_;
};

std::vector<std::string> names_in(hid_t file) {
  std::vector<std::string> names;
  for (std::string name : dataset_names(file)) {
    const Handle dataset(H5Oopen(file, name.c_str(), H5P_DEFAULT));
    if (dataset.valid() && is_bare_dimension(dataset)) continue;
    const std::size_t base = name.rfind('/') + 1;
    if (std::string_view(name).substr(base).starts_with(clash_prefix)) {
      name.erase(base, clash_prefix.size());
    }
    names.push_back(std::move(name));
  }
  return names;
}

std::string dataset_of_variable(hid_t file, const std::string& name) {
  std::string prefixed = name;
  prefixed.insert(name.rfind('/') + 1, clash_prefix);
  return H5Lexists(file, prefixed.c_str(), H5P_DEFAULT) > 0 ? prefixed : name;
}

/// These datasets hold numbers that are not the values of the variable.
void refuse_stand_ins(hid_t file, hid_t dataset, const std::string& name) {
  if (is_bare_dimension(dataset)) {
    fail<IOError>("\"{}\" is a netCDF dimension, which has no values; the file holds {}", name,
                  list_names(names_in(file)));
  }
  if (has_attribute(dataset, "MATLAB_empty")) {
    fail<IOError>(
        "\"{}\" is an empty MATLAB array; load_hdf5 gives its shape, which is all that "
        "is stored",
        name);
  }
  if (read_text(dataset, "MATLAB_class") == "char") {
    fail<IOError>("\"{}\" holds MATLAB text; load_hdf5 gives its UTF-16 codes", name);
  }
}

}  // namespace

std::vector<std::string> variable_names(const std::string& path) {
  const Silence silence;
  return names_in(open_file(path, Access::read));
}

std::unique_ptr<StoredArray> open_variable(const std::string& path, const std::string& name,
                                           std::optional<DType> wanted) {
  const Silence silence;
  const Handle file = open_file(path, Access::read);
  const std::string variable = name.empty() ? only_name(names_in(file)) : name;
  const std::string dataset_name = dataset_of_variable(file, variable);
  const Handle dataset = open_dataset(file, dataset_name);
  refuse_stand_ins(file, dataset, variable);
  std::unique_ptr<StoredArray> stored = open_stored(file, dataset_name);
  const bool is_real = is_integer(stored->dtype()) || is_floating(stored->dtype());
  if (!is_real || !is_netcdf(file, dataset)) return stored;
  return std::make_unique<NetcdfVariable>(std::move(stored), dataset, variable, wanted);
}

}  // namespace hearth::detail::hdf5
