#!/usr/bin/env bash
# Cross-compiles both C++ libraries for aarch64, and runs their tests under emulation, with Debian's
# aarch64 Python and PyPI's aarch64 JAX. It needs Debian's qemu-user and g++-aarch64-linux-gnu.
# Usage, from the repository's root: tests/arm.sh FOLDER [ARGUMENT OF PYTEST ...]
set -euo pipefail
mkdir -p "${1:?usage: $0 FOLDER}"
out=$(realpath "$1")
shift
python=${PYTHON:-python3}
system=$out/system
arm=(qemu-aarch64 -cpu neoverse-n1 -L "$system" "$system/usr/bin/python3")

if [ ! -e "$out/installed" ]; then
  # This apt has a state of its own, and only downloads, so the machine's packages stay as they are.
  mkdir -p "$out/apt/lists/partial" "$out/apt/archives/partial"
  touch "$out/apt/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::Cache=$out/apt")
  apt+=(-o "Dir::State=$out/apt" -o "Dir::State::status=$out/apt/status")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6
  for package in "$out"/apt/archives/*.deb; do dpkg -x "$package" "$system"; done
  [ -e "$system/lib" ] || ln -s usr/lib "$system/lib"
  version=$("${arm[@]}" -c "import sys; print('%d.%d' % sys.version_info[:2])")
  "$python" -m pip install -q -c constraints.txt --target "$out/packages" --upgrade \
    --python-version "$version" --only-binary :all: \
    --platform manylinux2014_aarch64 --platform manylinux_2_27_aarch64 \
    --platform manylinux_2_28_aarch64 jax flax jaxtyping pytest
  touch "$out/installed"
fi

compiler=aarch64-linux-gnu-g++
_PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=.so CC=$compiler CXX=$compiler \
  CFLAGS=-DNDEBUG CXXFLAGS=-DNDEBUG LDSHARED="$compiler -shared" LDCXXSHARED="$compiler -shared" \
  "$python" setup.py -q build --build-base "$out/build" --build-lib "$out/tree"
cp -r tests pyproject.toml "$out/tree"
cd "$out/tree"
export PYTHONPATH=$out/packages JAX_PLATFORMS=cpu JAX_COMPILATION_CACHE_DIR=$out/compiled
# Without a library its tests would skip, and pass.
"${arm[@]}" -c "from rmdc.kernels.library import load; assert load('verifier') and load('denoiser')"
[ $# -gt 0 ] || set -- tests/kernels/test_{back_ends,host,native,recurrence}.py \
  -k "not pallas and not xla and not portable and not import_jax"  # The last starts a process.
"${arm[@]}" -m pytest -q "$@"
