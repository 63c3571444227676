# shellcheck shell=bash disable=SC2034
# What the scripts beside this file share. It is sourced.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# A preset that takes the place of the usual ones, with a folder of its own. See scripts/variants.
variant=${HEARTH_VARIANT:-}
build=$root/build${variant:+-$variant}

if [[ $variant == openmpi-serial-hdf5 || $variant == newest ]]; then
  mpi_packages=(openmpi-bin libopenmpi-dev libhdf5-dev)
  mpicc=mpicc.openmpi
elif grep -qsx UBUNTU_CODENAME=noble /etc/os-release; then
  # cmake/Dependencies.cmake makes the same choice, and says why.
  mpi_packages=(openmpi-bin libopenmpi-dev libhdf5-openmpi-dev)
  mpicc=mpicc.openmpi
else
  mpi_packages=(mpich libmpich-dev libhdf5-mpich-dev)
  mpicc=mpicc.mpich
fi
build_packages=(
  g++ cmake ninja-build "${mpi_packages[@]}" zlib1g-dev libdnnl-dev libopenblas-openmp-dev
  liblapacke-dev libfftw3-dev libhwy-dev libfmt-dev nlohmann-json3-dev libcli11-dev
)
data_packages=(dataset-fashion-mnist)
test_packages=(libgtest-dev libxtensor-dev python3-dev pkgconf)

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Installs those of the given Debian packages that are missing. Only that needs root.
install_missing() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian or Ubuntu; assuming that the equivalents of these are present: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "packages are missing and there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing with ${as_root:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get -qq update || say "apt-get update failed; trying the lists at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -y -o DPkg::Lock::Timeout=120 --no-install-recommends install "${missing[@]}" ||
    die "could not install ${missing[*]}"
}

# Makes build/NAME-tools, a Python environment with the packages of scripts/NAME-requirements.txt.
python_tools() {
  local tools=$build/$1-tools requirements=$root/scripts/$1-requirements.txt
  cmp -s "$requirements" "$tools/installed.txt" && return
  python3 -c 'import ensurepip' 2>/dev/null || install_missing python3-venv
  say "installing into $tools: $(grep == "$requirements" | xargs)"
  python3 -m venv --clear "$tools"
  # For mpi4py, which is compiled. A cached build might be for another MPI.
  MPI4PY_BUILD_MPICC=$(command -v "$mpicc" || echo mpicc) CFLAGS=-O0 \
    "$tools/bin/pip" install -q --disable-pip-version-check --no-cache-dir -r "$requirements"
  cp "$requirements" "$tools/installed.txt"
}

# Installs all that the tests need, and configures for them. Takes further options for CMake.
configure_tests() {
  install_missing "${build_packages[@]}" "${test_packages[@]}"
  python_tools test
  configure test -DHEARTH_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$build/test-tools/bin/python" "$@"
}

# Takes a preset, and further options for CMake. Of its progress, shows only what is on or off.
configure() {
  cmake -S "$root" --preset "${variant:-$1}" "${@:2}" | sed -nE 's/^-- (.*: o(n|ff), )/\1/p'
}

# Takes targets. One job a core, since Ninja's default of two more only costs memory. A variant
# runs unattended, so it goes on after an error and shows them all.
compile() {
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)}" --target "$@" \
    ${variant:+-- -k 0}
}

# Takes a number of ranks and a command, and replaces this shell with the job.
launch() {
  # Without these, Open MPI refuses root, as in a container, and more ranks than cores.
  local -x OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  # Plain `mpiexec` may belong to another MPI than the one that was linked.
  local command=("$(cached MPIEXEC_EXECUTABLE)" -n "$@")
  say "${command[*]}"
  exec "${command[@]}"
}

# nproc alone would obey OMP_NUM_THREADS.
cores() { env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc; }

# Prints an entry of the build's cache.
cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }
