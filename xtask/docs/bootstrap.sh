# shellcheck shell=bash
# The authority of the cluster that the page starts, where kubeadm would keep it.
mkdir -p "$HOME/etc/kubernetes"
ln -s "$HOME/.local/state/coracle" "$HOME/etc/kubernetes/pki"
