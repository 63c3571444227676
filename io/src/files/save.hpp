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

/// A Draft that rank 0 makes, and that all ranks may write to. Making and committing it are
/// collective.
class SharedDraft {
 public:
  /// Rank 0 checks that there is room for `bytes` more, and then calls `start` with the draft's
  /// path. The draft is empty, or if `append` a copy of the file, where there is one.
  SharedDraft(const FileTask& task, bool append, Index bytes,
              const std::function<void(const std::string& path, bool is_empty)>& start);

  const std::string& path() const { return path_; }
  /// If so, each rank must sync what it wrote, which no other node can do for it.
  bool replaces() const { return replaces_; }
  void commit();

 private:
  FileTask task_;
  std::optional<Draft> draft_;
  std::string path_;
  bool replaces_ = false;
};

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
