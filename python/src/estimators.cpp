#include <hearth/ml/cluster.hpp>
#include <hearth/ml/lasso.hpp>
#include <hearth/ml/naive_bayes.hpp>
#include <hearth/ml/neighbors.hpp>
#include <hearth/ml/pca.hpp>
#include <hearth/ml/scalers.hpp>

#include "options.hpp"

namespace hearth::python {

/// With the two kinds of `init` apart.
struct Clustering : ml::ClusterOptions {
  ml::ClusterInit method = {};
  std::optional<DNDarray> centers;

  ml::ClusterOptions options() const {
    ml::ClusterOptions all = *this;
    all.init = centers ? decltype(init)(*centers) : method;
    return all;
  }
};

}  // namespace hearth::python

HEARTH_ENUM(ml::ClusterInit, "k-means++", "random")
HEARTH_ENUM(ml::Metric, "euclidean", "sqeuclidean", "manhattan", "rbf")
HEARTH_ENUM(ml::NeighborWeights, "uniform", "distance")
HEARTH_ENUM(ml::SampleNorm, "l1", "l2", "max")
HEARTH_ENUM(ml::SvdSolver, "auto", "full", "covariance_eigh", "randomized", "hierarchical")
HEARTH_OPTIONS(python::Clustering, n_clusters, method, centers, n_init, max_iter, tol, random_state)
HEARTH_OPTIONS(ml::DistanceOptions, metric, sigma)
HEARTH_OPTIONS(ml::PCAOptions, n_components, variance_share, whiten, svd_solver, iterated_power,
               n_oversamples, random_state)
HEARTH_OPTIONS(ml::IncrementalPCAOptions, n_components, whiten, batch_size)
HEARTH_OPTIONS(ml::LassoOptions, alpha, fit_intercept, max_iter, tol, positive)
HEARTH_OPTIONS(ml::GaussianNBOptions, priors, var_smoothing)
HEARTH_OPTIONS(ml::NeighborsOptions, n_neighbors, weights, metric)
HEARTH_OPTIONS(ml::StandardScalerOptions, with_mean, with_std)
HEARTH_OPTIONS(ml::MinMaxScalerOptions, feature_range, clip)
HEARTH_OPTIONS(ml::MaxAbsScalerOptions, clip)
HEARTH_OPTIONS(ml::RobustScalerOptions, with_centering, with_scaling, quantile_range, unit_variance)
HEARTH_OPTIONS(ml::NormalizerOptions, norm)

namespace hearth::python {
namespace {

using X = const DNDarray&;

template <class Model>
class Binder {
 public:
  Binder(nb::module_& m, const char* name) : class_(m, name) {
    if constexpr (std::derived_from<Model, ml::CenterClustering>) {
      class_.def("__init__",
                 [](Model* self, const Clustering& given) { new (self) Model(given.options()); });
    } else {
      class_.def(nb::init<decltype(std::declval<Model>().options())>());
    }
    add_fit("fit", &Model::fit);
    if constexpr (requires { &Model::partial_fit; }) add_fit("partial_fit", &Model::partial_fit);
    if constexpr (requires { &Model::predict; }) add("predict", &Model::predict);
    if constexpr (requires { &Model::predict_proba; }) add("predict_proba", &Model::predict_proba);
    if constexpr (requires { &Model::predict_log_proba; }) {
      add("predict_log_proba", &Model::predict_log_proba);
    }
    if constexpr (requires { &Model::score; }) add("score", &Model::score);
    if constexpr (requires { &Model::transform; }) add("transform", &Model::transform);
    if constexpr (requires { &Model::inverse_transform; }) {
      add("inverse_transform", &Model::inverse_transform);
    }
    if constexpr (std::derived_from<Model, ml::KNeighbors>) {
      const auto search = [](const Model& model, X x, std::optional<Index> count) {
        const auto [distances, indices] = model.kneighbors(x, count);
        return std::pair(distances, indices);
      };
      class_.def("kneighbors", search, unlocked);
    }
    class_.def("__copy__", [](const Model& model) { return model; });
  }

 private:
  template <class... Arguments>
  void add_fit(const char* name, Model& (Model::*fit)(Arguments...)) {
    class_.def(
        name, [fit](Model& model, Arguments... given) { (model.*fit)(given...); }, unlocked);
  }

  void add(const char* name, auto method) { class_.def(name, method, unlocked); }

  nb::class_<Model, ml::Estimator> class_;
};

/// What was learnt from Tensors reaches Python as Tensors, and estimators hold DNDarrays.
void load_state(ml::Estimator& estimator, const StateDict& given) {
  StateDict state = given;
  for (const auto& [name, value] : given) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      state.set(name, DNDarray(*tensor, Partition(tensor->shape()), local_comm()));
    }
  }
  estimator.load_state_dict(state);
}

HEARTH_BINDINGS(estimators, "ml", m) {
  nb::class_<ml::Estimator>(m, "Estimator")
      .def("is_fitted", &ml::Estimator::is_fitted)
      .def("state_dict", &ml::Estimator::state_dict)
      .def("load_state_dict", load_state, unlocked);
#define HEARTH_BIND(Model) static_cast<void>(Binder<ml::Model>(m, #Model))
  HEARTH_BIND(KMeans);
  HEARTH_BIND(KMedians);
  HEARTH_BIND(KMedoids);
  HEARTH_BIND(PCA);
  HEARTH_BIND(IncrementalPCA);
  HEARTH_BIND(Lasso);
  HEARTH_BIND(GaussianNB);
  HEARTH_BIND(KNeighborsClassifier);
  HEARTH_BIND(KNeighborsRegressor);
  HEARTH_BIND(StandardScaler);
  HEARTH_BIND(MinMaxScaler);
  HEARTH_BIND(MaxAbsScaler);
  HEARTH_BIND(RobustScaler);
  HEARTH_BIND(Normalizer);
#undef HEARTH_BIND
  m.def(
      "cdist",
      [](X x, const std::optional<DNDarray>& y, const ml::DistanceOptions& options) {
        return y ? ml::cdist(x, *y, options) : ml::cdist(x, options);
      },
      unlocked);
}

}  // namespace
}  // namespace hearth::python
