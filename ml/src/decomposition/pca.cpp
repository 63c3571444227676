#include <hearth/core/array_functions.hpp>
#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/linalg_iterative.hpp>
#include <hearth/core/math_functions.hpp>
#include <hearth/core/scans.hpp>
#include <hearth/ml/pca.hpp>

#include "decomposition/spectrum.hpp"
#include "linalg/operands.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

/// Calls `use(first, block)` on runs of the rows of `local`, less their mean. A copy of them all
/// would double the memory.
template <class Use>
void for_centred_blocks(const Tensor& local, const Tensor& mean, const Use& use) {
  const Index block_elements = Index{1} << (local.device().is_cpu() ? 21 : 26);
  const Index step = std::max<Index>(block_elements / local.shape(1), 256);
  for (Index first = 0; first < local.shape(0); first += step) {
    use(first, local[Slice{first, first + step}] - mean);
  }
}

Spectrum covariance_spectrum(const DNDarray& x, const Tensor& mean) {
  check_room_for("PCA", x, x.shape(1), x.shape(1), 16);
  const DNDarray rows = as_rows(x);
  const Communicator comm = holders_of(rows);
  const Tensor scatter = Tensor::zeros({x.shape(1), x.shape(1)}, {float64, x.device()});
  for_centred_blocks(rows.local(), mean,
                     [&](Index /*first*/, const Tensor& block) { scatter += dense::gram(block); });
  comm.allreduce(scatter);
  const auto [values, vectors] = linalg::eigh(replicated(scatter, x));
  const Slice descending{.stop = std::nullopt, .step = -1};
  const Tensor lengths = sqrt(maximum(values.local()[descending], 0));
  const Tensor axes = vectors.local().transpose(0, 1)[descending].astype(rows.dtype()).contiguous();
  const Slice possible{0, x.shape(0)};
  return {agreed(comm, lengths)[possible], replicated(agreed(comm, axes)[possible], x)};
}

SvdSolver chosen_solver(const PCAOptions& options, const Shape& shape) {
  if (options.svd_solver != SvdSolver::automatic) return options.svd_solver;
  if (shape[1] <= 1000 && shape[0] >= 10 * shape[1]) return SvdSolver::covariance_eigh;
  const bool wants_few =
      options.n_components && 10 * *options.n_components < 8 * std::min(shape[0], shape[1]);
  return wants_few && std::max(shape[0], shape[1]) > 500 ? SvdSolver::randomized : SvdSolver::full;
}

Spectrum spectrum_of(const DNDarray& x, const DNDarray& mean, const PCAOptions& options) {
  const SvdSolver solver = chosen_solver(options, x.shape());
  if (solver == SvdSolver::covariance_eigh) return covariance_spectrum(x, mean.local());
  if (solver == SvdSolver::full) return full_spectrum("PCA", x - mean);
  const Index possible = std::min(x.shape(0), x.shape(1));
  const Index count = options.n_components.value_or(possible);
  if (solver == SvdSolver::hierarchical) {
    const auto found = linalg::hierarchical_svd(
        x - mean, {.max_rank = count, .oversamples = options.n_oversamples});
    return {found.S.local().astype(float64), found.Vh};
  }
  const int rounds = options.iterated_power.value_or(10 * count < possible ? 7 : 4);
  const auto found = linalg::randomized_svd(x - mean, count,
                                            {options.n_oversamples, rounds, options.random_state});
  return {found.S.local().astype(float64), found.Vh};
}

}  // namespace

Tensor PrincipalComponents::spreads(const DNDarray& rows) const {
  return maximum(sqrt(beside_rows(explained_variance_(), rows)), finfo(rows.dtype()).eps);
}

DNDarray PrincipalComponents::transform(const DNDarray& x) const {
  check_samples_for(name(), *this, x);
  check_finite(name(), "the samples", x);
  const PlainArithmetic scope;
  const DNDarray rows = as_rows(x);
  Tensor axes = beside_rows(components_(), rows).transpose(0, 1);
  if (whitens_) axes = axes / spreads(rows);
  const Tensor scores =
      Tensor::empty({rows.lshape()[0], n_components_()}, {rows.dtype(), rows.device()});
  for_centred_blocks(rows.local(), beside_rows(mean_(), rows),
                     [&](Index first, const Tensor& block) {
                       scores.narrow(0, first, block.shape(0)) = matmul(block, axes);
                     });
  return cut_like_rows(scores, rows);
}

DNDarray PrincipalComponents::inverse_transform(const DNDarray& scores) const {
  const Index count = n_components_();
  check_samples(name(), scores, 0);
  if (scores.shape(1) != count) {
    fail<ValueError>("{}: it has {} components, but got {}", name(), count, scores.shape(1));
  }
  const PlainArithmetic scope;
  const DNDarray rows = as_rows(scores);
  Tensor axes = beside_rows(components_(), rows);
  if (whitens_) axes = axes * spreads(rows)[{ellipsis, newaxis}];
  return cut_like_rows(matmul(rows.local(), axes) + beside_rows(mean_(), rows), rows);
}

void PrincipalComponents::check_state(const StateDict& state, Index features) const {
  const Index count = stored_array(name(), state, "components_", {-1, features}).shape(0);
  for (const char* key : {"explained_variance_", "explained_variance_ratio_", "singular_values_"}) {
    stored_array(name(), state, key, {count});
  }
  stored_array(name(), state, "mean_", {features});
  state.scalar("noise_variance_");
}

PCA::PCA(const PCAOptions& options)
    : PrincipalComponents("PCA", options.whiten), options_(options) {
  if (options.n_components.value_or(1) < 1 || options.n_oversamples < 0 ||
      options.iterated_power.value_or(0) < 0) {
    fail<ValueError>(
        "PCA: n_components must be at least 1, and n_oversamples and iterated_power at least 0");
  }
  if (!options.variance_share) return;
  if (!(*options.variance_share > 0 && *options.variance_share < 1)) {
    fail<ValueError>("PCA: variance_share is {}, not between 0 and 1", *options.variance_share);
  }
  if (options.n_components || options.svd_solver >= SvdSolver::randomized) {
    fail<ValueError>("PCA: variance_share needs an exact solver, and no n_components");
  }
}

PCA& PCA::fit(const DNDarray& x) {
  check_samples(name(), x, 2);
  check_component_count(name(), options_.n_components.value_or(1), x.shape());
  const PlainArithmetic scope;
  const DNDarray samples = factorable(name(), x, {}, "the samples");
  const Index rows = x.shape(0);
  const DNDarray centre = mean(samples, 0).resplit();
  const double squares =
      sum(var(samples, 0).astype(float64)).item<double>() * static_cast<double>(rows);
  check_variance_fits(name(), squares / static_cast<double>(rows), samples);
  const Spectrum spectrum = spectrum_of(samples, centre, options_);

  const Index possible = std::min(rows, x.shape(1));
  const Tensor explained = cumulative_sum(square(spectrum.values));
  Index count = options_.n_components.value_or(possible);
  if (const auto share = options_.variance_share) {
    count = std::min(sum(explained <= *share * squares).item<Index>() + 1, possible);
  }
  // The exact solvers know the rest, and need not take a difference.
  const double rest = spectrum.values.size() == possible
                          ? sum(square(spectrum.values[Slice{count}])).item<double>()
                          : std::max(squares - explained[count - 1].item<double>(), 0.0);
  StateDict learnt = leading_components(spectrum, count, rows, squares);
  learnt.set("mean_", centre);
  learnt.set("noise_variance_",
             Scalar(rest / static_cast<double>((rows - 1) * std::max<Index>(possible - count, 1))));
  learnt.set("n_samples_", Scalar(rows));
  set_fitted(x.shape(1), std::move(learnt));
  return *this;
}

void PCA::check_state(const StateDict& state, Index features) const {
  PrincipalComponents::check_state(state, features);
  state.scalar("n_samples_");
}

}  // namespace hearth::ml
