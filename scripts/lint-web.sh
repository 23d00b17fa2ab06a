#!/bin/sh
# Checks web/ with Biome and TypeScript, which it installs under build/. `lint-web.sh --fix` formats first.
set -eu
cd "$(dirname "$0")/.."

# A new release of a checker brings new complaints, so these move by hand.
biome=2.4.10
typescript=5.9.3
tools="$PWD/build/web-tools-$biome-$typescript"

if [ ! -e "$tools/ready" ]; then
  echo "Installing Biome $biome and TypeScript $typescript"
  rm -rf "$tools"
  if command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$tools" --override-channels -c conda-forge "biome=$biome" "typescript=$typescript"
  else
    scripts/system-packages.sh node
    npm install --loglevel=error --global --prefix "$tools" "@biomejs/biome@$biome" "typescript@$typescript"
  fi
  touch "$tools/ready"
fi

PATH="$tools/bin:$PATH"
cd web
[ "${1:-}" != --fix ] || biome check --write .
biome ci --error-on-warnings .
node "$tools/lib/node_modules/typescript/bin/tsc" --checkJs --project .
