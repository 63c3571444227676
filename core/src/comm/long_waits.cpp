#include "comm/long_waits.hpp"

#include <algorithm>
#include <hearth/core/error.hpp>

#include "base/check.hpp"
#include "comm/limits.hpp"
#include "comm/notices.hpp"

namespace hearth::detail {
namespace {

using Kind = Notice::Kind;

double in_seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

/// "rank 3", or "ranks 0-2, 5". They are in order.
std::string name_ranks(const std::vector<int>& ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += fmt::format("{}{}", first > 0 ? ", " : "", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
  }
  return text;
}

std::string activity(const Notice& notice) {
  if (notice.kind == Kind::stalled) return "waiting in " + notice.text;
  if (notice.kind == Kind::finished) return "waiting for the end of the job";
  if (notice.is_farewell()) return "leaving after a failure or an exit";
  return "in no long wait of Hearth's: computing, or blocked elsewhere";
}

/// One line for each thing that ranks are doing.
std::string survey_ranks() {
  std::vector<std::pair<std::string, std::vector<int>>> lines;
  for (int rank = 0; rank < Group::world()->size; ++rank) {
    const std::string text = activity(*notices::from(rank));
    auto line = std::ranges::find(lines, text, [](const auto& known) { return known.first; });
    if (line == lines.end()) line = lines.insert(line, {text, {}});
    line->second.push_back(rank);
  }
  constexpr std::size_t most_lines = 20;
  std::string survey;
  for (std::size_t i = 0; i < std::min(lines.size(), most_lines); ++i) {
    survey += fmt::format("\n  {}: {}", name_ranks(lines[i].second), lines[i].first);
  }
  if (lines.size() > most_lines)
    survey += fmt::format("\n  and {} more", lines.size() - most_lines);
  return survey;
}

std::string describe_wait(Index seconds, const char* setting, std::vector<int> missing) {
  std::ranges::sort(missing);
  return fmt::format("has waited {} s ({}) for {}{}", seconds, setting,
                     missing.empty() ? "a transfer that does not advance" : name_ranks(missing),
                     survey_ranks());
}

bool lower_rank_waits() {
  for (int rank = 0; rank < Group::world()->rank; ++rank) {
    const Kind kind = notices::from(rank)->kind;
    if (kind == Kind::stalled || kind == Kind::finished) return true;
  }
  return false;
}

}  // namespace

bool nears_a_limit(Clock::duration stall) {
  const CommLimits& limits = comm_limits();
  return 2 * in_seconds(stall) >=
         static_cast<double>(std::min(limits.warning_seconds, limits.timeout_seconds));
}

void LongWait::check(Clock::duration stall, const std::function<std::vector<int>()>& missing) {
  const CommLimits& limits = comm_limits();
  const auto outlasts = [&](Index limit, double margin = 0) {
    return in_seconds(stall) - margin >= static_cast<double>(limit);
  };
  const bool times_out = outlasts(limits.timeout_seconds);
  if (!times_out && (warned_ || !outlasts(limits.warning_seconds))) return;
  notices::receive();
  if (notices::another_reports()) return;
  // A lower rank reports when its own wait is as long, but it may not put the timeout off by much.
  if (lower_rank_waits() && !outlasts(limits.timeout_seconds, 2)) return;
  if (times_out) {
    fail_job(
        "CommError: " + describe_wait(limits.timeout_seconds, "HEARTH_WAIT_TIMEOUT", missing()),
        "timeout");
  }
  warned_ = true;
  warn(fmt::format("rank {} {}", Group::world()->rank,
                   describe_wait(limits.warning_seconds, "HEARTH_WAIT_WARNING", missing())));
}

}  // namespace hearth::detail
