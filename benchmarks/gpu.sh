#!/usr/bin/env bash
# Tests and times everything that runs on a GPU, and writes the results into FOLDER.
#
#     benchmarks/gpu.sh FOLDER [DEVICE]
#
# It needs the extras cuda and paper, and pytest. With the DEVICE cpu it is a rehearsal.
# A step that fails does not stop the others, so one run gives all that it can.
set -u
folder=$(realpath -m "${1:?name a folder for the results}")
device=${2:-cuda}
cd "$(dirname "$0")/.." && mkdir -p "$folder" || exit 1
status=0

python -m pytest test/runtime/test_cuda.py | tee "$folder/tests.txt"
((PIPESTATUS[0] == 0)) || status=1
for part in tracker cameras back-ends paper; do
  python -m ipnet_ros.cli.main benchmark --part "$part" --device "$device" --seconds 2 --json \
    >"$folder/$part.json" || status=1
done
exit "$status"
