#!/usr/bin/env bash
set -euo pipefail
root="$(cd "$(dirname "$0")/../.." && pwd)"

if [ ! -e "$root/.venv/installed-dev" ]; then
  echo "Installing into .venv, which takes a few minutes the first time."
fi
make --silent -C "$root" .venv/installed-dev
exec "$root/.venv/bin/python" "$root/integrations/rag_chat/app.py" "$@"
