#!/bin/sh
# Scores ROWS on a Ray that it starts on loopback, then evaluates the shards.
#   run.sh [ROWS [FOLDER [options of score]]]
set -eu
rows=${1:-$(dirname "$0")/rows.jsonl}
folder=${2:-scored}
shift $(($# < 2 ? $# : 2))

root=$(cd "$(dirname "$0")/../.." && pwd)
make --silent -C "$root" .venv-integrations/installed
guard=$root/.venv-integrations/bin/uncertainty-guard

"$guard" score "$rows" -o "$folder" --ray "${RAY_ADDRESS:-local}" --workers 2 "$@"
"$guard" evaluate "$folder"
