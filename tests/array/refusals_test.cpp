// Bad arguments and impossible sizes, in every family of operations.

#include <hearth/hearth.hpp>

#include "support/node_memory.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayRefusals);

/// Expects an `E` that starts with the operation's name and holds `values`, in the same words on
/// all ranks. Collective.
template <class E>
void expect_refusal(const std::string& op, const std::string& values,
                    const std::function<void()>& work) {
  std::string message = "nothing was thrown";
  try {
    work();
  } catch (const E& error) {
    message = error.what();
  }
  EXPECT_TRUE(message.starts_with(op + ": ") && message.find(values) != std::string::npos)
      << op << " with " << values << " gave: " << message;
  EXPECT_EQ(message, Communicator().broadcast(message));
}

/// With all its entries on the last rank, where only that one could notice anything.
DNDarray lopsided(const DNDarray& x) { return collect(x.resplit(0), ranks() - 1); }

constexpr Index million = 1'000'000;

TEST_P(ArrayRefusals, BadAxes) {
  const auto expect = [](const char* op, const std::function<void()>& work) {
    expect_refusal<IndexError>(op, "axis 5", work);
  };
  for_each_layout(counting({2, 3}), [&](const DNDarray& x) {
    const DNDarray indices = zeros_like(x, {.dtype = int64});
    expect("zeros", [&] { zeros({2, 3}, {.split = 5}); });
    expect("sum", [&] { sum(x, {0, 5}); });
    expect("argmax", [&] { argmax(x, 5); });
    expect("count_nonzero", [&] { count_nonzero(x, 5); });
    expect("cumulative_prod", [&] { cumulative_prod(x, 5); });
    expect("moveaxis", [&] { moveaxis(x, 0, 5); });
    expect("flip", [&] { flip(x, 5); });
    expect("roll", [&] { roll(x, 1, 5); });
    expect("stack", [&] { stack({x, x}, 5); });
    expect("unstack", [&] { unstack(x, 5); });
    expect("diff", [&] { diff(x, {.axis = 5}); });
    expect("reshape", [&] { reshape(x, {6}, 5); });
    expect("resplit", [&] { resplit(x, 5); });
    expect("halo", [&] { halo(x, 1, {.axis = 5}); });
    expect("take", [&] { take(x, {0}, 5); });
    expect("take_along_axis", [&] { take_along_axis(x, indices, 5); });
    expect("tensordot", [&] { tensordot(x, x, Shape{5}, Shape{0}); });
    expect("vecdot", [&] { vecdot(x, x, 5); });
    expect("sort", [&] { sort(x, {.axis = 5}); });
    expect("median", [&] { median(x, 5); });
  });
}

TEST_P(ArrayRefusals, BadShapesAndIndices) {
  const DNDarray other = lopsided(ones({4, 5}));
  const auto expect = [](const char* op, const std::function<void()>& work) {
    expect_refusal<ValueError>(op, "(4, 5)", work);
  };
  for_each_layout(counting({2, 3}), [&](const DNDarray& x) {
    expect("add", [&] { x + other; });
    expect("multiply", [&] { x *= other; });
    expect("where", [&] { where(x > 0, x, other); });
    expect("assign", [&] { x[0] = other; });
    expect("assign", [&] { x[x > 0] = other; });
    expect("broadcast_to", [&] { broadcast_to(x, {4, 5}); });
    expect("reshape", [&] { reshape(x, {4, 5}); });
    expect("concat", [&] { concat({x, other}); });
    expect("matmul", [&] { matmul(x, other); });
    expect("tensordot", [&] { tensordot(x, other); });
    expect("outer", [&] { outer(x, other); });
    expect_refusal<IndexError>("index", "(4, 5)", [&] { x[other > 0]; });
    expect_refusal<IndexError>("index", "-4", [&] { x[{0, -4}]; });
    expect_refusal<IndexError>("index", "7", [&] { x[lopsided(array({0, 7}))]; });
    expect_refusal<IndexError>("index", "7", [&] { x[lopsided(array({0, 7}))] = 1; });
    EXPECT_TRUE(holds(x, counting({2, 3})));
  });
}

TEST_P(ArrayRefusals, BadDtypes) {
  const DNDarray u = lopsided(ones({2}, {.dtype = uint64}));
  const DNDarray i = ones({2}, {.dtype = int8});
  const DNDarray z = u.astype(complex64);
  const auto expect = [](const char* op, const std::function<void()>& work) {
    expect_refusal<TypeError>(op, "uint64 and int8", work);
  };
  expect("add", [&] { u + i; });
  expect("where", [&] { where(u > 0, u, i); });
  expect("hstack", [&] { hstack({u, i}); });
  expect("matmul", [&] { matmul(u, i); });
  expect("tensordot", [&] { tensordot(u, i, 1); });
  expect("vecdot", [&] { vecdot(u, i); });
  expect("outer", [&] { outer(u, i); });
  expect_refusal<TypeError>("less", "complex64", [&] { z < 1; });
  expect_refusal<TypeError>("max", "complex64", [&] { max(z); });
  expect_refusal<TypeError>("sort", "complex64", [&] { sort(z); });
  expect_refusal<TypeError>("index", "complex64", [&] { u[z]; });
  expect_refusal<TypeError>("divide", "uint64", [&] { u /= 2; });
  expect_refusal<ValueError>("add", "-1", [&] { u + -1; });
}

TEST_P(ArrayRefusals, SizesThatOverflow) {
  constexpr Index most = std::numeric_limits<Index>::max();
  constexpr Index side = Index{1} << 40;
  const DNDarray x = ones({2}, {.split = 0});
  const DNDarray line = broadcast_to(ones({1}, {.split = 0}), {side});
  const auto expect = [](const char* op, const std::function<void()>& work) {
    expect_refusal<ValueError>(op, "is too large", work);
  };
  expect("zeros", [&] { zeros({side, side}, {.split = 0}); });
  expect("zeros", [&] { zeros({0, side, side}); });
  expect("eye", [&] { eye(most); });
  expect("add", [&] { line[{ellipsis, newaxis}] + line; });
  expect("broadcast_to", [&] { broadcast_to(x, {most, 2}); });
  expect("reshape", [&] { reshape(x, {most, most, -1}); });
  expect("tile", [&] { tile(x, {most}); });
  expect("repeat", [&] { repeat(x, most); });
  expect("repeat", [&] { repeat(x, std::vector{most, most}); });
  expect("pad", [&] { pad(x, most); });
  expect("diag", [&] { diag(x, -most); });
  expect("unfold", [&] { unfold(line, 0, side / 2); });
  expect("meshgrid", [&] { meshgrid({line, line}); });
  expect("outer", [&] { outer(line, line); });
  expect("tensordot", [&] { tensordot(line, line, 0); });
  expect("matmul", [&] { matmul(zeros({side, 0}), zeros({0, side}, {.split = 1})); });
  expect_refusal<ValueError>("split", "1099511627776", [&] { split(line, side); });
  expect_refusal<ValueError>("unstack", "1099511627776", [&] { unstack(line); });
}

TEST_P(ArrayRefusals, ResultsThatNoMemoryHolds) {
  const auto expect = [](const char* op, const std::function<void()>& work) {
    expect_refusal<DeviceError>(op, "out of memory", work);
  };
  const Shape vast{1, million * million * 100};
  for (const Split split : {Split(), Split(0), Split(1)}) {
    expect_refusal<DeviceError>("zeros", to_string(vast), [&] { zeros(vast, {.split = split}); });
  }
  expect("empty", [&] { empty({rank() == 0 ? vast[1] : 1}, {.is_split = 0}); });
  expect("arange", [&] { arange(vast[1], {.split = 0}); });
  expect("rand", [&] { random::rand(vast, {.split = 0}); });

  const DNDarray x = lopsided(ones({2}));
  expect("tile", [&] { tile(x, {vast[1], 1}); });
  expect("repeat", [&] { repeat(x, vast[1]); });
  expect("repeat", [&] { repeat(x, std::vector<Index>{0, vast[1]}); });
  expect("diag", [&] { diag(x, 10 * million); });
  for (const PadMode mode : {PadMode::constant, PadMode::edge, PadMode::reflect, PadMode::wrap}) {
    expect("pad", [&] { pad(x, vast[1], {mode}); });
  }

  const DNDarray nothing = zeros({0, 1, vast[1]}, {.split = 1});
  expect("sum", [&] { sum(nothing, 0); });
  expect("cumulative_sum", [&] { cumulative_sum(nothing, 0, {.include_initial = true}); });
  expect("matmul", [&] { matmul(zeros({1, 0}, {.split = 0}), nothing[{Slice{}, 0}]); });

  const DNDarray line = lopsided(zeros({4 * million}, {.dtype = int8}));
  const DNDarray column = line[{ellipsis, newaxis}];
  expect("add", [&] { column + line; });
  expect("outer", [&] { outer(line, line); });
  expect("tensordot", [&] { tensordot(line, line, 0); });
  expect("meshgrid", [&] { meshgrid({line, line}); });
  expect("unfold", [&] { unfold(line, 0, 2 * million); });
  expect("index", [&] { column[{column, line}]; });
  expect("take", [&] { take(column, line, 1); });
  expect("take_along_axis", [&] { take_along_axis(column, line[{newaxis}], 1); });
}

TEST_P(ArrayRefusals, CopiesOfAViewThatNoMemoryHolds) {
  const auto expect = [](const char* op, const std::function<void()>& work) {
    expect_refusal<DeviceError>(op, "out of memory", work);
  };
  const DNDarray x = broadcast_to(lopsided(ones({2, 1})), {2, million * million * 100});
  EXPECT_EQ(sum(x[{Slice{}, Slice{0, 3}}]).item<int>(), 6);
  expect("copy", [&] { x.copy(); });
  expect("astype", [&] { x.astype(int8); });
  expect("astype", [&] { astype(x, float32); });
  expect("ones_like", [&] { ones_like(x); });
  expect("exp", [&] { exp(x); });
  expect("mean", [&] { mean(x); });
  expect("cumulative_sum", [&] { cumulative_sum(x, 0); });
  expect("resplit", [&] { resplit(x); });
  expect("gather", [&] { gather(x); });
  expect("collect", [&] { collect(x); });
  expect("reshape", [&] { ravel(x); });
  expect("concat", [&] { concat({x, x}); });
  expect("roll", [&] { roll(x, 1); });
  expect("triu", [&] { triu(x); });
  expect("index", [&] { x[0]; });
  expect("index", [&] { x[Slice{.step = -1}]; });
  expect("index", [&] { x[array({true, false})]; });
  expect("nonzero", [&] { nonzero(x); });
  expect("matmul", [&] { matmul(x, matrix_transpose(x)); });
}

TEST(ArrayCapacity, CountsEveryShardAndReplicaOfANode) {
  const Communicator pairs = Communicator().with_ranks_per_node(2);
  const DNDarray x = zeros({4 << 20}, {.split = 0, .dtype = int8, .comm = pairs});
  const ScopedNodeMemory memory(6 << 20);
  EXPECT_EQ(collect(x).size(), x.size());
  if (ranks() > 1) {
    expect_refusal<DeviceError>("resplit", "replicated array of shape (4194304,)",
                                [&] { resplit(x); });
  }
  const std::string last_node = "node of rank " + std::to_string((ranks() - 1) / 2 * 2);
  expect_refusal<DeviceError>("astype", last_node, [&] { lopsided(x).astype(int16); });
  if (ranks() > 2) {
    EXPECT_EQ(x.astype(int16).size(), x.size());
  }
}

}  // namespace
}  // namespace hearth::test
