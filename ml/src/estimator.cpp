#include <hearth/ml/estimator.hpp>

#include "base/check.hpp"

namespace hearth::ml {

using detail::fail;

void Estimator::load_state_dict(const StateDict& state) {
  if (state.empty()) {
    fitted_ = {};
    return;
  }
  const auto features = state.scalar("n_features_in_").to<Index>();
  check_state(state, features);
  StateDict copy;
  for (const auto& [key, value] : state) {
    const auto* array = std::get_if<DNDarray>(&value);
    copy.set(key, array != nullptr ? array->copy().to(sanitize_device()) : value);
  }
  fitted_ = std::move(copy);
}

const StateDict::Value& Estimator::entry(const std::string& key) const {
  if (!is_fitted()) fail<NotFittedError>("{}: it is not fitted yet; call fit first", name_);
  if (!fitted_.contains(key)) fail<ValueError>("{}: its options give it no {}", name_, key);
  return fitted_.at(key);
}

const DNDarray& Estimator::attribute(const std::string& key) const {
  return std::get<DNDarray>(entry(key));
}

const Scalar& Estimator::number(const std::string& key) const {
  return std::get<Scalar>(entry(key));
}

void Estimator::set_fitted(Index features, StateDict learnt) {
  learnt.set("n_features_in_", Scalar(features));
  fitted_ = std::move(learnt);
}

}  // namespace hearth::ml
