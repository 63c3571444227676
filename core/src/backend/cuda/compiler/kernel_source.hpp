#pragma once

// Writes the short text that instantiates one of the embedded kernels.

#include <initializer_list>

#include "backend/cuda/compiler/compiler.hpp"
#include "backend/kernel_calls.hpp"
#include "backend/program.hpp"

namespace hearth::detail::cuda {

/// Identifies a compiled kernel, and is cheap to build at every launch.
using KernelKey = SmallVector<std::uint64_t, 32>;

/// A struct template in kernels/<file>.cuh.
struct KernelTemplate {
  const char* file;
  const char* name;
};

namespace kernels {
inline constexpr KernelTemplate channel_norm{"channel_norm", "ChannelNormForward"};
inline constexpr KernelTemplate channel_norm_backward{"channel_norm", "ChannelNormBackward"};
inline constexpr KernelTemplate claim{"take", "Claim"};
inline constexpr KernelTemplate compact{"compact", "Compact"};
inline constexpr KernelTemplate conv_image{"conv", "ConvImage"};
inline constexpr KernelTemplate conv_weights{"conv", "ConvWeights"};
inline constexpr KernelTemplate count_labels{"cross_entropy", "CountLabels"};
inline constexpr KernelTemplate count_true{"compact", "CountTrue"};
inline constexpr KernelTemplate cross_entropy{"cross_entropy", "CrossEntropy"};
inline constexpr KernelTemplate embed{"embedding", "Embed"};
inline constexpr KernelTemplate embed_backward{"embedding", "EmbedBackward"};
inline constexpr KernelTemplate max_pool{"pool", "MaxPool"};
inline constexpr KernelTemplate max_pool_backward{"pool", "MaxPoolBackward"};
inline constexpr KernelTemplate put{"take", "Put"};
inline constexpr KernelTemplate ramp{"sorting", "Ramp"};
inline constexpr KernelTemplate reduce_extreme{"reduce", "ReduceExtreme"};
inline constexpr KernelTemplate reduce_moments{"reduce", "ReduceMoments"};
inline constexpr KernelTemplate reduce_total{"reduce", "ReduceTotal"};
inline constexpr KernelTemplate row_norm{"row_norm", "RowNormForward"};
inline constexpr KernelTemplate row_norm_backward{"row_norm", "RowNormBackward"};
inline constexpr KernelTemplate scan{"scan", "Scan"};
inline constexpr KernelTemplate search{"sorting", "Search"};
inline constexpr KernelTemplate small_matmul{"matmul", "SmallMatmul"};
inline constexpr KernelTemplate take{"take", "Take"};
inline constexpr KernelTemplate tally{"sorting", "Tally"};
inline constexpr KernelTemplate update{"update", "Update"};
inline constexpr KernelTemplate update_totals{"update", "UpdateTotals"};
inline constexpr KernelTemplate weighted_sum{"weighted_sum", "WeightedSum"};
inline constexpr KernelTemplate wide_loss{"wide_loss", "WideLoss"};
inline constexpr KernelTemplate wide_loss_backward{"wide_loss", "WideLossBackward"};
}  // namespace kernels

/// One argument of a kernel template.
class TemplateArgument {
 public:
  /// A number or a bool.
  TemplateArgument(Index number) : words_{static_cast<std::uint64_t>(number)} {}
  /// The C++ type of a dtype.
  TemplateArgument(DType dtype) : kind_(Kind::dtype), words_{static_cast<std::uint64_t>(dtype)} {}
  /// A struct of `hearth::ops`, by a name that lives for ever.
  static TemplateArgument op_struct(const char* name);
  /// The `Slide` of one axis of a window.
  static TemplateArgument slide(const Window& window, int axis);

  void append_to(KernelKey& key) const {
    for (int i = 0; i < (kind_ == Kind::slide ? 4 : 1); ++i) key.push_back(words_[i]);
  }
  std::string text() const;

 private:
  enum class Kind : std::uint8_t { number, dtype, op_struct, slide };

  Kind kind_ = Kind::number;
  std::uint64_t words_[4];
  const char* name_ = nullptr;
};

using TemplateArguments = std::initializer_list<TemplateArgument>;

KernelSource kernel_source(const KernelTemplate& kernel, TemplateArguments arguments);

/// The type to count `elements` in. 32 bits are faster, and leave room for a last block's overhang.
constexpr DType index_dtype(Index elements) {
  return elements < (Index{1} << 31) - (Index{1} << 20) ? int32 : int64;
}

/// All that a map kernel is specialised on, beside its program. Its arrays are the operands of the
/// input and position instructions in their order, and then the outputs.
struct MapVariant {
  int rank = 1;
  /// The elements in one access. Above 1, arrays are aligned and contiguous along the last axis.
  int width = 1;
  DType index = int32;
  std::uint64_t repeated = 0;  ///< Bit i exempts array i: it is broadcast along the last axis.

  /// Accesses that a thread has in flight for each array.
  int packs() const { return width == 1 ? 4 : 1; }
};

KernelSource map_source(const Program& program, const MapVariant& variant);

}  // namespace hearth::detail::cuda
