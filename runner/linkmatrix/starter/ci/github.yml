# Set the repository's variable LINKMATRIX_FROM to the URL of linkmatrix's repository or wheel.
name: linkmatrix

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night adds to the history of the one before.
concurrency: linkmatrix

jobs:
  matrix:
    runs-on: ubuntu-24.04
    env:
      LINKMATRIX_FROM: ${{ vars.LINKMATRIX_FROM }}
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 0, persist-credentials: false}
      - run: pipx install "${LINKMATRIX_FROM:?set this variable in the settings of the repository}"
      - uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cache/linkmatrix
            reports/history.sqlite
          key: linkmatrix-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: linkmatrix-
      # The runner has Docker, which pulls a `debian:` image, so nothing here needs root.
      # It is stopped under the job's six hours, so that what was built is still kept.
      - run: exec timeout --foreground --kill-after 5m 330m linkmatrix run --keep-images
      - if: always()
        run: |
          cp -rL reports/latest linkmatrix-report
          cat linkmatrix-report/summary.md >>"$GITHUB_STEP_SUMMARY"
          # GitHub refuses a whole artifact for one such character in the name of a test's file.
          find linkmatrix-report -depth -name '*[[:cntrl:]":<>|*?]*' -execdir \
            bash -c 'mv --backup=numbered -T "$0" "${0//[[:cntrl:]\":<>|*?]/_}"' {} ';'
          cp reports/history.sqlite linkmatrix-report || true  # a run that never began has none
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: report, path: linkmatrix-report, overwrite: true}
      - if: ${{ !cancelled() }}
        run: linkmatrix gc --max-size 4g
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: |
            ~/.cache/linkmatrix
            reports/history.sqlite
          key: linkmatrix-${{ github.run_id }}-${{ github.run_attempt }}
