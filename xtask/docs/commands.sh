# shellcheck shell=bash
kubectl create namespace shop
kubectl config rename-context "$(kubectl config current-context)" production
