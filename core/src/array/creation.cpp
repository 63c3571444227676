#include <algorithm>

#include "array/access.hpp"
#include "array/capacity.hpp"
#include "array/factory.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::fail;

Communicator comm_of(const ArrayOptions& options) {
  return options.comm ? *options.comm : Communicator::world();
}

/// What a rank says of its piece, in a form that can be gathered as int64.
struct Piece {
  Index axis;
  Index dtype;
  Index device_type;
  Index ndim;
  Index extents[max_ndim + 1];  // Room to show that there are too many.

  Shape shape() const { return {extents, extents + ndim}; }
  std::string describe() const {
    return fmt::format("shape {}, {} on the {}, is_split {}", shape(), static_cast<DType>(dtype),
                       static_cast<Device::Type>(device_type) == cpu.type ? "cpu" : "gpu", axis);
  }
  bool joins(const Piece& other, int along) const {
    if (ndim != other.ndim || dtype != other.dtype || device_type != other.device_type)
      return false;
    Shape others = other.shape();
    others[along] = extents[along];
    return (other.axis == along || other.axis + ndim == along) && others == shape();
  }
};

/// The partition that the options ask for, given the shape of the whole or of a piece.
Partition plan(const char* op, const Shape& shape, const ArrayOptions& options, DType dtype,
               Device device, const Communicator& comm) {
  if (options.split && options.is_split) {
    fail<ValueError>("{}: give split to cut a whole or is_split to join pieces, not both", op);
  }
  if (options.is_split) {
    return detail::join_pieces(op, shape, *options.is_split, dtype, device, comm);
  }
  detail::checked_size(op, shape);
  if (options.split) detail::checked_axis(op, *options.split, shape.size());
  return {shape, options.split, comm.size()};
}

/// The layout of an array made from `x`. With `is_split`, its shard is the piece.
std::pair<Partition, Communicator> plan_like(const char* op, const DNDarray& x,
                                             const ArrayOptions& options) {
  const Communicator comm = options.comm.value_or(x.comm());
  if (x.split() && !options.is_split) detail::check_same_ranks(op, x.comm(), comm);
  if (!options.split && !options.is_split) return {x.partition(), comm};
  Partition partition =
      plan(op, options.is_split ? x.lshape() : x.shape(), options,
           options.dtype.value_or(x.dtype()), options.device.value_or(x.device()), comm);
  if (options.split && partition.split() == x.split()) partition = x.partition();
  return {partition, comm};
}

DNDarray allocate_like(const char* op, const DNDarray& x, const ArrayOptions& options) {
  const auto [partition, comm] = plan_like(op, x, options);
  const TensorOptions kind{options.dtype.value_or(x.dtype()), options.device.value_or(x.device())};
  detail::check_capacity(op, partition, *kind.dtype, *kind.device, comm);
  return {Tensor::empty(partition.local_shape(comm.rank()), kind), partition, comm};
}

enum class Copy : std::uint8_t { always, if_needed };

DNDarray convert(const char* op, const DNDarray& x, const ArrayOptions& options, Copy copy) {
  const auto [partition, comm] = plan_like(op, x, options);
  const DNDarray source = detail::ArrayAccess::with_origin(
      {x.local(), options.is_split ? partition : x.partition(), comm},
      detail::ArrayAccess::origin(x));
  const DType dtype = options.dtype.value_or(x.dtype());
  const Device device = options.device.value_or(x.device());
  const bool moves = source.split() && source.partition() != partition;
  if (options.copy == false &&
      (copy == Copy::always || moves || dtype != x.dtype() || device != x.device())) {
    fail<ValueError>("{}: copy is false, but this array of shape {} and {} cannot alias its source",
                     op, partition.shape(), dtype);
  }
  // Cut before converting, so that no rank converts more than its share.
  const DNDarray result = detail::redistribute(source, partition).astype(dtype).to(device);
  const bool aliases = detail::impl(result.local()).storage == detail::impl(x.local()).storage;
  return options.copy.value_or(copy == Copy::always) && aliases ? result.copy() : result;
}

DNDarray convert(const char* op, const Tensor& x, const ArrayOptions& options, Copy copy) {
  return convert(op, DNDarray(x, Partition(x.shape()), comm_of(options)), options, copy);
}

}  // namespace

namespace detail {

// Every check comes after the exchange and looks at all pieces, so that all ranks throw together.
Partition join_pieces(const char* op, const Shape& shape, int is_split, DType dtype, Device device,
                      const Communicator& comm) {
  Piece own{is_split,
            static_cast<Index>(dtype),
            static_cast<Index>(device.type),
            std::min(shape.size(), max_ndim + 1),
            {}};
  std::copy_n(shape.begin(), own.ndim, own.extents);
  const Tensor gathered =
      comm.allgather(Tensor::from_memory(&own, {sizeof(Piece) / sizeof(Index)}, int64));
  const std::span pieces(static_cast<const Piece*>(gathered.raw_data()), comm.size());

  Shape whole = pieces[0].shape();
  const int axis = checked_axis(op, pieces[0].axis, whole.size());
  whole[axis] = 0;
  Counts counts;
  for (const Piece& piece : pieces) {
    if (!pieces[0].joins(piece, axis)) {
      fail<ValueError>(
          "{}: the pieces may differ in the length of the is_split axis only, but rank 0 has {} "
          "and rank {} has {}",
          op, pieces[0].describe(), counts.size(), piece.describe());
    }
    checked_size(op, piece.shape());
    counts.push_back(piece.extents[axis]);
    whole[axis] += counts.back();
    checked_size(op, whole);
  }
  return {whole, axis, counts};
}

DNDarray allocate(const char* op, const Shape& shape, const ArrayOptions& options, DType dtype) {
  const Communicator comm = comm_of(options);
  const Device device = sanitize_device(options.device);
  dtype = options.dtype.value_or(dtype);
  const Partition partition = plan(op, shape, options, dtype, device, comm);
  check_capacity(op, partition, dtype, device, comm);
  return {Tensor::empty(partition.local_shape(comm.rank()), {dtype, device}), partition, comm};
}

void generate(const DNDarray& out, Positions positions, const std::function<Expr(Expr)>& function) {
  if (const auto split = out.split()) {
    positions.origin += out.partition().offset(out.comm().rank()) * positions.strides[*split];
  }
  generate(out.local(), positions, function);
}

void check_fits(const char* op, const Scalar& value, DType dtype) {
  std::uint64_t bits = 0;
  detail::store_scalar(value, dtype, &bits);
  const Scalar stored = detail::load_scalar(dtype, &bits);
  if (stored.to<Index>() != value.to<Index>() || stored.to<double>() != value.to<double>()) {
    fail<ValueError>("{}: {} does not fit in {}; use a wider dtype", op, value, dtype);
  }
}

DNDarray from_host(const HostValues& values, const ArrayOptions& options) {
  const auto check = [&] {
    if (values.ragged) fail<ValueError>("array: the nested lists differ in length");
    if (checked_size("array", values.shape) != values.count) {
      fail<ValueError>("array: {} values do not fill shape {}", values.count, values.shape);
    }
  };
  if (options.is_split) {
    comm_of(options).fail_together(check);
  } else {
    check();
  }
  // Values without an owner are only read, and copied.
  const Tensor host = values.count == 0
                          ? Tensor::empty(values.shape, {values.dtype, cpu})
                          : Tensor::from_memory(const_cast<void*>(values.data), values.shape,
                                                values.dtype, cpu, {}, values.owner);
  ArrayOptions placed = options;
  placed.device = sanitize_device(options.device);
  // A view of one shard would keep the whole alive.
  const bool keep = values.owner != nullptr && !options.split;
  if (options.copy == false && values.dtype == bool_) {
    fail<ValueError>("array: copy is false, but C++ bools are always copied");
  }
  return convert("array", host, placed, keep ? Copy::if_needed : Copy::always);
}

}  // namespace detail

DNDarray empty(const Shape& shape, const ArrayOptions& options) {
  return detail::allocate("empty", shape, options, float32);
}

DNDarray zeros(const Shape& shape, const ArrayOptions& options) {
  return detail::allocate("zeros", shape, options, float32).fill_(0);
}

DNDarray ones(const Shape& shape, const ArrayOptions& options) {
  return detail::allocate("ones", shape, options, float32).fill_(1);
}

DNDarray full(const Shape& shape, const Scalar& value, const ArrayOptions& options) {
  return detail::allocate("full", shape, options, value.default_dtype()).fill_(value);
}

DNDarray empty_like(const DNDarray& x, const ArrayOptions& options) {
  return allocate_like("empty_like", x, options);
}

DNDarray zeros_like(const DNDarray& x, const ArrayOptions& options) {
  return allocate_like("zeros_like", x, options).fill_(0);
}

DNDarray ones_like(const DNDarray& x, const ArrayOptions& options) {
  return allocate_like("ones_like", x, options).fill_(1);
}

DNDarray full_like(const DNDarray& x, const Scalar& value, const ArrayOptions& options) {
  return allocate_like("full_like", x, options).fill_(value);
}

DNDarray array(const DNDarray& x, const ArrayOptions& options) {
  return convert("array", x, options, Copy::always);
}

DNDarray asarray(const DNDarray& x, const ArrayOptions& options) {
  // Writing to a split view of a replicated array would leave its replicas different.
  const bool cuts_replicas = !x.split() && (options.split || options.is_split);
  return convert("asarray", x, options, cuts_replicas ? Copy::always : Copy::if_needed);
}

DNDarray array(const Tensor& x, const ArrayOptions& options) {
  return convert("array", x, options, Copy::always);
}

DNDarray asarray(const Tensor& x, const ArrayOptions& options) {
  return convert("asarray", x, options, Copy::if_needed);
}

}  // namespace hearth
