#include "optim/daso_simulation.hpp"

#include <algorithm>
#include <cmath>

namespace hearth::test {
namespace {

/// What a step's float32 arithmetic can add to a parameter below 1: sixteen roundings of 2^-25.
double float32_noise(double x) { return 0x1p-21 * std::max(1.0, std::abs(x)); }

int significant_bits(DType dtype) {
  if (dtype == bfloat16) return 8;
  return dtype == float16 ? 11 : 24;
}

/// To the nearest, with ties to even. Nothing here comes near overflow.
double rounded(double value, DType dtype) {
  if (value == 0) return 0;
  const int exponent = std::max(std::ilogb(value), dtype == float16 ? -14 : -126);
  const double spacing = std::ldexp(1, exponent + 1 - significant_bits(dtype));
  return std::nearbyint(value / spacing) * spacing;
}

bool near_a_tie(double value, double noise, DType dtype) {
  return rounded(value - noise, dtype) != rounded(value + noise, dtype);
}

/// Of the mean squared error. `x` holds the weights in row order, and then the biases.
Values gradient(const Values& x, const Regression::Batch& batch) {
  constexpr Index in = Regression::inputs;
  constexpr Index out = Regression::outputs;
  Values result(x.size());
  for (Index row = 0; row < batch.rows; ++row) {
    for (Index o = 0; o < out; ++o) {
      double error = x[out * in + o] - batch.y[row * out + o];
      for (Index i = 0; i < in; ++i) error += x[o * in + i] * batch.x[row * in + i];
      const double slope = 2 * error / static_cast<double>(batch.rows * out);
      for (Index i = 0; i < in; ++i) result[o * in + i] += slope * batch.x[row * in + i];
      result[out * in + o] += slope;
    }
  }
  return result;
}

}  // namespace

DasoSimulation::DasoSimulation(std::vector<std::vector<int>> nodes, DType wire, const Values& start)
    : nodes_(std::move(nodes)), wire_(wire), mean_(start), mean_doubt_(start.size()) {
  for (const auto& node : nodes_) x_.insert(x_.end(), node.size(), start);
  momenta_.assign(x_.size(), Values(start.size()));
}

testing::AssertionResult DasoSimulation::follow(Index step, const std::vector<Values>& actual) {
  const auto [epoch, skips, batch, last_batch] = daso_plan()[step];
  const bool ends_blocking = skips.is_blocking() || batch == last_batch;
  x_doubt_.assign(mean_.size(), 0);

  step_locally(step, skips.is_blocking() || batch % skips.local_skip == 0);
  if (merge_at_ && (batch == *merge_at_ || batch == last_batch)) {
    merge(skips.batches_to_wait);
    merge_at_.reset();
  }
  if (ends_blocking) {
    exchange_blocking();
  } else if (batch % skips.global_skip == 0) {
    send();
    merge_at_ = batch + skips.batches_to_wait;
  }

  testing::AssertionResult result = compare(actual);
  x_ = actual;
  if (ends_blocking) {
    mean_ = actual[0];
    mean_doubt_.assign(mean_.size(), 0);
  }
  return result << " after batch " << batch << " of epoch " << epoch << ", with skips " << skips;
}

double DasoSimulation::strict_share() const {
  return sent_ == 0 ? 1 : 1 - static_cast<double>(sent_in_doubt_) / static_cast<double>(sent_);
}

void DasoSimulation::step_locally(Index step, bool averages) {
  std::vector<Values> gradients(x_.size());
  for (const auto& node : nodes_) {
    Values total(mean_.size());
    double rows = 0;
    for (const int rank : node) {
      const Regression::Batch batch = Regression::batch(step, rank);
      gradients[rank] = gradient(x_[rank], batch);
      rows += static_cast<double>(batch.rows);
      for (std::size_t j = 0; j < total.size(); ++j)
        total[j] += static_cast<double>(batch.rows) * gradients[rank][j];
    }
    for (const int rank : node) {
      for (std::size_t j = 0; j < total.size(); ++j) {
        const double slope = averages && rows > 0 ? total[j] / rows : gradients[rank][j];
        momenta_[rank][j] = Regression::momentum * momenta_[rank][j] + slope;
        x_[rank][j] -= Regression::lr * momenta_[rank][j];
      }
    }
  }
}

void DasoSimulation::average_within_nodes() {
  for (const auto& node : nodes_) {
    for (std::size_t j = 0; j < mean_.size(); ++j) {
      double total = 0;
      for (const int rank : node) total += x_[rank][j];
      for (const int rank : node) x_[rank][j] = total / static_cast<double>(node.size());
    }
  }
}

void DasoSimulation::send() {
  average_within_nodes();
  if (nodes_.size() == 1) return;
  for (std::size_t j = 0; j < mean_.size(); ++j) {
    bool in_doubt = mean_doubt_[j] > 0;
    bool exact_products = true;
    double total = 0;
    double largest = 0;
    for (const auto& node : nodes_) {
      const double x = x_[node[0]][j];
      const double difference = x - mean_[j];
      const double share = static_cast<double>(node.size()) / static_cast<double>(x_.size());
      total = rounded(total + share * rounded(difference, wire_), float32);
      largest = std::max(largest, std::abs(difference));
      in_doubt = in_doubt || near_a_tie(difference, float32_noise(x), wire_);
      exact_products = exact_products && share == std::ldexp(1, std::ilogb(share));
    }
    // Inexact products depend on whether they are fused with the sum.
    if (!exact_products) in_doubt = in_doubt || near_a_tie(total, 0x1p-21 * largest, wire_);
    mean_[j] = rounded(mean_[j] + rounded(total, wire_), float32);

    ++sent_;
    if (!in_doubt || wire_ == float32) continue;
    ++sent_in_doubt_;
    // Whatever its anchor, each side's m is within two roundings of the true mean of its x.
    const double rounding =
        std::ldexp(largest + x_doubt_[j] + mean_doubt_[j], -significant_bits(wire_));
    mean_doubt_[j] = x_doubt_[j] + 4 * rounding;
  }
}

void DasoSimulation::merge(Index batches_to_wait) {
  average_within_nodes();
  if (nodes_.size() == 1) return;
  const auto own = static_cast<double>(2 * batches_to_wait);
  const auto nodes = static_cast<double>(nodes_.size());
  for (std::size_t j = 0; j < mean_.size(); ++j) {
    for (Values& x : x_) x[j] = (own * x[j] + nodes * mean_[j]) / (own + nodes);
    x_doubt_[j] = nodes * mean_doubt_[j] / (own + nodes);
  }
}

void DasoSimulation::exchange_blocking() {
  send();
  if (nodes_.size() == 1) return;
  x_.assign(x_.size(), mean_);
  x_doubt_ = mean_doubt_;
}

testing::AssertionResult DasoSimulation::compare(const std::vector<Values>& actual) const {
  for (std::size_t rank = 0; rank < x_.size(); ++rank) {
    for (std::size_t j = 0; j < mean_.size(); ++j) {
      const double bound = float32_noise(x_[rank][j]) + x_doubt_[j];
      if (std::abs(actual[rank][j] - x_[rank][j]) <= bound) continue;
      return testing::AssertionFailure()
             << "element " << j << " on rank " << rank << " is " << actual[rank][j]
             << ", not within " << bound << " of " << x_[rank][j] << ",";
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace hearth::test
