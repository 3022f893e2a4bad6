# shellcheck shell=bash
kubectl create namespace shop
kubectl create deployment web --namespace shop --image web
