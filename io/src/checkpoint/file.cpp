// A checkpoint's file: a StateDict as `save_hdf5` writes it, behind a seal.

#include <unistd.h>

#include <filesystem>
#include <hearth/io/checkpoint.hpp>
#include <hearth/io/hdf5.hpp>

#include "base/check.hpp"
#include "checkpoint/seal.hpp"
#include "files/save.hpp"
#include "hdf5/library.hpp"

namespace hearth::detail {
namespace {

namespace fs = std::filesystem;

/// "run.h5" for "run.h5.0123abcd.partial", and for a draft of that draft.
std::string_view without_draft_endings(std::string_view name) {
  constexpr std::string_view ending = ".partial";
  constexpr std::size_t digits = 8;
  while (name.size() > ending.size() + digits && name.ends_with(ending)) {
    const std::size_t dot = name.size() - ending.size() - digits - 1;
    if (name[dot] != '.' || name.find_first_not_of("0123456789abcdef", dot + 1) != dot + 1 + digits)
      break;
    name = name.substr(0, dot);
  }
  return name;
}

/// Each kill during a save leaves drafts, which would fill the disk of a job that restarts itself.
void remove_other_drafts(const fs::path& draft) {
  const std::string own = draft.filename();
  const std::string_view stem = without_draft_endings(own);
  std::error_code ignored;
  for (fs::directory_iterator file(draft.parent_path(), ignored); file != fs::directory_iterator();
       file.increment(ignored)) {
    const std::string name = file->path().filename();
    if (name != own && name != stem && without_draft_endings(name) == stem) {
      unlink(file->path().c_str());
    }
  }
}

/// An empty HDF5 file with room for the seal.
void start_file(const std::string& path) {
  // HDF5 cannot close a file that has run out of room.
  OutputFile(path).check_room(16 * seal_bytes);
  const hdf5::Silence silence;
  hdf5::checked(H5Fclose(open_file(path, hdf5::Access::create, seal_bytes).release()), "write it");
}

/// Runs collective work on the file `inner`, whose IOErrors are then the task's.
void on_behalf_of(const FileTask& task, const std::string& inner,
                  const std::function<void()>& work) {
  try {
    work();
  } catch (const IOError& error) {
    const std::string text = error.what();
    const std::string subject = fmt::format("\"{}\": ", inner);
    const std::size_t place = text.find(subject);
    fail<IOError>("{}: \"{}\": {}", task.op, task.path,
                  place == std::string::npos ? text : text.substr(place + subject.size()));
  }
}

}  // namespace
}  // namespace hearth::detail

namespace hearth::io {

using namespace detail;

void save_checkpoint(const StateDict& state, const std::string& path,
                     const CheckpointOptions& options) {
  const FileTask task{"save_checkpoint", path, options.comm};
  task.check_same(path, "rank 0 saves to another path");
  const auto start = [](const std::string& draft, bool /*is_empty*/) {
    remove_other_drafts(draft);  // Before any check for room, which they may have used up.
    start_file(draft);
  };
  const auto fill = [&](const SharedDraft& draft) {
    // Since this replaces a file, every rank syncs what it has written.
    on_behalf_of(task, draft.path, [&] {
      save_hdf5(state, draft.path, {.mode = SaveMode::append, .comm = task.comm});
    });
    write_seal(task, draft.path);
  };
  save_through_draft(task, {.always_sync = true, .start = start, .fill = fill});
}

StateDict load_checkpoint(const std::string& path, const CheckpointOptions& options) {
  const FileTask task{"load_checkpoint", path, options.comm};
  const std::string seal = verify_seal(task);
  StateDict state;
  on_behalf_of(task, path,
               [&] { state = load_hdf5_state(path, {.device = cpu, .comm = task.comm}); });
  task.together([&] {
    if (read_seal(path) != seal) fail<IOError>("it was replaced while it was read; try again");
  });
  return state;
}

}  // namespace hearth::io
