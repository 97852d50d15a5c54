#!/usr/bin/env bash
# with_pkg_config.sh COMPILER MODELS: builds and runs the C test with the shared library, then with
# the static one, by pkg-config's flags alone.
set -euo pipefail
source=$(dirname "$0")/c_api_test.c

# pkg-config escapes spaces for the shell.
eval "$1 \"\$source\" -o shared $(pkg-config --cflags --libs runnel)"
./shared "$2"
eval "$1 \"\$source\" -o static $(pkg-config --cflags --libs --static runnel | sed 's/-lrunnel/-l:librunnel.a/')"
./static "$2"

strip -o stripped.so "$(pkg-config --variable=libdir runnel | xargs)/librunnel.so"
bytes=$(stat --format=%s stripped.so)
echo "The stripped shared library has $bytes bytes"
