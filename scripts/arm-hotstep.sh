#!/bin/sh
# The Arm build of the command, under qemu.
root="$(dirname "$0")/.."
exec qemu-aarch64 -L /usr/aarch64-linux-gnu "$root/build/arm/hotstep" "$@"
