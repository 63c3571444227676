#include <cmath>
#include <hearth/ml/scalers.hpp>

#include "ml/model_testing.hpp"

namespace hearth::test::models {
namespace {

using namespace ml;

HEARTH_DEVICE_SUITE(Scalers);

Values learnt(const StandardScaler& s) {
  return s.options().with_std ? joined({s.mean_(), s.var_(), s.scale_()}) : joined({s.mean_()});
}
Values learnt(const MinMaxScaler& s) {
  return joined({s.scale_(), s.min_(), s.data_min_(), s.data_max_(), s.data_range_()});
}
Values learnt(const MaxAbsScaler& s) { return joined({s.max_abs_(), s.scale_()}); }
Values learnt(const RobustScaler& s) {
  return s.options().with_centering ? joined({s.center_(), s.scale_()}) : joined({s.scale_()});
}

template <class Scaler>
void expect_scaler(const std::string& name, const Scaler& scaler, const DNDarray& unseen) {
  const double tolerance = unseen.dtype() == float64 ? 1e-9 : 2e-5;
  EXPECT_TRUE(as_recorded(name, learnt(scaler), tolerance));
  const DNDarray scaled = scaler.transform(unseen);
  EXPECT_EQ(scaled.partition(), unseen.partition());
  EXPECT_EQ(scaled.dtype(), unseen.dtype());
  EXPECT_TRUE(as_recorded(name + ".transform", joined({scaled}), tolerance));
  EXPECT_TRUE(
      as_recorded(name + ".inverse", joined({scaler.inverse_transform(unseen)}), tolerance));
}

void expect_all_scalers(const DNDarray& x) {
  const DNDarray unseen = uneven(unseen_samples() + 1, x.split(), x.dtype());
  expect_scaler("standard", StandardScaler().fit(x), unseen);
  expect_scaler("weighted", StandardScaler().fit(x, uneven(sample_weights())), unseen);
  expect_scaler("minmax", MinMaxScaler().fit(x), unseen);
  expect_scaler("maxabs", MaxAbsScaler().fit(x), unseen);
  expect_scaler("robust", RobustScaler().fit(x), unseen);
}

TEST_P(Scalers, MatchScikitLearnOnEveryCut) {
  for_each_layout(serial(samples()), expect_all_scalers);
  expect_all_scalers(uneven(samples(), 0, float32));
}

TEST_P(Scalers, FollowTheirOptions) {
  const DNDarray x = uneven(samples());
  const DNDarray unseen = uneven(unseen_samples() + 1, 1);
  expect_scaler("centred", StandardScaler({.with_std = false}).fit(x), unseen);
  expect_scaler("uncentred", StandardScaler({.with_mean = false}).fit(x), unseen);
  expect_scaler("clipped", MinMaxScaler({.feature_range = {-2, 3}, .clip = true}).fit(x), unseen);
  expect_scaler("maxabs_clipped", MaxAbsScaler({.clip = true}).fit(x), unseen);
  RobustScaler unit({.with_centering = false, .quantile_range = {10, 80}, .unit_variance = true});
  expect_scaler("robust_unit", unit.fit(x), unseen);

  const DNDarray same = StandardScaler({.with_mean = false, .with_std = false}).fit_transform(x);
  EXPECT_TRUE(holds(same, serial(samples())));
  same.fill_(0);
  EXPECT_TRUE(holds(x, serial(samples())));
}

template <class Scaler>
void expect_batches_add_up(const std::string& name) {
  Scaler scaler;
  scaler.partial_fit(uneven(samples()[Slice{0, 1}])).partial_fit(uneven(samples()[Slice{1, 9}], 1));
  scaler = reloaded_alone(scaler, Scaler());
  scaler.partial_fit(uneven(samples()[Slice{9}]));
  EXPECT_EQ(scaler.n_samples_seen_(), 23);
  expect_scaler(name, scaler, alone(unseen_samples() + 1));
  EXPECT_EQ(scaler.fit(uneven(unseen_samples())).n_samples_seen_(), 5);
}

TEST_P(Scalers, AddBatchesUpAcrossACheckpoint) {
  expect_batches_add_up<StandardScaler>("standard");
  expect_batches_add_up<MinMaxScaler>("minmax");
  expect_batches_add_up<MaxAbsScaler>("maxabs");
  expect_scaler("robust", reloaded_alone(RobustScaler().fit(uneven(samples())), RobustScaler()),
                alone(unseen_samples() + 1));
}

TEST_P(Scalers, NormalizeSamples) {
  const Serial with_zero_rows = serial(samples() * sample_weights().reshape({23, 1}));
  for_each_layout(with_zero_rows, [](const DNDarray& x) {
    const DNDarray unit = Normalizer().fit_transform(x);
    EXPECT_EQ(unit.partition(), x.partition());
    EXPECT_TRUE(as_recorded("normalizer.l2", joined({unit})));
    EXPECT_TRUE(as_recorded("normalizer.l1", joined({Normalizer({SampleNorm::l1}).transform(x)})));
    EXPECT_TRUE(
        as_recorded("normalizer.max", joined({Normalizer({SampleNorm::max}).transform(x)})));
  });
  const DNDarray huge = spread({{1, 2}, {3e30, -4e30}}, 1, float32);
  EXPECT_TRUE(holds(Normalizer().transform(huge), {{1, 2}, {0.6, -0.8}}, 1e-6));
}

TEST_P(Scalers, KeepTheDigitsOfLargeIntegers) {
  const DNDarray x = spread({{4, 1}, {1e9 + 4, 1e9 + 7, 1e9 + 13, 1e9 + 16}}, 0, int32);
  StandardScaler scaler;
  const DNDarray scaled = scaler.fit_transform(x);
  EXPECT_EQ(scaled.dtype(), float64);
  EXPECT_TRUE(near(joined({scaler.var_()}), {22.5}, 1e-12));
  EXPECT_TRUE(holds(scaled * std::sqrt(22.5), {{4, 1}, {-6, -3, 3, 6}}, 1e-12));
  EXPECT_TRUE(holds(MinMaxScaler().fit_transform(x), {{4, 1}, {0, 0.25, 0.75, 1}}, 1e-12));
  EXPECT_EQ(scaler.transform(x[Slice{0, 0}]).shape(), (Shape{0, 1}));
}

template <class Scaler>
void expect_refusals() {
  Scaler scaler;
  scaler.fit(uneven(samples()));
  for (const auto& [split, value] : {std::pair{0, std::nan("")}, std::pair{1, -HUGE_VAL}}) {
    const DNDarray bad = with_entry(samples()[{ellipsis, Slice{1}}], 21, 2, value, split);
    EXPECT_TRUE(throws<ValueError>("at (21, 2)", [&] { scaler.fit(bad); }));
  }
  EXPECT_TRUE(throws<ValueError>("at least 1 samples", [&] { scaler.fit(zeros({0, 4})); }));
  EXPECT_TRUE(throws<ValueError>("fitted on 4", [&] { scaler.transform(zeros({2, 3})); }));
  const StateDict other = MinMaxScaler().fit(ones({2, 4})).state_dict();
  if (!std::is_same_v<Scaler, MinMaxScaler>) {
    EXPECT_TRUE(throws<ValueError>("another estimator", [&] { scaler.load_state_dict(other); }));
  }
}

TEST_P(Scalers, RefuseBadInput) {
  expect_refusals<StandardScaler>();
  expect_refusals<MinMaxScaler>();
  expect_refusals<MaxAbsScaler>();
  expect_refusals<RobustScaler>();
  expect_refusals<Normalizer>();
  const DNDarray x = uneven(samples());
  EXPECT_TRUE(throws<NotFittedError>("fit first", [&] { StandardScaler().transform(x); }));
  EXPECT_TRUE(throws<ValueError>("overflows", [&] { StandardScaler().fit(x * 1e200); }));
  EXPECT_TRUE(throws<ValueError>("negative", [&] { StandardScaler().fit(x, -ones({23})); }));
  EXPECT_TRUE(throws<ValueError>("up to 0", [&] { StandardScaler().fit(x, zeros({23})); }));
  EXPECT_TRUE(throws<ValueError>("ascend", [] { return MinMaxScaler({.feature_range = {1, 1}}); }));
  EXPECT_TRUE(throws<ValueError>("ascend", [] {
    return RobustScaler({.quantile_range = {9, 101}});
  }));
}

}  // namespace
}  // namespace hearth::test::models
