#pragma once

// What the writers of the binary formats share.

#include <vector>

#include "files/entries.hpp"
#include "files/output_file.hpp"

namespace hearth::detail {

/// Refuses ranks that would save different things. `settings` is whatever else they must agree on.
/// Collective.
void check_same_save(const FileTask& task, const std::vector<NamedArray>& arrays,
                     const std::string& settings = {});

/// A Draft that rank 0 has made, and that all ranks may write to.
struct SharedDraft {
  std::string path;
  /// If so, each rank must sync what it wrote, which no other node can do for it.
  bool must_sync = false;
};

struct SaveSteps {
  /// The draft starts as a copy of the file, where there is one, and not empty.
  bool append = false;
  /// Waits for the disk also where no file is replaced.
  bool always_sync = false;
  /// The room that is checked for before `start`.
  std::optional<Index> bytes = std::nullopt;
  std::function<void(const std::string& draft, bool is_empty)> start;  ///< On rank 0.
  std::function<void(const SharedDraft&)> fill = {};                   ///< Collective.
};

/// Writes a draft, which then takes the place of the task's file, or is removed after an error.
/// Collective.
void save_through_draft(const FileTask& task, const SaveSteps& steps);

/// Writes all but the arrays' elements to the file at `path`, which is empty or else a copy of the
/// one that is appended to. Returns the offset of each array's block.
using LayOut = std::function<std::vector<Index>(const std::string& path, bool is_empty)>;

/// Rank 0 lays out a draft of the file, each rank writes its part of each array into one block in
/// row order, and the draft then replaces the file. `extra_bytes` bounds what the layout holds
/// besides the arrays' descriptions. Collective.
void save_arrays(const FileTask& task, const std::vector<NamedArray>& arrays, bool append,
                 const LayOut& lay_out, Index extra_bytes = 0);

/// Writes the start of a file.
void write_header(const std::string& path, const std::string& header);

}  // namespace hearth::detail
