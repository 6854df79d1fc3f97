# Add to .gitlab-ci.yml, and commit a policy as .gitlab/subagent-gate.toml on the target branch first. Set two masked
# CI/CD variables: ANTHROPIC_API_KEY, and REVIEW_TOKEN, a project access token with the api scope, to post the review.
review:
  image: node:22-bookworm
  timeout: 30m
  rules:
    # The users behind access tokens, and the usual names of bots that update dependencies.
    - &not-for-bots
      if: $GITLAB_USER_LOGIN =~ /^(project|group)_\d+_bot|renovate|dependabot/
      when: never
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # The gate exits 75 only if every error is bad luck, such as an overloaded API.
  retry:
    max: 1
    exit_codes: 75
  variables:
    GIT_DEPTH: "0"
  before_script:
    - apt-get update -qq && apt-get install -y -qq jq pipx
    - PIPX_BIN_DIR=/usr/local/bin pipx install "git+https://github.com/YOUR-ORG/subagent-otel.git@v0.2.0"
    - npm install --global @anthropic-ai/claude-code
  script:
    # These files are kept out of the checkout that claude reviews. Jobs on a shell runner share a home.
    - git fetch --quiet origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - git show FETCH_HEAD:.gitlab/subagent-gate.toml >~/"policy-$CI_JOB_ID.toml"
    - >-
      env -u REVIEW_TOKEN
      subagent-gate --policy ~/"policy-$CI_JOB_ID.toml" --enforce --recover 1 --retryable-exit-code 75 --junit subagent-gate.xml
      --record subagent-record.json --
      claude -p "Review the changes since $CI_MERGE_REQUEST_DIFF_BASE_SHA, with one subagent for each area."
      --output-format stream-json --verbose
      --allowedTools "Agent,SendMessage,Read,Grep,Glob,Bash(git diff *),Bash(git log *)"
      </dev/null >~/"output-$CI_JOB_ID.jsonl"
  after_script:
    # Artifacts must be in the project's folder. Transcripts hold prompts, code and tool output, so take this
    # session's alone: a shell runner keeps those of other projects too.
    - rm -rf claude-run && mkdir claude-run && mv ~/"output-$CI_JOB_ID.jsonl" claude-run/output.jsonl
    - session=$(jq -rn 'first(inputs.session_id // empty)' claude-run/output.jsonl)
    - (cd ~/.claude && cp -R --parents projects/*/"${session:?}"* "$OLDPWD/claude-run/")
    # GitLab runs a line that starts with a slash as a quick action, such as /merge. The sed leaves it as text.
    - >-
      jq -rs 'map(select(.type == "result")) | last | select(.is_error == false) | .result // empty'
      claude-run/output.jsonl | sed 's|^\([[:space:]]*\)/|\1\\/|' >claude-run/review.md
    - >-
      if [ -s claude-run/review.md ]; then
      curl --fail --silent --show-error --output /dev/null --header "PRIVATE-TOKEN: $REVIEW_TOKEN"
      --data-urlencode body@claude-run/review.md
      "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes";
      fi
  artifacts:
    when: always
    access: developer
    expire_in: 7 days
    paths:
      - claude-run/
      - subagent-record.json
    reports:
      junit: subagent-gate.xml

# The record has outcomes and figures, and no content. Many of them make a report: see docs/history.md.
# All of one job's artifacts expire together, so this job keeps it for longer than the transcripts.
keep-record:
  image: alpine:3
  needs: [review]
  rules:
    - *not-for-bots
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: always
  variables:
    GIT_STRATEGY: none
  script:
    - echo "Keeping the record."
  artifacts:
    expire_in: 90 days
    paths:
      - subagent-record.json
