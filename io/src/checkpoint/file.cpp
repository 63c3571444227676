// A checkpoint's file: a StateDict as `save_hdf5` writes it, behind a seal.

#include <unistd.h>

#include <filesystem>
#include <hearth/io/checkpoint.hpp>
#include <hearth/io/hdf5.hpp>

#include "base/check.hpp"
#include "checkpoint/seal.hpp"
#include "files/output_file.hpp"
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
  using namespace hdf5;
  // HDF5 cannot close a file that has run out of room.
  OutputFile(path).check_room(16 * seal_bytes);
  const Silence silence;
  const Handle settings(H5Pcreate(H5P_FILE_ACCESS), "start HDF5");
  checked(H5Pset_file_locking(settings, false, true), "create it");
  const Handle layout(H5Pcreate(H5P_FILE_CREATE), "create it");
  checked(H5Pset_userblock(layout, seal_bytes), "create it");
  checked(H5Pset_link_creation_order(layout, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED),
          "create it");
  Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, layout, settings), "create it");
  checked(H5Fclose(file.release()), "write it");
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

/// Rank 0 makes the `draft`.
void write_and_commit(const FileTask& task, const StateDict& state, std::optional<Draft>& draft) {
  task.together([&] {
    if (task.comm.rank() != 0) return;
    draft.emplace(task.path, false);
    remove_other_drafts(draft->path());
    start_file(draft->path());
  });
  const std::string draft_path = task.comm.broadcast(draft ? draft->path() : std::string());
  // Since this replaces a file, every rank syncs what it has written.
  on_behalf_of(task, draft_path, [&] {
    io::save_hdf5(state, draft_path, {.mode = io::SaveMode::append, .comm = task.comm});
  });
  write_seal(task, draft_path);
  task.together([&] {
    if (draft) draft->commit();
  });
}

}  // namespace
}  // namespace hearth::detail

namespace hearth::io {

using namespace detail;

void save_checkpoint(const StateDict& state, const std::string& path,
                     const CheckpointOptions& options) {
  const FileTask task{"save_checkpoint", path, options.comm};
  task.check_same(path, "rank 0 saves to another path");
  std::optional<Draft> draft;
  try {
    write_and_commit(task, state, draft);
  } catch (...) {
    draft.reset();  // An exception that nobody catches runs no destructor.
    throw;
  }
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
