#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <system_error>

#include "saved_text.hpp"

namespace example {
namespace {

constexpr hearth::Index bar_width = 25;

[[noreturn]] void fail_to_write(const std::string& path) {
  throw hearth::IOError(fmt::format("--metrics: cannot write \"{}\": {}", path,
                                    std::generic_category().message(errno)));
}

std::string json_number(double value) {
  return std::isfinite(value) ? fmt::format("{}", value) : "null";
}

}  // namespace

Report::Report(const Options& options, const hearth::Communicator& comm, hearth::Index steps)
    : options_(options), comm_(comm), speaks_(comm.rank() == 0), steps_(steps) {
  print(fmt::format("Training {} on {} rank(s) of {} thread(s) on {} node(s), device {}, {}\n",
                    options.model, comm.size(), hearth::get_num_threads(), comm.node_count(),
                    to_string(hearth::get_device()),
                    options.config.empty() ? options.sync : options.config));
}

void Report::print(const std::string& text) const {
  if (!speaks_ || text.empty()) return;
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

void Report::write_metrics(const std::string& lines) const {
  if (!metrics_) return;
  if (std::fputs(lines.c_str(), metrics_.get()) < 0 || std::fflush(metrics_.get()) != 0) {
    fail_to_write(options_.metrics);
  }
}

void Report::start_run() {
  comm_.fail_together([&] {
    if (!speaks_ || options_.metrics.empty()) return;
    metrics_.reset(std::fopen(options_.metrics.c_str(), "w"));
    if (!metrics_) fail_to_write(options_.metrics);
    write_metrics(lines_);
  });
}

void Report::start_epoch(hearth::Index epoch, hearth::Index steps_done) {
  steps_done_ = std::clamp<hearth::Index>(steps_done, 0, steps_);
  print(fmt::format("epoch {}/{} [{}", epoch, options_.epochs,
                    std::string(steps_done_ * bar_width / steps_, '#')));
}

void Report::advance() {
  const hearth::Index drawn = steps_done_ * bar_width / steps_;
  print(std::string(++steps_done_ * bar_width / steps_ - drawn, '#'));
}

void Report::finish_epoch(const EpochMetrics& metrics) {
  print(fmt::format("] loss {:.4f}, test accuracy {:.2f}%, {:.0f} samples/s\n", metrics.train_loss,
                    100 * metrics.test_accuracy, metrics.samples_per_second));
  const std::string line = fmt::format(
      R"({{"epoch": {}, "train_loss": {}, "test_accuracy": {}, "samples_per_second": {:.1f}, )"
      R"("global_skip": {}, "local_skip": {}, "batches_to_wait": {}, "internode_bytes": {}}})"
      "\n",
      metrics.epoch, json_number(metrics.train_loss), metrics.test_accuracy,
      metrics.samples_per_second, metrics.skips.global_skip, metrics.skips.local_skip,
      metrics.skips.batches_to_wait, metrics.internode_bytes);
  lines_ += line;
  write_metrics(line);
}

// The ranks' clocks differ, and so would their lines.
hearth::StateDict Report::state_dict() const { return text_state(comm_.broadcast(lines_)); }

void Report::load_state_dict(const hearth::StateDict& state) { lines_ = saved_text(state); }

}  // namespace example
