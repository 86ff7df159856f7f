#!/bin/sh
# Scan sample_traces/ through a llama.cpp server on loopback. `make scan-demo` runs this.
# Usage: scan_demo.sh TRACEMINER LLAMA_SERVER MODEL.gguf FOLDER
set -eu
traceminer=$1 server=$2 model=$3 out=$4
command -v "$server" >/dev/null || { echo "$server is not installed: it comes with llama.cpp" >&2; exit 2; }
export TRACEMINER_DB="$out/scanned.duckdb" OPENAI_API_KEY=
"$traceminer" ingest sample_traces --problems sample_traces/problems

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
"$server" --model "$model" --host 127.0.0.1 --port "$port" --ctx-size 4096 --parallel 1 \
    --temp 0.2 --repeat-penalty 1.15 --seed 0 --offline >"$out/llama-server.log" 2>&1 &
pid=$!
trap 'kill $pid 2>/dev/null' EXIT
trap 'exit 130' INT TERM
until grep -q "server is listening" "$out/llama-server.log"; do
    kill -0 $pid 2>/dev/null || { tail "$out/llama-server.log" >&2; exit 2; }
    sleep 1
done

"$traceminer" scan "Did the agent's last kernel pass its test?" --name passed --answer yes-no \
    --llm "$(basename "$model" .gguf)" --base-url "http://127.0.0.1:$port/v1" \
    --context 1400 --concurrency 1 --yes
"$traceminer" report --out "$out/scanned-report"
