#!/bin/bash
# Runs every Python test. They mostly wait, so two labs run at once.
set -euo pipefail
cd "$(dirname "$0")/.."

pytest() {
	sim/lab run -- /usr/bin/python3 -m pytest --quiet "$@"
}

detaching=(tests/e2e/test_{detach,eviction,holders,real_kernel}.py)
# A restarted kubelet gives its plugins half a second, so these get the machine to themselves.
restarting=(tests/e2e/test_kubelet.py)

output=$(mktemp)
trap 'rm -f "$output"' EXIT
status=0

pytest "${detaching[@]}" >"$output" 2>&1 </dev/null &
second_lab=$!
pytest tests/client tests/sim || status=1
pytest tests/e2e "${detaching[@]/#/--ignore=}" "${restarting[@]/#/--ignore=}" || status=1
wait "$second_lab" || status=1
cat "$output"

pytest "${restarting[@]}" || status=1
exit "$status"
