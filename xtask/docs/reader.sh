# shellcheck shell=bash
# What a reader of the manual has at hand, and does without being told. `cargo xtask interop docs/` runs it before a page.
set -euo pipefail

# Leaves a server running, as in another terminal, and returns once it is ready. A cluster takes the last one's place.
serve() {
  local log=$HOME/server-$((++servers)).log ready
  case $2 in
    up | dns | bootstrap) [[ $* == *--listen* ]] || set -- "$@" --listen 127.0.0.1:0 ;;
  esac
  case $2 in
    up) ready='^export KUBECONFIG=' && stop_servers ;;
    join) ready='^Listening to ' ;;
    *) ready=' at ' ;;
  esac
  : >"$log"
  "$@" >>"$log" 2>&1 &
  running+=($!)
  until grep -q "$ready" "$log"; do
    kill -0 $! || { cat "$log" && return 1; }
    sleep 0.02
  done
  cat "$log"
  [[ $2 != up ]] || eval "$(grep "$ready" "$log")"
}

stop_servers() {
  while ((${#running[@]})); do
    kill "${running[-1]}"
    wait "${running[-1]}"
    unset 'running[-1]'
  done
}

# The value that a flag has in a command that was printed for the reader to copy.
printed() {
  [[ $(cat "$HOME"/*.out) =~ .*\ $1\ ([^[:space:]]+) ]] && echo "${BASH_REMATCH[1]}"
}

stand_in() {
  printf '#!/bin/sh\n%s\n' "$2" >"$HOME/.local/bin/$1"
  chmod +x "$HOME/.local/bin/$1"
}

servers=0
running=()
trap stop_servers EXIT

# The reader's own project. The checks coracle/go-operator and coracle/python run real suites.
mkdir -p project/config/crds
cd project
ln -s "$CHECKOUT/examples" examples
cp "$CHECKOUT/xtask/docs/widgets.yaml" config
cp "$CHECKOUT/xtask/docs/widgets.yaml" config/crds
# shellcheck disable=SC2016
stand_in go '"$KUBEBUILDER_ASSETS/etcd" --version && "$KUBEBUILDER_ASSETS/kube-apiserver" --version'
stand_in pytest 'kubectl get widgets'

serve coracle up --dir "$HOME/cluster"
