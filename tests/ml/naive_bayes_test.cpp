#include <cmath>
#include <hearth/ml/naive_bayes.hpp>

#include "ml/model_testing.hpp"

namespace hearth::test::models {
namespace {

using ml::GaussianNB;

HEARTH_DEVICE_SUITE(NaiveBayes);

/// Only the first ranks have class 7, and only the last have class 9.
Tensor class_labels() {
  Values labels(3, 7);
  for (int run = 0; run < 6; ++run) labels.insert(labels.end(), {-2, 4, 4});
  labels.insert(labels.end(), 2, 9);
  return vector_of(labels);
}

void expect_model(const std::string& name, const GaussianNB& model, const DNDarray& x) {
  const double tolerance = x.dtype() == float64 ? 1e-9 : 2e-5;
  const auto expect = [&](const std::string& part, const Values& values) {
    EXPECT_TRUE(as_recorded("bayes." + name + part, values, tolerance));
  };
  const ArrayOptions like{.split = x.split(), .dtype = x.dtype(), .comm = x.comm()};
  const DNDarray y = array(class_labels(), {.comm = x.comm()});
  const DNDarray weights = array(sample_weights(), {.split = 0, .comm = x.comm()});
  expect("", joined({model.class_count_(), model.class_prior_()}, {model.epsilon_()}));
  expect(".theta", joined({model.theta_()}));
  expect(".var", joined({model.var_()}));
  expect(".predict", joined({model.predict(x)}));
  expect(".proba", joined({model.predict_proba(array(unseen_samples(), like))}));
  expect(".score", {model.score(x, y), model.score(x, y, weights)});
}

TEST_P(NaiveBayes, MatchesScikitLearnOnEveryCut) {
  const DNDarray y = uneven(class_labels(), 0, int32);
  GaussianNB weighted({.priors = Values{0.1, 0.2, 0.3, 0.4}, .var_smoothing = 0.01});
  for_each_layout(serial(samples()), [&](const DNDarray& x) {
    const GaussianNB plain = GaussianNB().fit(x, y);
    expect_model("plain", plain, x);
    EXPECT_TRUE(holds(plain.classes_(), {{4}, {-2, 4, 7, 9}}));
    EXPECT_EQ(plain.predict(x).dtype(), int32);
    const DNDarray logs = plain.predict_log_proba(uneven(unseen_samples(), x.split()));
    EXPECT_TRUE(as_recorded("bayes.plain.log_proba", joined({logs})));
    expect_model("weighted", weighted.fit(x, y, uneven(sample_weights())), x);
  });
  const DNDarray narrow = uneven(samples(), 0, float32);
  expect_model("plain", GaussianNB().fit(narrow, y.astype(float32)), narrow);
}

TEST_P(NaiveBayes, AddsBatchesUpAcrossACheckpoint) {
  const GaussianNB fresh({.var_smoothing = 0.01});
  const Slice first{0, 9};
  const Slice rest{9};
  GaussianNB model = fresh;
  model.partial_fit(uneven(samples()[first]), uneven(class_labels()[first]),
                    uneven(vector_of({9, 7, 4, 0, -2}), 0, int64));
  model = reloaded_alone(model, fresh);
  model.partial_fit(alone(samples()[rest]), alone(class_labels()[rest]), {},
                    alone(sample_weights()[rest]));
  expect_model("partial", model, alone(samples()));
  expect_model("partial", model, uneven(samples()));
}

TEST_P(NaiveBayes, WorksThroughLongShardsInBlocks) {
  constexpr Index rows = 9000;
  const Tensor is_odd = Tensor::arange(rows) % 2 == 1;
  const Tensor whole = random_tensor({rows, 64}, 1) + 1e4 + is_odd.reshape({rows, 1});
  const DNDarray x = array(whole, {.split = 0});
  const DNDarray y = array(is_odd, {.split = 0});
  const Tensor odd = whole[Slice{.start = 1, .step = 2}].astype(float64);
  for (const auto& weights : {std::optional<DNDarray>(), std::optional(ones({rows}))}) {
    const GaussianNB model = GaussianNB({.var_smoothing = 0}).fit(x, y, weights);
    EXPECT_TRUE(near(model.theta_().local()[1], mean(odd, 0), 1e-12));
    EXPECT_TRUE(near(model.var_().local()[1], var(odd, 0), 1e-10));
    EXPECT_EQ(model.score(x, y), 1);
  }
}

TEST_P(NaiveBayes, NeedsNoMemoryForEachSampleClassAndFeature) {
  const Tensor whole = random_tensor({1000, 40}, 2);
  const DNDarray x = array(whole, {.split = 0});
  const DNDarray y = arange(1000, {.split = 0}) % 40;
  reset_peak_memory();
  GaussianNB().fit(x, y).predict_proba(x);
  EXPECT_LT(memory_stats().peak - memory_stats().allocated, 8 * whole.nbytes());
}

TEST_P(NaiveBayes, RefusesBadInput) {
  const DNDarray x = uneven(samples());
  const DNDarray y = uneven(class_labels());
  const DNDarray bad = with_entry(samples(), 22, 1, HUGE_VAL, 0);
  const DNDarray too_few = uneven(vector_of({-2, 4, 7}));
  GaussianNB model;
  EXPECT_TRUE(throws<ml::NotFittedError>("fit first", [&] { model.predict(x); }));
  EXPECT_TRUE(throws<ValueError>("needs the classes", [&] { model.partial_fit(x, y); }));
  EXPECT_TRUE(throws<ValueError>("label 9", [&] { model.partial_fit(x, y, too_few); }));
  model.fit(x, y);
  EXPECT_TRUE(throws<ValueError>("classes differ", [&] { model.partial_fit(x, y, too_few); }));
  EXPECT_TRUE(throws<ValueError>("at (22, 1)", [&] { model.partial_fit(bad, y); }));
  EXPECT_TRUE(throws<ValueError>("at (22, 1)", [&] { model.predict(bad); }));
  EXPECT_TRUE(throws<ValueError>("whole numbers", [&] { model.fit(x, y / 2); }));
  expect_model("plain", model, x);
  EXPECT_TRUE(throws<ValueError>("variance is 0", [&] { model.fit(x * 0, y).predict(x); }));
  EXPECT_TRUE(throws<ValueError>("2 priors for 4", [&] {
    GaussianNB({.priors = Values{0.5, 0.5}}).fit(x, y);
  }));
  EXPECT_TRUE(
      throws<ValueError>("add up to 1", [] { return GaussianNB({.priors = Values{0.5}}); }));
}

}  // namespace
}  // namespace hearth::test::models
