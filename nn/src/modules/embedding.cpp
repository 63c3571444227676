#include <algorithm>
#include <bit>
#include <hearth/core/random.hpp>
#include <hearth/nn/embedding.hpp>
#include <map>

#include "autograd/node.hpp"
#include "base/check.hpp"
#include "functional/checks.hpp"
#include "functional/fused.hpp"
#include "tensor/reduce.hpp"
#include "tensor/selection.hpp"
#include "tensor/take.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

constexpr Index nowhere = -1;

Index padding_row(const char* op, const EmbeddingOptions& options, Index rows) {
  if (!options.padding_idx) return nowhere;
  const Index row = *options.padding_idx;
  if (row < -rows || row >= rows) {
    fail<IndexError>("{}: padding_idx {} is out of range for {} rows", op, row, rows);
  }
  return row < 0 ? row + rows : row;
}

/// Rows of the weight that are used about equally often, and for each the places that use it,
/// padded to one length.
struct Uses {
  std::vector<Index> rows;
  std::vector<Index> places;
};

/// By that length, which is a power of two.
std::map<Index, Uses> find_uses(const std::vector<Index>& indices, Index padding) {
  std::vector<std::pair<Index, Index>> sorted;
  for (Index place = 0; place < std::ssize(indices); ++place) {
    if (indices[place] != padding) sorted.emplace_back(indices[place], place);
  }
  std::sort(sorted.begin(), sorted.end());
  std::map<Index, Uses> by_length;
  for (std::size_t first = 0, end = 0; first < sorted.size(); first = end) {
    while (end < sorted.size() && sorted[end].first == sorted[first].first) ++end;
    const std::size_t length = std::bit_ceil(end - first);
    Uses& uses = by_length[static_cast<Index>(length)];
    uses.rows.push_back(sorted[first].first);
    for (std::size_t k = first; k < first + length; ++k) {
      uses.places.push_back(k < end ? sorted[k].second : nowhere);
    }
  }
  return by_length;
}

/// Adds up each row's gradients with ordinary reductions, since atomic adds have no fixed order.
void sum_into_rows(const Tensor& table, const Tensor& dy, const std::map<Index, Uses>& by_length) {
  // One list, since each copy to a GPU waits for it.
  std::vector<Index> joined;
  for (const auto& [length, uses] : by_length) {
    joined.insert(joined.end(), uses.rows.begin(), uses.rows.end());
    joined.insert(joined.end(), uses.places.begin(), uses.places.end());
  }
  const Tensor plan = Tensor::from_vector(joined, std::nullopt, {.device = dy.device()});
  Index next = 0;
  for (const auto& [length, uses] : by_length) {
    const Index count = std::ssize(uses.rows);
    const Tensor rows = plan.narrow(0, next, count);
    const Tensor places = plan.narrow(0, next + count, count * length);
    next += count + count * length;
    Tensor terms = take_unchecked(dy, maximum(places, 0), 0);
    if (length > 2) {
      terms = fuse([](Expr term, Expr place) { return where(place == nowhere, 0, term); },
                   std::move(terms), places[{ellipsis, newaxis}]);
    }
    if (length > 1) {
      terms = reduce("embedding", ReduceKind::sum, terms.reshape({count, length, dy.shape(1)}),
                     0b10, dy.dtype())
                  .value;
    }
    put_unchecked(table, rows, terms, 0, Repeats::none);
  }
}

Tensor initial_table(Index rows, Index width, const EmbeddingOptions& options) {
  Tensor table = Tensor::empty({rows, width});
  const Index padding = padding_row("Embedding", options, rows);
  random::normal_(table);
  if (padding != nowhere) table[padding].zero_();
  return table;
}

}  // namespace

Tensor functional::embedding(const Tensor& indices, const Tensor& weight,
                             const EmbeddingOptions& options) {
  if (!is_integer(indices.dtype())) {
    fail<TypeError>("embedding: indices are {}; convert them to an integer dtype", indices.dtype());
  }
  if (weight.ndim() != 2) {
    fail<ValueError>("embedding: the weight must be (rows, width), not {}", weight.shape());
  }
  const Index padding = padding_row("embedding", options, weight.shape(0));
  if (indices.device() == weight.device()) {
    Tensor fused = fused_embedding(indices.astype(int64), weight, padding);
    if (fused.defined()) return fused;
  }
  std::vector<Index> list = indices.tolist<Index>();
  for (const Index row : list) {
    if (row < 0 || row >= weight.shape(0)) {
      fail<IndexError>("embedding: index {} is out of range for {} rows", row, weight.shape(0));
    }
  }
  Shape shape = indices.shape();
  shape.push_back(weight.shape(1));
  Tensor y = take_unchecked(weight, indices.astype(int64).to(weight.device()), 0).reshape(shape);
  if (!needs_recording(weight)) return y;
  record("embedding", y, {weight}, [list = std::move(list), padding](BackwardContext& context) {
    Tensor table = context.allocate_gradient(0).zero_();
    sum_into_rows(table, context.gradient.contiguous().reshape({std::ssize(list), table.shape(1)}),
                  find_uses(list, padding));
    context.set_gradient(0, std::move(table));
  });
  return y;
}

Embedding::Embedding(Index num_embeddings, Index embedding_dim, const EmbeddingOptions& options)
    : weight(register_parameter("weight", initial_table(num_embeddings, embedding_dim, options))),
      options_(options) {}

Tensor Embedding::forward(const Tensor& indices) {
  return functional::embedding(indices, weight, options_);
}

}  // namespace hearth::nn
