#!/usr/bin/env bash
set -euo pipefail
root="$(cd "$(dirname "$0")/../.." && pwd)"

make --silent -C "$root" .venv/installed-dev
exec "$root/.venv/bin/python" "$root/integrations/rag_chat/app.py" "$@"
