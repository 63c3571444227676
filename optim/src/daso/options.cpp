#include "daso/options.hpp"

#include "base/check.hpp"
#include "base/dispatch.hpp"
#include "comm/agreement.hpp"
#include "option_checks.hpp"

namespace hearth::detail {
namespace {

void check_count(const char* option, Index value, const Range& range) {
  check_option("DASO", option, static_cast<double>(value), range);
}

void check_options(const optim::DASOOptions& options) {
  check_schedule_options(options);
  check_count("sending_chunk_size", options.sending_chunk_size, above_zero);
  check_count("ranks_per_node", options.ranks_per_node.value_or(1), above_zero);
  if (options.downcast_type != float32 && !is_16_bit_float(options.downcast_type)) {
    fail<TypeError>("DASO: downcast_type must be bfloat16, float16 or float32, not {}",
                    options.downcast_type);
  }
}

}  // namespace

void check_schedule_options(const optim::DASOOptions& options) {
  check_count("total_epochs", options.total_epochs, above_zero);
  check_count("warmup_epochs", options.warmup_epochs, non_negative);
  check_count("cooldown_epochs", options.cooldown_epochs, non_negative);
  check_count("max_global_skips", options.max_global_skips, non_negative);
  check_count("skip_reduction_factor", options.skip_reduction_factor, above_zero);
  check_count("local_skip_factor", options.local_skip_factor, above_zero);
  check_option("DASO", "stability_level", options.stability_level, non_negative);
}

void agree_on_options(const optim::DASOOptions& options) {
  options.comm.fail_together([&] { check_options(options); });
  const std::string text = fmt::format(
      "total_epochs {}\nwarmup_epochs {}\ncooldown_epochs {}\n{} scheduler\nstability_level {}\n"
      "max_global_skips {}\nsending_chunk_size {}\ndowncast_type {}\nuse_mpi_groups {}\n"
      "skip_reduction_factor {}\nlocal_skip_factor {}\nranks_per_node {}",
      options.total_epochs, options.warmup_epochs, options.cooldown_epochs,
      options.scheduler != nullptr ? "a" : "no", options.stability_level, options.max_global_skips,
      options.sending_chunk_size, options.downcast_type, options.use_mpi_groups,
      options.skip_reduction_factor, options.local_skip_factor,
      options.ranks_per_node ? std::to_string(*options.ranks_per_node) : "unset");
  check_same_text(options.comm, text, [](const auto& own, const auto& first) {
    fail<ValueError>("DASO: the ranks' options differ: this one has {}, where rank 0 has {}", own,
                     first);
  });
}

}  // namespace hearth::detail
