#!/usr/bin/env bash
# Turns the action's inputs into one subagent-gate command. No set -u: to macOS's bash, an empty array is unset.
set -eo pipefail

unusable() {
  echo "::error title=subagent-gate::$1"
  echo "verdict=unjudged" >>"$GITHUB_OUTPUT"
  exit 2
}

# Sets `words`. Inside an array a pipe or a second command is a syntax error, so none can be silently dropped.
split() {
  words=()
  bash -n <<<"words=($2"$'\n)' 2>/dev/null || unusable "$1 must be plain words, quoted as in bash. Put pipes and redirections in a script."
  eval "words=($2"$'\n)'
}

switch() {
  case $2 in
    true) options+=("--$1") ;;
    false | "") ;;
    *) unusable "$1 must be true or false." ;;
  esac
}

# A job can use the action twice, and many jobs' records can be downloaded into one folder.
gate() {
  local record=${GATE_RECORD:-$RUNNER_TEMP/subagent-records/record-$GITHUB_RUN_ID-$RANDOM$RANDOM.json}
  echo "record=$record" >>"$GITHUB_OUTPUT"
  exec "$GATE_PROGRAM" --record "$record" "${options[@]}" "$@"
}

# The plugin takes nothing but a policy, so the inputs are written into a copy of it.
set_up_the_guard() {
  [[ -f $GATE_POLICY ]] || unusable "setup needs a policy, and there is no such file."
  [[ -z $GATE_PATH$GATE_COMMAND$GATE_ARGS ]] || unusable "setup takes no path, command or args. Put the limits in the policy."
  if [[ $GATE_REPORT_ONLY == true ]]; then
    GATE_ENFORCE=false
    GATE_RECOVER=0
  fi
  local commands policy
  commands=$(dirname "$GATE_PROGRAM")
  policy=$(mktemp "$RUNNER_TEMP/guard-policy.XXXXXX")
  {
    [[ -z $GATE_ENFORCE ]] || echo "enforce = $GATE_ENFORCE"
    [[ -z $GATE_RECOVER ]] || echo "recover = $GATE_RECOVER"
    sed "${GATE_ENFORCE:+/^ *enforce *=/d;}${GATE_RECOVER:+/^ *recover *=/d;}" "$GATE_POLICY"
  } >"$policy"
  "$commands/subagent-guard" --check "$policy" || unusable "The guard cannot use the policy."
  echo "SUBAGENT_GUARD_POLICY=$policy" >>"$GITHUB_ENV"
  # A hook that runs leaves a file beside the policy, by which the step that judges knows that the guard was there.
  mkdir "$policy.bin"
  printf '#!/usr/bin/env bash\ntrue >%q\nexec %q "$@"\n' "$policy.ran" "$commands/subagent-guard" >"$policy.bin/subagent-guard"
  chmod +x "$policy.bin/subagent-guard"
  printf '%s\n' "$commands" "$policy.bin" >>"$GITHUB_PATH"
  echo "plugin-dir=$(cd "$GITHUB_ACTION_PATH/../guard-plugin" && pwd)" >>"$GITHUB_OUTPUT"
}

[[ $GATE_ENFORCE =~ ^(true|false)?$ ]] || unusable "enforce must be true or false."
[[ $GATE_RECOVER =~ ^[0-9]*$ ]] || unusable "recover must be a whole number."
[[ $GATE_SETUP =~ ^(true|false)?$ ]] || unusable "setup must be true or false."
if [[ $GATE_SETUP == true ]]; then
  set_up_the_guard
  exit 0
fi

split args "$GATE_ARGS"
options=("${words[@]}")
[[ " ${options[*]}" != *" --record"* ]] || unusable "Name the record's file with the input record, and not in args."
switch report-only "$GATE_REPORT_ONLY"
switch export "$GATE_EXPORT"
[[ -z $GATE_POLICY ]] || options+=(--policy "$GATE_POLICY")
[[ -z $GATE_JUNIT ]] || options+=(--junit "$GATE_JUNIT")
[[ $GATE_IF_EMPTY == error || $GATE_IF_EMPTY == skip ]] || unusable "if-empty must be error or skip."

paths=()
while read -r line; do
  [[ -z $line ]] || paths+=("$line")
done <<<"$GATE_PATH"

if [[ -n $GATE_COMMAND ]]; then
  [[ ${#paths[@]} == 0 ]] || unusable "Give either path or command, not both."
  [[ $GATE_ENFORCE != true ]] || options+=(--enforce)
  [[ $GATE_ENFORCE != false ]] || options+=(--no-enforce)
  [[ -z $GATE_RECOVER ]] || options+=(--recover "$GATE_RECOVER")
  split command "$GATE_COMMAND"
  if [[ -n $GATE_STDOUT ]]; then
    mkdir -p "$(dirname "$GATE_STDOUT")"
    exec >"$GATE_STDOUT"
  fi
  gate -- "${words[@]}"
fi

if [[ $GATE_ENFORCE == true || $GATE_RECOVER == *[1-9]* ]]; then
  [[ -n $SUBAGENT_GUARD_POLICY ]] || unusable "enforce and recover act while claude runs. Add a step with setup: true before it."
  [[ $GATE_RECOVER != *[1-9]* ]] || options+=(--forgive-recovered)
fi

if [[ ${#paths[@]} == 0 ]]; then
  why="path is empty, so claude did not run. claude-code-action skips a pull request that edits its own workflow."
  if [[ $GATE_IF_EMPTY == skip ]]; then
    echo "::notice title=subagent-gate::Skipped: $why"
    echo "verdict=skipped" >>"$GITHUB_OUTPUT"
    exit 0
  fi
  echo "$why To allow that, set if-empty: skip."
  paths=("")
fi

if [[ -n $SUBAGENT_GUARD_POLICY && -d $SUBAGENT_GUARD_POLICY.bin && ! -e $SUBAGENT_GUARD_POLICY.ran && $GATE_REPORT_ONLY != true ]]; then
  (gate "${paths[@]}") # If it gives no pass, that stands.
  why="The guard was set up and did not run, so there is no pass. Give the output plugin-dir to claude's --plugin-dir, as the last one, and look for disableAllHooks in the settings."
  echo "**$why**" >>"$GITHUB_STEP_SUMMARY"
  unusable "$why"
fi
gate "${paths[@]}"
