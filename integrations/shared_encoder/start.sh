#!/bin/sh
# Serves the encoder of server.env on loopback. The first run writes its GGUF file.
set -eu
here=$(dirname "$0")
. "$here/server.env"
name=${MODEL##*/}
file=${GGUF:-$here/$name.gguf}

if ! command -v llama-server >/dev/null; then
    echo "llama-server is not on PATH. Install llama.cpp first." >&2
    exit 2
fi
if [ ! -f "$file" ]; then
    root=$(cd "$here/../.." && pwd)
    make --silent -C "$root" .venv/installed
    "$root/.venv/bin/pip" install --quiet gguf
    "$root/.venv/bin/python" "$here/make_gguf.py" "$MODEL" "$file"
fi
exec llama-server --embeddings --model "$file" --alias "$name" --host 127.0.0.1 --port "$PORT" \
    --parallel "$SLOTS" --ctx-size $((SLOTS * TOKENS)) \
    --batch-size "$TOKENS" --ubatch-size "$TOKENS" --no-webui "$@"
