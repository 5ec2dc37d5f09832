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
[ -f "$file" ] || "${PYTHON:-python3}" "$here/make_gguf.py" "$MODEL" "$file"
exec llama-server --embeddings --model "$file" --alias "$name" --host 127.0.0.1 --port "$PORT" \
    --parallel "$SLOTS" --ctx-size $((SLOTS * TOKENS)) \
    --batch-size "$TOKENS" --ubatch-size "$TOKENS" --no-webui "$@"
