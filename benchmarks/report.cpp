#include "report.hpp"

#include <fmt/core.h>
#include <mpi.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <hearth/core/error.hpp>
#include <nlohmann/json.hpp>

namespace bench {
namespace {

namespace fs = std::filesystem;
namespace ht = hearth;

using Json = nlohmann::ordered_json;

/// What follows the colon on the first line that starts with `key`.
std::string entry_of(const fs::path& file, const std::string& key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t start = line.find_first_not_of(" \t", line.find(':') + 1);
    if (line.starts_with(key) && start != std::string::npos) return line.substr(start);
  }
  return {};
}

std::string gpu_model() {
  std::error_code error;
  const fs::directory_iterator first("/proc/driver/nvidia/gpus", error);
  return first == fs::directory_iterator() ? "" : entry_of(first->path() / "information", "Model");
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  std::string version = text.data();
  std::ranges::replace(version, '\t', ' ');
  return version.substr(0, version.find_first_of(",\n"));
}

Json describe_system() {
  utsname kernel{};
  uname(&kernel);
  const Json hardware = {
      {"processor", entry_of("/proc/cpuinfo", "model name")},
      {"architecture", kernel.machine},
      {"cores_a_node", sysconf(_SC_NPROCESSORS_ONLN)},
      {"memory_gb_a_node", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1'000'000'000},
      {"gpu", gpu_model()}};
  const Json versions = {{"hearth", HEARTH_VERSION},
                         {"mpi", mpi_version()},
                         {"compiler", HEARTH_COMPILER},
                         {"linux", kernel.release}};
  return {
      {"format", 1}, {"hardware", hardware}, {"versions", versions}, {"results", Json::array()}};
}

double rounded(double value) { return std::stod(fmt::format("{:.6g}", value)); }

std::vector<double> scaled(std::vector<double> values, double factor) {
  for (double& value : values) value = rounded(value * factor);
  return values;
}

}  // namespace

struct Report::Document {
  Json json = describe_system();
};

Report::Report(std::string path) : path_(std::move(path)) {
  const ht::Communicator world;
  world.fail_together([&] {
    if (world.rank() != 0) return;
    document_ = std::make_unique<Document>();
    // The results of an earlier job stay until this one has some.
    if (path_.empty()) return;
    std::error_code error;
    if (fs::is_directory(path_, error) || !std::ofstream(path_ + ".draft")) {
      throw ht::IOError("--json: cannot write \"" + path_ + '"');
    }
    fs::remove(path_ + ".draft", error);
  });
}

Report::~Report() = default;

void Report::add(const std::string& name, const std::string& sync, const Options& options,
                 const Measurement& measurement) {
  if (!document_) return;
  Json result = {{"case", name}};
  if (!sync.empty()) result["sync"] = sync;
  if (options.scaling != Scaling::none) {
    result["scaling"] = options.scaling == Scaling::weak ? "weak" : "strong";
  }
  if (options.scale != 1) result["scale"] = options.scale;
  result.update({{"device", ht::get_device().is_cpu() ? "cpu" : "gpu"},
                 {"ranks", options.comm.size()},
                 {"nodes", options.comm.node_count()},
                 {"threads", ht::get_num_threads()},
                 {"ms", rounded(1e3 * measurement.seconds)}});
  if (measurement.samples > 0) {
    result["samples_per_second"] = rounded(measurement.samples / measurement.seconds);
  }
  if (measurement.bytes_touched > 0) {
    result["gb_per_second"] = rounded(measurement.bytes_touched / measurement.seconds / 1e9);
  }
  const Json of_each = {{"sent_mb", scaled(measurement.bytes, 1e-6)},
                        {"internode_mb", scaled(measurement.internode_bytes, 1e-6)},
                        {"messages", scaled(measurement.messages, 1)},
                        {"wait_ms", scaled(measurement.wait_seconds, 1e3)},
                        {"peak_mb", scaled(measurement.peak_bytes, 1e-6)},
                        {"resident_mb", scaled(measurement.resident_bytes, 1e-6)}};
  for (const auto& [key, values] : of_each.items()) {
    result[key] = *std::max_element(values.begin(), values.end());
  }
  fmt::print("{}\n", result.dump());
  std::fflush(stdout);

  result["each_rank"] = of_each;
  document_->json["results"].push_back(std::move(result));
  if (!path_.empty()) save();
}

// By a rename, since the job's time may run out at any moment.
void Report::save() const {
  const std::string draft = path_ + ".draft";
  std::ofstream file(draft);
  file << document_->json.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
  file.close();
  if (!file) throw ht::IOError("--json: cannot write \"" + draft + '"');
  fs::rename(draft, path_);
}

}  // namespace bench
