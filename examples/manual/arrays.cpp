// The snippets on tensors, arrays and communication.

#include <hearth/core/xtensor.hpp>
#include <iostream>
#include <xtensor/xbuilder.hpp>
#include <xtensor/xmath.hpp>

#include "manual.hpp"

namespace manual {
namespace {

void tensors() {
  // [tensor]
  auto x = ht::Tensor::from_vector<float>({1, 2, 3, 4, 5, 6}, ht::Shape{2, 3});
  x[{0, Slice{1}}] = 0;  // x[0, 1:] = 0
  auto y = ht::sum(x * x, 1);
  float first = y[0].item<float>();
  // [/tensor]
  expect(first == 1);
}

void making() {
  const ht::Index count = 2;
  const std::vector<float> my_rows(count * 3);
  // [making]
  auto a = ht::ones({5, 2}, {.split = 0});                   // Cuts the whole.
  auto b = ht::array({{1, 2, 3}, {4, 5, 6}}, {.split = 1});  // int32, as the literals are.
  auto c = ht::array(my_rows, {count, 3}, {.is_split = 0});  // Joins each rank's own vector.
  // [/making]
  expect(a.shape(0) == 5 && b.dtype() == ht::int32 && c.shape(0) == count * c.comm().size());
}

void scans() {
  const auto series = ht::ones({7}, {.split = 0});
  const auto x = random_rows({7, 3});
  // [scans]
  auto sums = ht::cumulative_sum(series);  // An array with one axis need not name it.
  auto products = ht::cumulative_prod(x, 1, {.dtype = ht::float64, .include_initial = true});
  // [/scans]
  expect(sums[-1].item<int>() == 7 && products.shape(1) == 4);
}

void fusion() {
  const auto x = random_rows({7, 3});
  const auto mean = ht::mean(x, 0);
  const auto deviation = ht::stddev(x, 0);
  // [fuse]
  auto z = ht::fuse([](auto x, auto m, auto s) { return (x - m) / s; }, x, mean, deviation);
  // [/fuse]
  expect(allclose(z, (x - mean) / deviation));

  const auto y = ht::empty_like(x);
  const auto& u = mean;
  const auto& v = deviation;
  // [fuse-into]
  const auto exponential = [](auto a) { return exp(a); };
  ht::fuse_into(y, exponential, x);  // exp(x, out=y)

  const auto affine = [](auto a, auto b) { return a * b + 1; };
  ht::fuse_into(y[0], affine, u, v);  // One pass, no temporary.
  // [/fuse-into]
  expect(allclose(y[0], u * v + 1) && allclose(y[1], exp(x[1])));
}

void printing() {
  const auto x = ht::arange(3, {.split = 0});
  // [printing]
  const std::string text = to_string(x);
  if (x.comm().rank() == 0) std::cout << text << '\n';
  // [/printing]
  expect(text.starts_with("DNDarray([0, 1, 2]"));
}

void with_xtensor() {
  const auto x = random_rows({7, 3});
  // [xtensor]
  auto shard = ht::xtensor_view<float>(x);  // Aliases the host shard, strided too.
  shard = xt::clip(shard, 0.0F, 1.0F);
  auto y = ht::from_xtensor(shard * shard, {.is_split = 0});   // Each rank gives its piece.
  auto z = ht::from_xtensor(xt::eye<float>(9), {.split = 0});  // Each evaluates its own rows.
  // [/xtensor]
  expect(ht::min(x).item<float>() == 0 && allclose(y, x * x) && array_equal(z, ht::eye(9)));
}

void rearranging() {
  const auto x = random_rows({12, 2});
  const auto series = random_rows({100});
  const auto rows = ht::arange(5, {.split = 0});
  const auto columns = ht::arange(4);
  // [rearranging]
  auto parts = ht::split(x, 3);   // Three equal parts.
  auto pair = ht::split(x, {3});  // x[:3] and x[3:].
  auto framed = ht::pad(x, {{1, 1}, {0, 2}}, {.mode = ht::PadMode::edge});
  auto means = ht::mean(ht::unfold(series, 0, 24), -1);  // A moving average.
  auto grid = ht::meshgrid({rows, columns}, {.indexing = ht::GridIndexing::ij});
  // [/rearranging]
  expect(parts.size() == 3 && pair.size() == 2 && pair[0].shape(0) == 3);
  expect(framed.shape() == ht::Shape{14, 4} && means.size() == 77 && grid[0].shape(0) == 5);
}

void choosing_the_cut() {
  const auto x = random_rows({100, 8});
  // The counts below are those of three ranks.
  if (x.comm().size() != 3) return;
  // [cut]
  auto y = ht::redistribute(x, {70, 20, 10});  // Three ranks' counts along the split axis.
  auto z = ht::redistribute(x, {4, 4, 0}, 1);  // The same along axis 1.
  auto all = ht::collect(x, 0);                // Still split, with every entry on rank 0.
  // [/cut]
  expect(y.lshape_map()[0][0] == 70 && z.lshape_map()[2][1] == 0 && all.lshape_map()[0][0] == 100);
}

void halos() {
  const auto u = ht::arange(12, {.split = 0});
  // [halo]
  auto pending = ht::ihalo(u, 1, {.periodic = true});
  ht::Tensor next = -2 * u.larray();  // Work that needs no neighbour, while the halo travels.
  const ht::Tensor wide = pending.wait().around(u.larray());
  next += wide[Slice{.stop = -2}] + wide[Slice{2}];
  // [/halo]
  expect(array_equal(next, (ht::roll(u, 1) + ht::roll(u, -1) - 2 * u).larray()));
}

void own_kernels() {
  const auto x = random_rows({7, 3});
  const auto before = x.copy();
  // [kernels]
  // A returned tensor is this rank's piece of the result, joined along the split axis of x.
  auto norms = ht::map_blocks([](const ht::Tensor& rows) { return sqrt(sum(rows * rows, 1)); }, x);

  // A kernel that returns nothing may write to its first argument.
  const auto clip_shard = [](const ht::Tensor& shard) {
    auto view = ht::xtensor_view<float>(shard);
    view = xt::clip(view, 0.0F, 1.0F);
  };
  ht::map_blocks(clip_shard, x);
  // [/kernels]
  expect(allclose(norms, sqrt(sum(before * before, 1))) && array_equal(x, clip(before, 0, 1)));
}

void slices() {
  const auto x = ht::ones({5, 10, 2}, {.split = 0});
  const auto y = random_rows({5, 10, 2});
  // [slices]
  auto part = x[{0, Slice{1, 9, 2}, ht::ellipsis, ht::newaxis}];  // x[0, 1:9:2, ..., None]
  x[Slice{1}] += x[Slice{.stop = -1}];  // Overlap is safe: old values are read.
  x[Slice{.step = -1}] = y;             // Assigning to a temporary writes elements.
  // [/slices]
  expect(part.shape() == ht::Shape{4, 2, 1} && array_equal(x[0], y[4]));
}

void masks() {
  const auto x = sqrt(random_rows({5, 4, 3}));
  const auto y = ht::ones({2, 3});
  const auto rows = ht::array({4, 0});
  const auto columns = ht::array({1, 2});
  // [masks]
  auto positive = x[x > 0];  // A copy, in row order.
  x[ht::isnan(x)] = 0;
  x[{rows, Slice{1}, columns}] += y;              // x[rows, 1:, columns] += y
  auto picked = x[{Slice{}, ht::array({2, 0})}];  // x[:, [2, 0]]

  ht::ArrayIndexers key;  // A key that is built at run time.
  key.emplace_back(rows);
  auto chosen = x.index(key);
  // [/masks]
  expect(ht::min(positive).item<float>() > 0 && x[{4, 1, 1}].item<float>() >= 1);
  expect(array_equal(picked[{Slice{}, 0}], x[{Slice{}, 2}]) && array_equal(chosen[0], x[4]));
}

void communication() {
  const int ranks = ht::Communicator::world().size();
  const ht::Tensor loss = ht::Tensor::ones({});
  const ht::Tensor part = ht::Tensor::ones({2, 3});
  const ht::Counts counts(ranks, 2);
  const auto compute = [] {};
  // [communicator]
  ht::Communicator world;
  world.allreduce(loss);  // In place.

  ht::Pending<ht::Tensor> rows = world.iallgatherv(part, counts);
  compute();  // The gather advances meanwhile.
  ht::Tensor whole = rows.wait();
  // [/communicator]
  expect(loss.item<int>() == ranks && whole.shape(0) == 2 * ranks);
}

}  // namespace

void run_arrays() {
  tensors();
  making();
  scans();
  fusion();
  printing();
  with_xtensor();
  rearranging();
  choosing_the_cut();
  halos();
  own_kernels();
  slices();
  masks();
  communication();
}

void run_on_gpu() {
  // [gpu]
  auto x = ht::ones({1000, 1000}, {.device = ht::gpu});  // On this rank's GPU.
  ht::use_device(ht::gpu);                               // So are all new arrays from here on.
  // [/gpu]
  expect(x.device().is_gpu() && array_equal(x, ht::ones({1000, 1000})));
}

}  // namespace manual
