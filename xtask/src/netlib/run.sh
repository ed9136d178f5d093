#!/bin/sh
# Runs BLAS's test programs for level 3 on the preloaded library. The argument is `cuda` or `emulator`.
set -u
cd "$(dirname "$0")" || exit

for type in s d c z; do
    rm -f "${type}blat3.out"
    sed '/^.TRSM /s/ T / F /' "${type}blat3.in" |
        FALCHION_DEVICE=${1:-cuda} FALCHION_TRACE=1 LD_LIBRARY_PATH=$PWD:${LD_LIBRARY_PATH:-} LD_PRELOAD=./libfalchion_blas.so \
        "./xblat3$type" 2> "$type.trace" &
done
wait

# The programs exit with 0 even if they fail, and would pass on the reference library alone.
failed=
for type in s d c z; do
    grep -v '^falchion: .* by ' "$type.trace" >&2
    for routine in $(grep 'PUT F FOR NO TEST' "${type}blat3.in" | cut -d ' ' -f 1 | grep -v TRSM); do
        passed=$(grep -cs "^ $routine *PASSED THE" "${type}blat3.out")
        calls=$(grep -c "^falchion: $routine .* by " "$type.trace")
        echo "$routine passed ${passed:-0} of its 2 tests, with $calls calls on the device"
        [ "$passed" = 2 ] && [ "$calls" -gt 0 ] || failed="$failed $routine"
    done
done
if [ -n "$failed" ]; then
    cat ./?blat3.out
    echo "FAILED:$failed" >&2
    exit 1
fi
echo "All passed $(sed -n '1s/.* \(on .*\) by .*/\1/p' s.trace)."
