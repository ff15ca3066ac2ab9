# A tag vX.Y.Z runs the tests, and then publishes the images, the chart and the wheel. CONTRIBUTING.md says what it needs.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # .ci/run installs Debian's packages, as root.
    container: node:20-bookworm
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: astral-sh/setup-uv@v10.0.1
      - name: Compare the tag with the version
        run: test "$GITHUB_REF_NAME" = "v$(uv version --short)"
      - run: .ci/run

  publish:
    needs: test
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: astral-sh/setup-uv@v10.0.1
      - name: Build the wheel and the chart
        run: scripts/package.sh "$REGISTRY"
      - name: Build the images
        run: |
          build() { docker build -f infra/Dockerfile --target "$1" -t "$REGISTRY/$2:${GITHUB_REF_NAME#v}" .; }
          build functions ebbtide
          build workspace ebbtide-workspace
          build workspace-pulumi ebbtide-workspace-pulumi
      - name: Sign in to the registry
        env:
          NAME: ${{ secrets.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$NAME" --password-stdin <<< "$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$NAME" --password-stdin <<< "$PASSWORD"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          for image in ebbtide ebbtide-workspace ebbtide-workspace-pulumi; do
            docker push "$REGISTRY/$image:${GITHUB_REF_NAME#v}"
          done
          helm push dist/release/*.tgz "oci://$REGISTRY/charts"
          gh release create "$GITHUB_REF_NAME" dist/release/* --verify-tag --notes-file CHANGELOG.md
