#!/usr/bin/env bash
# Checks the kernels on a GPU, then times the benchmark and two short trainings.
#
# Usage: launch/gpu_check.sh FOLDER [PART ...]
#
# It runs from this source tree with the JAX that $PYTHON has, and installs and downloads nothing.
# Every part runs even if an earlier one fails. The exit code is 1 if any failed, 2 if nothing can
# run, and otherwise 3 if a part was skipped for want of a package.
set -uo pipefail
out=${1:?usage: $0 FOLDER [PART ...]}/$(date -u +%Y%m%dT%H%M%SZ)
known="kernels tests bench train transformer"
parts=${*:2}
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
platform=${PLATFORM:-gpu}
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
status=0

refuse() {
  echo "$1" >&2
  exit 2
}

# Prints the packages whose modules are absent. Each is named as pip knows it.
missing() {
  "$python" - "$@" <<'PYTHON'
import importlib.util, sys
modules = {"absl-py": "absl", "ml-collections": "ml_collections", "orbax-checkpoint": "orbax"}
print(*(name for name in sys.argv[1:] if not importlib.util.find_spec(modules.get(name, name))))
PYTHON
}

part() {
  local name=$1 seconds=$2 needs=$3 verdict=passed absent
  shift 3
  [[ " ${parts:-$known} " == *" $name "* ]] || return 0
  # shellcheck disable=SC2086
  absent=$(missing $needs)
  if [ -n "$absent" ]; then
    verdict="skipped, since it needs $absent"
    [ $status = 1 ] || status=3
  else
    timeout --kill-after=3 "$seconds" "$python" -m "$@" >"$out/$name.log" 2>&1 || {
      verdict="FAILED (exit $?)"
      status=1
    }
  fi
  echo "$name: $verdict" | tee -a "$out/summary.txt"
}

for name in $parts; do
  [[ " $known " == *" $name "* ]] || refuse "The parts are: $known. Got: $name"
done
[ -d "$root/rmdc/kernels" ] || refuse "This tree has lost the links in rmdc/. Copy it with tar or git."
"$python" -c "import jax, sys; sys.exit(jax.default_backend() != sys.argv[1])" "$platform" ||
  refuse "$python has no JAX that finds a $platform"
mkdir -p "$out"

for_kernels="jaxtyping"
for_bench="$for_kernels absl-py chex flax ml-collections optax platformdirs safetensors"
for_training="$for_bench filelock orbax-checkpoint tensorboardX"

# The limits are there to end a hang. Compiling takes most of each part's two or three minutes.
part kernels 300 "$for_kernels" rmdc.kernels.pallas.agreement
part tests 600 "$for_kernels pytest" pytest -q -k "(pallas or xla) and not lowers" \
  "$root/tests/kernels/test_back_ends.py" "$root/tests/kernels/test_pallas.py"
part bench 600 "$for_bench" rmdc bench --sections=verifier,generator,denoiser --repeats=3 \
  --skip=qqwing,or-tools --output="$out/bench.json"
part train 600 "$for_training" rmdc train --config=sudoku:gpu --workdir="$out/train" \
  --config.eval.size=256 --config.data.train_size=8000 --config.steps=300 --config.decoder.budget=256
part transformer 600 "$for_training" rmdc train --config=transformer:paper \
  --workdir="$out/transformer" --config.eval.size=256 --config.steps=100
echo "The results are in $out"
exit $status
