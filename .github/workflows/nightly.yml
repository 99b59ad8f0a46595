# The nightly profile, in shards. docs/guides/ci.md explains it.
name: nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night adds to the history of the one before.
concurrency: nightly

defaults:
  run:
    shell: bash

env:
  PROFILE: nightly
  SHARDS: "4"
  STORE_SIZE: 2g  # for each shard; together they must fit the repository's cache

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Split the matrix
        id: plan
        run: |
          matrix=$(./bootstrap linkmatrix plan --profile "$PROFILE" --github --shards "$SHARDS")
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"

  shard:
    name: shard ${{ matrix.shard }}
    needs: plan
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0  # the last good build is made again from its commit if the store lacks it
      - name: Fetch the newest history
        # Without it the shard still runs, and the merge reports its slowdowns as unconfirmed.
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
        run: .github/fetch-history
      - name: Restore the store
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/linkmatrix
          key: store-${{ matrix.index }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: store-${{ matrix.index }}-
      - name: Run the shard
        env:
          SHARD: ${{ matrix.shard }}
        # Under the job's six hours, so that what was built by then is still kept.
        # `timeout-minutes` would end the shell alone, and leave the run writing to its store.
        run: >-
          exec timeout --foreground --kill-after 5m 330m
          ./bootstrap linkmatrix run --profile "$PROFILE" --shard "$SHARD" --keep-images
      - name: Collect its reports
        if: always()
        run: |
          cp -rL reports/latest shard-reports
          # GitHub refuses a whole artifact for one such character in the name of a test's file.
          find shard-reports -depth -name '*[[:cntrl:]":<>|*?]*' -execdir \
            bash -c 'mv --backup=numbered -T "$0" "${0//[[:cntrl:]\":<>|*?]/_}"' {} ';'
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ matrix.index }}
          path: shard-reports
          overwrite: true
          retention-days: 7
      - name: Trim the store
        if: ${{ !cancelled() }}
        run: ./bootstrap linkmatrix gc --max-size "$STORE_SIZE"
      - name: Keep the store
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/linkmatrix
          key: store-${{ matrix.index }}-${{ github.run_id }}-${{ github.run_attempt }}

  merge:
    needs: shard
    # GitHub counts a skipped job as a passed check, so this one must never be skipped.
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: downloads
      # It is an artifact because the stores would push it out of the cache.
      - name: Fetch the newest history
        id: history
        env:
          GH_TOKEN: ${{ github.token }}
        run: .github/fetch-history
      - name: Merge the shards
        if: always()
        run: ./bootstrap linkmatrix report downloads
      - name: Write the summary
        if: always()
        run: |
          if [[ -d reports/latest ]]; then
            cp -rL reports/latest nightly-reports
            cat nightly-reports/summary.md
          else
            echo "## Error: there is no report; see the log of the merge"
          fi >>"$GITHUB_STEP_SUMMARY"
      - name: Upload the JUnit file
        uses: actions/upload-artifact@v7
        if: always()
        with:
          name: junit
          path: nightly-reports/junit.xml
          overwrite: true
      - name: Upload the page and the logs
        uses: actions/upload-artifact@v7
        if: always()
        with:
          name: reports
          path: nightly-reports
          overwrite: true
      - name: Keep the history
        uses: actions/upload-artifact@v7
        if: always() && steps.history.outcome == 'success'
        with:
          name: history
          path: reports/history.sqlite
          overwrite: true
      - name: Fail unless every shard's job passed
        if: always()
        env:
          RESULT: ${{ needs.shard.result }}
        run: test "$RESULT" = success
