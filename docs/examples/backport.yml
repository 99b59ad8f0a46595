# Validates each pull request to a release branch. backport-comment.yml posts its page.
# Copy both to .github/workflows/. docs/guides/pull-requests.md explains them.
name: backport

# Never pull_request_target: that would run head's code with the repository's secrets and caches.
on:
  pull_request:
    branches: ["v*"]
    # An edit may change the base, or add bot:notacherrypick.
    types: [opened, synchronize, reopened, edited]

permissions:
  contents: read

concurrency:
  group: backport-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  LINKMATRIX: git+https://git.example.org/linkmatrix.git@main  # where pip finds linkmatrix
  UPSTREAM: main
  # What people type reaches the scripts through variables, and never as a part of their text.
  BASE: ${{ github.event.pull_request.base.ref }}
  HEAD: ${{ github.event.pull_request.head.sha }}
  NUMBER: ${{ github.event.pull_request.number }}

jobs:
  validate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Take the matrix from base
        run: git switch --detach "refs/remotes/origin/$BASE"
      - name: Install linkmatrix
        run: pipx install "$LINKMATRIX"
      - name: Validate
        env:
          DESCRIPTION: ${{ github.event.pull_request.body }}
        run: |
          mkdir "$RUNNER_TEMP/page"
          echo "$NUMBER" >"$RUNNER_TEMP/page/number"
          printf '%s\n' "$DESCRIPTION" >"$RUNNER_TEMP/description"
          linkmatrix backport --repo . --base "refs/remotes/origin/$BASE" --head "$HEAD" \
            --upstream "refs/remotes/origin/$UPSTREAM" --description "$RUNNER_TEMP/description" \
            --reports "$RUNNER_TEMP/reports" >"$RUNNER_TEMP/page/backport.md"
      - name: Write the summary
        if: ${{ !cancelled() }}
        run: |
          page=$RUNNER_TEMP/page/backport.md
          [[ -s $page ]] || echo "## Error: there is no verdict; see the job's log" >"$page"
          cat "$page" >>"$GITHUB_STEP_SUMMARY"
          # GitHub refuses a whole artifact for one such character in the name of a test's file.
          find "$RUNNER_TEMP"/reports -depth -name '*[[:cntrl:]":<>|*?]*' -execdir \
            bash -c 'mv --backup=numbered -T "$0" "${0//[[:cntrl:]\":<>|*?]/_}"' {} ';' || true
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: page
          path: ${{ runner.temp }}/page
          overwrite: true
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: ${{ runner.temp }}/reports
          overwrite: true
