#!/usr/bin/env bash
# Kernel tests on the device, the benchmark and a short training on puzzles that the Pallas
# verifier generates as it goes, within ten minutes in all.
# Usage: launch/gpu_check.sh FOLDER. Every part runs even if an earlier one fails.
set -uo pipefail
out=${1:?usage: $0 FOLDER}/$(date -u +%Y%m%dT%H%M%SZ)
platform=${PLATFORM:-gpu}
failed=0

python -c "import jax, sys; sys.exit(jax.default_backend() != sys.argv[1])" "$platform" || {
  echo "JAX finds no $platform here" >&2
  exit 2
}
mkdir -p "$out"

part() {
  local name=$1 seconds=$2 verdict=passed
  shift 2
  timeout --kill-after=3 "$seconds" "$@" >"$out/$name.log" 2>&1 || verdict="FAILED (exit $?)"
  [ "$verdict" = passed ] || failed=1
  echo "$name: $verdict" | tee -a "$out/summary.txt"
}

part kernels 220 python -m pytest -q tests/kernels/test_back_ends.py tests/kernels/test_pallas.py \
  -k "pallas or xla"
part bench 200 python -m rmdc bench --sections=verifier,generator,denoiser --repeats=3 \
  --skip=qqwing,or-tools --output="$out/bench.json"
part train 160 python -m rmdc train --config=configs/sudoku.py:gpu --workdir="$out/train" \
  --config.data.train_size=0 --config.data.min_guesses=0 --config.data.implementation=pallas \
  --config.steps=300 --config.eval.size=256 --config.decoder.budget=256
echo "The results are in $out"
exit $failed
