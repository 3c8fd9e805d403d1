name: Release

on:
  push: {tags: ["v*"]}

permissions: {contents: read}

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  release:
    needs: tests
    runs-on: ubuntu-24.04
    permissions: {contents: write}
    steps:
      - uses: actions/download-artifact@v4
        with: {name: wheel, path: dist}
      # The pattern matches only if the tag is the version in pyproject.toml.
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/warpgrind-"${GITHUB_REF_NAME#v}"-*.whl
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
