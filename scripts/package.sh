#!/usr/bin/env bash
# Puts the wheel, the source archive and a chart that names the images in REGISTRY into dist/release.
set -euo pipefail
registry=${1:?usage: package.sh REGISTRY}
cd "$(dirname "$0")/.."
rm -rf dist/release dist/chart
uv build --out-dir dist/release
cp -r infra/helm dist/chart
sed -i "s|{repository: |&$registry/|" dist/chart/values.yaml
helm package dist/chart --destination dist/release
