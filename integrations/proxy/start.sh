#!/usr/bin/env bash
# Starts the proxy on loopback with two workers. CONFIG and PORT override the defaults.
set -euo pipefail
root="$(cd "$(dirname "$0")/../.." && pwd)"
: "${LITELLM_MASTER_KEY:?Set LITELLM_MASTER_KEY to the key that clients will use, starting with sk-}"

make --silent -C "$root" .venv-integrations/installed
# A worker that is loading its models misses uvicorn's usual 5 s health check, and is killed.
exec "$root/.venv-integrations/bin/litellm" \
    --config "${CONFIG:-$root/integrations/proxy/config.yaml}" \
    --host 127.0.0.1 --port "${PORT:-4000}" --num_workers "${WORKERS:-2}" \
    --timeout_worker_healthcheck 300
