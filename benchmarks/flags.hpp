#pragma once

#include <CLI/CLI.hpp>
#include <hearth/core/communicator.hpp>

namespace bench {

/// Returns false after printing the help. A bad flag is a ValueError.
inline bool parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    if (hearth::Communicator::world().rank() == 0) std::fputs(app.help().c_str(), stdout);
    return false;
  } catch (const CLI::ParseError& error) {
    throw hearth::ValueError(std::string(error.what()) + "; see --help");
  }
  return true;
}

}  // namespace bench
