# For a runner with the tag `linkmatrix`, the shell executor, Docker, and Python 3.11 or newer.
# Add a pipeline schedule, and set the CI/CD variable LINKMATRIX_FROM to the URL of linkmatrix's
# repository or wheel.
linkmatrix:
  stage: test  # if your pipeline lists its `stages`, name one of them
  tags: [linkmatrix]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  needs: []
  # Each night adds to the history of the one before.
  resource_group: linkmatrix
  timeout: 6h
  variables:
    # A job that reaches its own time-out keeps neither its cache nor its artifacts.
    RUNNER_SCRIPT_TIMEOUT: 5h
    RUNNER_AFTER_SCRIPT_TIMEOUT: 15m
    GIT_DEPTH: "0"
    # GitLab caches only what lies in the checkout.
    LINKMATRIX_STORE: $CI_PROJECT_DIR/.linkmatrix-store
  cache:
    - key: linkmatrix-store-$CI_COMMIT_REF_SLUG
      paths: [.linkmatrix-store]
      when: always
    # Apart from the store, which may be too large to upload. Each branch has its own.
    - key: linkmatrix-$CI_COMMIT_REF_SLUG
      paths: [reports/history.sqlite]
      when: always
  script:
    - python3 -m venv .venv
    - .venv/bin/pip install "${LINKMATRIX_FROM:?set this variable in the CI/CD settings}"
    - .venv/bin/linkmatrix run --keep-images
  after_script:
    - cp -rL reports/latest linkmatrix-report
    # A folder that a job left read-only would stop `git clean` at the next checkout.
    - find "$LINKMATRIX_STORE" -type d ! -perm -u=rwx -exec chmod u+rwx {} ';'
    - .venv/bin/linkmatrix gc --max-size 10g
  artifacts:
    paths: [linkmatrix-report, reports/history.sqlite]
    when: always
    reports:
      junit: linkmatrix-report/junit.xml
