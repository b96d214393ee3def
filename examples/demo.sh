#!/usr/bin/env bash
# Runs a job, kills it, runs the same command again, and compares with a run that was left alone.
set -euo pipefail
examples=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

step() { printf '\n== %s\n' "$1"; }
show() { echo "\$ $*" && "$@"; }

step "Making 3,000,000 readings of 50 pumps"
LC_ALL=C awk -v rows=3000000 -f "$examples/sensors.awk" >sensors.csv
cp "$examples/sensors.toml" job.toml
show head -n 3 sensors.csv

step "An unbroken run"
show stillwell run job.toml --input sensors.csv --output unbroken.csv

step "A run with a store, killed a third of the way through"
job=(stillwell run job.toml --input sensors.csv --output resumed.csv --state state --commit-interval 20ms)
echo "\$ ${job[*]}"
"${job[@]}" --quiet &
third=$(($(wc -c <unbroken.csv) / 3))
until [ -f resumed.csv ] && [ "$(wc -c <resumed.csv)" -gt $third ]; do
  kill -0 $!
  sleep 0.005
done
echo "\$ kill -9 $!"
kill -9 $!
wait $! 2>/dev/null || true
stillwell state info state | sed -n 1p

step "The same command again"
show "${job[@]}"

step "The two outputs"
show sha256sum unbroken.csv resumed.csv
cmp unbroken.csv resumed.csv
echo "They are equal, byte for byte."

step "The alarms"
sed -n '1p; /true$/p' resumed.csv

step "What the store remembers of pump-7"
show stillwell state get state pump-7
