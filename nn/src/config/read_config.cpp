// The top level of a configuration, from a text or a file.

#include <fstream>

#include "base/check.hpp"
#include "config/checks.hpp"
#include "config/foreign_keys.hpp"
#include "config/readers.hpp"
#include "files/file_task.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

void read_block(ConfigBlock& top, const std::string& name, const Fields& fields,
                ForeignKeys foreign) {
  ConfigBlock block = top.block(name);
  block.read(fields);
  block.finish(foreign);
}

/// A batch size that is "auto" follows from the other one, and has no default without it.
void check_auto_batch(ConfigBlock& top, const EngineConfig& config) {
  if (config.train_batch_size || config.train_micro_batch_size_per_gpu) return;
  for (const char* name : {"train_batch_size", "train_micro_batch_size_per_gpu"}) {
    if (const auto entry = top.take(name)) entry->refuse_auto();
  }
}

EngineConfig read_config(std::string_view text, const std::string& source,
                         const AutoValues& values) {
  Reading reading{source, values};
  ConfigBlock top(ConfigEntry(reading, parse_json(text, source), ""));
  EngineConfig config;
  top.read(fields_of(config));
  check_auto_batch(top, config);
  top.alias("bfloat16", "bf16");
  read_block(top, "fp16", fields_of(config.fp16), foreign_keys::fp16());
  read_block(top, "bf16", fields_of(config.bf16), foreign_keys::bf16());
  read_block(top, "data_types", data_type_fields(config), foreign_keys::data_types());
  config.optimizer = read_optimizer(top);
  config.scheduler = read_scheduler(top);
  config.zero_optimization = read_zero(top);
  top.finish(foreign_keys::top_level(), UnknownKeys::Noted);
  check_settings(config, [&](const std::string& path) { return reading.locate(path); });
  config.notes = std::move(reading.notes);
  return config;
}

std::string contents_of(const std::string& path, const std::string& source) {
  const Index size = readable_size(path);
  check_json_size(size, source);
  std::string text(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), size)) {
    fail_with_errno("cannot read it");
  }
  return text;
}

}  // namespace

EngineConfig EngineConfig::from_json(std::string_view text, const AutoValues& values) {
  return read_config(text, "EngineConfig::from_json", values);
}

EngineConfig EngineConfig::from_file(const std::string& path, const AutoValues& values,
                                     const Communicator& comm) {
  const FileTask task{"EngineConfig::from_file", path, comm};
  const std::string source = fmt::format(R"({}: "{}")", task.op, path);
  std::string text;
  task.together([&] {
    if (comm.rank() == 0) text = contents_of(path, source);
  });
  text = comm.broadcast(text);
  EngineConfig config;
  // The ranks may have been given different values.
  comm.fail_together([&] { config = read_config(text, source, values); });
  return config;
}

}  // namespace hearth::nn
