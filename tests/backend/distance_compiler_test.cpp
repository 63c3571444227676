#include <gtest/gtest.h>

#ifndef HEARTH_HAS_CUDA

TEST(LocalDistanceKernels, Compile) { GTEST_SKIP() << "built without the CUDA back end"; }

#else

#include "backend/cuda/compiler/distance_templates.hpp"

namespace hearth::detail::cuda {
namespace {

TEST(LocalDistanceKernels, Compile) {
  for (const KernelSource& source : {
           kernel_source(kernels::pairwise, {float32, false, 16, false}),
           kernel_source(kernels::pairwise, {float64, true, 1, true}),
           kernel_source(kernels::nearest, {float32, false, 2, false, true}),
           kernel_source(kernels::nearest, {float32, true, 8, true, false}),
           kernel_source(kernels::nearest, {float64, false, 4, false, true}),
           kernel_source(kernels::cluster_totals, {float32}),
           kernel_source(kernels::shortlist, {float64}),
       }) {
    EXPECT_TRUE(compile(source, 90).starts_with("\177ELF")) << source.text;
  }
}

}  // namespace
}  // namespace hearth::detail::cuda

#endif
