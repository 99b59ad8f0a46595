# The nightly profile, in shards, for runners with the tag `linkmatrix`, the shell executor and Docker.
# Copy it to .gitlab-ci.yml and add a pipeline schedule. docs/guides/ci.md explains it.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"

stages: [test, report]

default:
  tags: [linkmatrix]

variables:
  PROFILE: nightly
  STORE_SIZE: 10g  # for each shard
  # GitLab caches only what lies in the checkout.
  LINKMATRIX_STORE: $CI_PROJECT_DIR/.linkmatrix-store

shard:
  stage: test
  parallel: 4
  timeout: 6h
  variables:
    # The last good build is made again from its commit if the store lacks it.
    GIT_DEPTH: "0"
    # A job that reaches its own time-out keeps neither its cache nor its artifacts.
    RUNNER_SCRIPT_TIMEOUT: 5h
    RUNNER_AFTER_SCRIPT_TIMEOUT: 15m
  cache:
    - key: store-$CI_NODE_INDEX
      paths: [.linkmatrix-store]
      when: always
    - key: history-$CI_COMMIT_REF_SLUG
      paths: [reports/history.sqlite]
      policy: pull
  script:
    - >-
      ./bootstrap linkmatrix run --profile "$PROFILE" --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"
      --keep-images
  after_script:
    - mkdir shards
    - cp -rL reports/latest "shards/$CI_NODE_INDEX"
    # A folder that a job left read-only would stop `git clean` at the next checkout.
    - find "$LINKMATRIX_STORE" -type d ! -perm -u=rwx -exec chmod u+rwx {} ';'
    - ./bootstrap linkmatrix gc --max-size "$STORE_SIZE"
  artifacts:
    paths: [shards]
    when: always
    expire_in: 1 week

merge:
  stage: report
  when: always
  # Each night adds to the history of the one before.
  resource_group: nightly-history
  cache:
    key: history-$CI_COMMIT_REF_SLUG
    paths: [reports/history.sqlite]
    when: always
  script:
    - ./bootstrap linkmatrix report shards
  after_script:
    - cp -rL reports/latest nightly-reports
    - cat nightly-reports/summary.md
  artifacts:
    paths: [nightly-reports, reports/history.sqlite]
    when: always
    reports:
      junit: nightly-reports/junit.xml
