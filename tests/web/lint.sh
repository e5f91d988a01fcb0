#!/bin/bash
# Checks the scripts of the flame graph and the HTML report. They share one scope, as on the page,
# so it is tsc that finds undefined names.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts=(libsrc/views/web/assets/*.js)

clang-format --dry-run -Werror "${scripts[@]}"
# Where Debian keeps eslint's modules, which only Debian's own node knows.
export NODE_PATH=/usr/share/nodejs
eslint --no-eslintrc --format unix --config tests/web/eslint.json "${scripts[@]}"
tsc --allowJs --checkJs --noEmit --strict --target es2020 --lib es2020,dom,dom.iterable \
    --skipLibCheck "${scripts[@]}"
