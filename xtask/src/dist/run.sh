#!/bin/sh
# Runs a verified GEMM with each install in this folder. The argument is `cuda` or `emulator`.
# For `cuda`, `python3` must have PyTorch, CuPy and the packages that docs/python.md lists for the tests. For `emulator`, pip fetches what it needs.
set -eu
cd "$(dirname "$0")"
device=${1:-cuda}

profile() {
    echo "== $1 on $2"
    "./$1" profile --device "$2" --kernels=sm90_bf16_bf16 --A=bf16:row --B=bf16:column --m=64 --n=128 --k=256
}
profile from-git/bin/falchion emulator
profile archive/falchion "$device"

for program in crate-from-git crate-from-packages; do
    echo "== $program"
    report=$("./$program")
    echo "$report"
    case "$device $report" in
    cuda*"Using the emulator"*) exit 1 ;;
    esac
done

echo "== the C library"
# shellcheck disable=SC2046
cc c/example.c $(PKG_CONFIG_PATH=$PWD/c/lib/pkgconfig pkg-config --cflags --libs falchion) -o c/example
FALCHION_DEVICE=$device c/example

echo "== the wheel"
python3 -m venv --clear environment
environment/bin/pip install --quiet --no-index ./*.whl
if [ "$device" = cuda ]; then
    lent=$(python3 -c 'import site; print(":".join(site.getsitepackages()))')
    PYTHONPATH=$lent environment/bin/python -m pytest tests --device cuda --library torch --library cupy
else
    environment/bin/pip install --quiet 'numpy>=2.1' pytest
    environment/bin/python -m pytest tests
fi
echo "All passed."
