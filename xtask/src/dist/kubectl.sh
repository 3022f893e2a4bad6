#!/bin/sh
# envtest wants a kubectl beside its other programs. Coracle has none, so this runs the one on PATH.
set -f
IFS=:
for folder in $PATH; do
  # coracle.txt marks a folder with a copy of this script.
  if [ -f "$folder/kubectl" ] && [ -x "$folder/kubectl" ] && [ ! -e "$folder/coracle.txt" ]; then
    exec "$folder/kubectl" "$@"
  fi
done
echo "kubectl: Coracle does not include it; install it and put it on PATH" >&2
exit 127
