// NVRTC needs no GPU, so these run wherever the CUDA back end is built.

#include "support/testing.hpp"

#ifndef HEARTH_HAS_CUDA

TEST(LocalCudaCompiler, CompilesEveryKernel) { GTEST_SKIP() << "built without the CUDA back end"; }

#else

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "backend/cuda/compiler/kernel_source.hpp"
#include "backend/cuda/compiler/linalg_templates.hpp"
#include "backend/portable/binary_ops.hpp"
#include "backend/portable/unary_ops.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int hopper = 90;

bool is_machine_code(const std::string& code) { return code.starts_with("\177ELF"); }

void expect_compiles(const KernelSource& source, int architecture = hopper) {
  EXPECT_TRUE(is_machine_code(compile(source, architecture))) << source.text;
}

TEST(LocalCudaCompiler, CompilesEveryKernel) {
  const Window window{{}, {}, {3, 2}, {2, 1}, {1, 0}, {1, 2}};
  const auto down = TemplateArgument::slide(window, 0);
  const auto across = TemplateArgument::slide(window, 1);
  const KernelSource sources[] = {
      kernel_source(kernels::channel_norm, {bfloat16, 8, 3, true, true}),
      kernel_source(kernels::channel_norm_backward, {float32, 1, 3, true, true}),
      kernel_source(kernels::embed, {float16, 8}),
      kernel_source(kernels::embed_backward, {float64, 1}),
      kernel_source(kernels::row_norm, {bfloat16, float32, 64, 3, true}),
      kernel_source(kernels::row_norm_backward, {float32, float32, 8, 1, false}),
      kernel_source(kernels::wide_loss, {bfloat16, 8}),
      kernel_source(kernels::wide_loss_backward, {float32, 1}),
      kernel_source(kernels::claim, {true}),
      kernel_source(kernels::claim, {false}),
      kernel_source(kernels::compact, {int64, true}),
      kernel_source(kernels::compact, {bfloat16, false}),
      kernel_source(kernels::conv_image, {float32, false, 3, 4, 2, down, across}),
      kernel_source(kernels::conv_image, {float64, true, 3, 4, 1, down, across}),
      kernel_source(kernels::conv_weights, {float32, 3, 4, 2, 6, down, across}),
      kernel_source(kernels::count_labels, {}),
      kernel_source(kernels::count_true, {}),
      kernel_source(kernels::cross_entropy, {float32}),
      kernel_source(kernels::max_pool, {bfloat16, 8, int32, down, across}),
      kernel_source(kernels::max_pool_backward, {float64, 1, int64, down, across}),
      kernel_source(kernels::put, {16, int32}),
      kernel_source(kernels::reduce_extreme, {float16, true, false, 1}),
      kernel_source(kernels::reduce_extreme, {bool_, false, true, 2}),
      kernel_source(kernels::reduce_moments, {int64, false, 2}),
      kernel_source(kernels::reduce_total, {complex64, complex64, true, false, true, 2}),
      kernel_source(kernels::reduce_total, {uint64, bfloat16, false, true, false, 1}),
      kernel_source(kernels::scan, {bool_, int64, true, 32}),
      kernel_source(kernels::scan, {complex64, complex64, false, 32}),
      kernel_source(kernels::scan, {float16, float16, true, 1}),
      kernel_source(kernels::small_matmul, {float32, 16, true, false}),
      kernel_source(kernels::small_matmul, {float64, 32, false, true}),
      kernel_source(kernels::take, {2, int64}),
      kernel_source(kernels::ramp, {}),
      kernel_source(kernels::reflect, {complex64, true}),
      kernel_source(kernels::reflect, {float64, false}),
      kernel_source(kernels::swap_rows, {complex128}),
      kernel_source(kernels::search, {uint16, true}),
      kernel_source(kernels::tally, {false}),
      kernel_source(kernels::tally, {true}),
      kernel_source(kernels::update_totals, {}),
      kernel_source(kernels::weighted_sum, {float64, float16}),
      kernel_source(kernels::weighted_sum, {bfloat16, float32}),
  };
  for (const KernelSource& source : sources) expect_compiles(source);
  const auto compile_rules = []<class... Rules>(const std::variant<Rules...>&) {
    for (const ops::RuleTraits& rule : {Rules::traits...}) {
      expect_compiles(
          kernel_source(kernels::update, {TemplateArgument::op_struct(rule.name), rule.max_states,
                                          float32, float16, bfloat16, 1, float16}));
    }
  };
  compile_rules(detail::UpdateRule());
}

/// Appends an instruction, and returns its number.
std::int16_t emit(Program& program, Op op, DType dtype, std::int16_t a, std::int16_t b = -1,
                  std::int16_t c = -1) {
  program.code.push_back({op, dtype, {a, b, c}});
  return static_cast<std::int16_t>(program.code.size() - 1);
}

/// Every op that takes `dtype`, and a cast to every dtype. Only the last value is stored, which
/// keeps the time down: the others are compiled, and then dropped.
Program every_op_on(DType dtype) {
  Program program;
  const std::int16_t x = emit(program, Op::input, dtype, 0);
  const std::int16_t y = emit(program, Op::constant, dtype, 0);
  const auto apply = [&](Op op, ops::Signature signature, std::int16_t second) {
    if (is_16_bit_float(dtype) || (signature.takes & kind_of(dtype)) == 0) return;
    const DType same_kind = signature.gives == ops::Gives::real ? real_dtype(dtype) : dtype;
    emit(program, op, signature.gives == ops::Gives::boolean ? bool_ : same_kind, x, second);
  };
#define HEARTH_APPLY_UNARY(name, Functor) apply(Op::name, ops::Functor::signature, -1);
#define HEARTH_APPLY_BINARY(name, Functor) apply(Op::name, ops::Functor::signature, y);
  HEARTH_UNARY_OPS(HEARTH_APPLY_UNARY)
  HEARTH_BINARY_OPS(HEARTH_APPLY_BINARY)
  HEARTH_INTERNAL_OPS(HEARTH_APPLY_BINARY)
  for (const DType target : all_dtypes) emit(program, Op::cast, target, x);
  const std::int16_t odd = emit(program, Op::cast, bool_, emit(program, Op::position, int64, 1));
  program.results = {emit(program, Op::where, dtype, odd, x, y)};
  return program;
}

TEST(LocalCudaCompiler, CompilesEveryOpOnEveryDtype) {
  for (const DType dtype : all_dtypes) {
    const auto variety = static_cast<unsigned>(dtype);
    expect_compiles(map_source(every_op_on(dtype), {.rank = 1 + static_cast<int>(variety % 3),
                                                    .width = is_complex(dtype) ? 1 : 2,
                                                    .index = variety % 4 == 0 ? int64 : int32,
                                                    .repeated = variety % 2}));
  }
}

TEST(LocalCudaCompiler, ServesOlderAndNewerGpus) {
  const KernelSource source = kernel_source(kernels::take, {4, int32});
  expect_compiles(source, 75);
  EXPECT_NE(compile(source, 990).find(".entry " + source.entry), std::string::npos);
  EXPECT_TRUE(test::throws<DeviceError>("3.5 is too old", [&] { compile(source, 35); }));
}

TEST(LocalCudaCompiler, AFailureShowsTheLog) {
  EXPECT_TRUE(test::throws<DeviceError>("\"Nonsense\" is undefined", [] {
    compile({"broken", "Nonsense x;"}, hopper);
  }));
}

TEST(LocalCudaCompiler, TheDiskCacheIsReusedAndMended) {
  const fs::path folder = fs::temp_directory_path() / fmt::format("hearth-kernels-{}", getpid());
  const auto entries = [&] { return std::distance(fs::directory_iterator(folder), {}); };
  KernelSource source{"empty", "extern \"C\" __global__ void empty() {}"};
  const std::string code = compile_cached(source, hopper, folder);
  const fs::path entry = *fs::directory_iterator(folder);
  const auto size = fs::file_size(entry);

  const auto long_ago = fs::last_write_time(entry) - std::chrono::hours(1);
  fs::last_write_time(entry, long_ago);
  EXPECT_EQ(compile_cached(source, hopper, folder), code);
  EXPECT_TRUE(fs::last_write_time(entry) == long_ago);

  std::fstream(entry).seekp(static_cast<std::streamoff>(size / 2)) << "damage";
  EXPECT_EQ(compile_cached(source, hopper, folder), code);
  fs::resize_file(entry, 10);
  EXPECT_EQ(compile_cached(source, hopper, folder), code);
  EXPECT_EQ(fs::file_size(entry), size);
  // No folder can be made inside a file, whoever asks.
  EXPECT_EQ(compile_cached(source, hopper, entry / "unwritable"), code);
  EXPECT_EQ(entries(), 1);

  compile_cached(source, 80, folder);
  source.contract = false;
  compile_cached(source, hopper, folder);
  source.text += "\n";
  compile_cached(source, hopper, folder);
  EXPECT_EQ(entries(), 4);
  fs::remove_all(folder);
}

}  // namespace
}  // namespace hearth::detail::cuda

#endif
