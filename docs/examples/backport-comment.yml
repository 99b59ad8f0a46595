# Posts the page that backport.yml made. It must be on the default branch.
# It may write to pull requests, so it checks nothing out and runs nothing that it downloads.
name: backport comment

on:
  workflow_run:
    workflows: [backport]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

defaults:
  run:
    shell: bash

jobs:
  post:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Post the page
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          RUN: ${{ github.event.workflow_run.id }}
          TESTED: ${{ github.event.workflow_run.head_sha }}
        # The event names no pull request of a fork, so the number comes with the page. Head's
        # code may have written it, so it counts only if that request has the commit that ran.
        run: |
          gh run download "$RUN" --name page --dir "$RUNNER_TEMP/page"
          number=$(<"$RUNNER_TEMP/page/number")
          [[ $number =~ ^[0-9]+$ ]] || exit 1
          head=$(gh api "repos/$GH_REPO/pulls/$number" --jq .head.sha)
          if [[ $head == "$TESTED" ]]; then
            gh pr comment "$number" --body-file "$RUNNER_TEMP/page/backport.md"
          else
            echo "Pull request $number is now at another commit, so nothing is posted."
          fi
