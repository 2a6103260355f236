name: diffcut
description: Replay a stream through an SDK with a pull request and without it, cut at every point, and comment on what changed.

# docs/ci.md has the workflows. Inputs reach the scripts through `env` alone: an expression
# inside a script would let a branch's name run as code.
inputs:
  mode:
    description: "`verify` finds out what a change does, `measure` runs `diffcut compare` with one probe, `report` merges saved results and exits as they say, and `comment` posts them. Defaults to `verify`, or to `measure` if `probe` is given."
  probe:
    description: A probe's file or a built-in's name. To measure, give one. To verify, give any number, one on each line.
  candidate:
    description: To verify or measure, the source of the build under test.
    default: .
  baseline:
    # A declared default could not be told from the same value given by the user.
    description: The source of the build to compare with. To measure, it defaults to `latest`. To verify, it defaults to whichever shows the change alone.
  budget:
    description: To verify, the seconds after which to stop searching. By default the search finishes.
  onto-release:
    description: To measure, `true` lays the candidate's change on the latest release.
    default: "false"
  expect-fix:
    description: To verify or measure, `true` fails unless a problem is fixed, at all of its cuts.
    default: "false"
  expect-same:
    description: To verify or measure, `true` fails on any difference.
    default: "false"
  shard:
    description: To measure, this job's share of the cuts, as I/N.
  as-of:
    description: To verify or measure, the date or time at which to freeze dependencies.
  index-url:
    description: To verify or measure, the registry of the package.
  args:
    description: Further arguments of `diffcut verify` or `diffcut compare`, one on each line and unquoted.
  results:
    description: The folder of result files. Defaults to `diffcut-results` in the runner's temporary folder.
  pr:
    description: To comment, OWNER/REPO#N or a URL. Defaults to the pull request behind the event.
  token:
    description: To comment, a token that may write to pull requests. No other mode is given it.
    default: ${{ github.token }}

outputs:
  results:
    description: The folder of result files.
    value: ${{ steps.prepare.outputs.results }}
  exit-code:
    description: The exit code of `diffcut verify`, `diffcut compare` or `diffcut report`.
    value: ${{ steps.measure.outputs.exit-code || steps.report.outputs.exit-code }}
  outcome:
    description: What verifying found, one of regressed, fixed, changed, no-change, not-reached and nothing-shipped. It is empty if diffcut could not tell.
    value: ${{ steps.measure.outputs.outcome }}
  comment-url:
    description: The URL of the first comment.
    value: ${{ steps.comment.outputs.url }}

runs:
  using: composite
  steps:
    - id: prepare
      name: Check the inputs
      shell: bash
      env:
        MODE: ${{ inputs.mode }}
        PROBE: ${{ inputs.probe }}
        ONTO_RELEASE: ${{ inputs.onto-release }}
        EXPECT_FIX: ${{ inputs.expect-fix }}
        EXPECT_SAME: ${{ inputs.expect-same }}
        SHARD: ${{ inputs.shard }}
        BUDGET: ${{ inputs.budget }}
        RESULTS: ${{ inputs.results }}
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        if [[ -z $MODE ]]; then
          [[ $PROBE ]] && MODE=measure || MODE=verify
        fi
        RESULTS=${RESULTS:-$RUNNER_TEMP/diffcut-results}
        [[ $RESULTS != *$'\n'* ]] || refuse "results must be one folder."
        [[ $RESULTS == /* ]] || RESULTS=$PWD/$RESULTS
        case $MODE in
          verify | measure)
            if [[ $MODE == verify ]]; then
              [[ -z $SHARD ]] || refuse "shard does not go with mode: verify, which has no fixed plan to divide. Remove shard, or use mode: measure."
              [[ $ONTO_RELEASE == false ]] || refuse "onto-release does not go with mode: verify, which puts the change onto the release by itself. Remove onto-release."
            else
              [[ $PROBE ]] || refuse "Give probe: a probe's file or a built-in's name. With mode: verify, diffcut finds the probes itself."
              [[ $ONTO_RELEASE =~ ^(true|false)$ ]] || refuse "onto-release must be true or false."
              [[ -z $BUDGET ]] || refuse "budget does not go with mode: measure, which runs its whole plan. Remove budget, or use mode: verify."
            fi
            [[ $EXPECT_FIX =~ ^(true|false)$ ]] || refuse "expect-fix must be true or false."
            [[ $EXPECT_SAME =~ ^(true|false)$ ]] || refuse "expect-same must be true or false."
            case $GITHUB_EVENT_NAME in pull_request_target | workflow_run)
              refuse "Measuring runs the candidate's code, and $GITHUB_EVENT_NAME would give it this repository's rights. Measure on pull_request."
            esac
            ;;
          report | comment)
            shopt -s nullglob
            files=("$RESULTS"/{,*/}*.json{,.xz})
            refusals=("$RESULTS"/{,*/}*.refused)
            if [[ $MODE == comment ]] && ((${#refusals[@]} && !${#files[@]})); then
              echo "::notice::The measuring job gave no result, so nothing was posted. Its summary says why."
              exit 0
            fi
            ((${#files[@]})) ||
              refuse "There is no result file in $RESULTS. Check that the measuring job saved one, and that it was downloaded there."
            ;;
          *) refuse "mode must be verify, measure, report or comment." ;;
        esac
        echo "mode=$MODE" >> "$GITHUB_OUTPUT"
        echo "results=$RESULTS" >> "$GITHUB_OUTPUT"

    - id: install
      name: Install diffcut
      if: steps.prepare.outputs.mode != ''
      shell: bash
      env:
        MODE: ${{ steps.prepare.outputs.mode }}
      run: |
        # -I keeps the working folder, which may hold a pull request's files, off the import path.
        if ! python3 -I -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
          echo "::error::diffcut needs Python 3.11 or later as python3. Run actions/setup-python first."
          exit 2
        fi
        pins=measure
        [[ $MODE == verify || $MODE == measure ]] || pins=comment
        venv=$RUNNER_TEMP/diffcut-$pins-$(cksum <<< "$GITHUB_ACTION_PATH" | cut -d ' ' -f 1)
        if [[ ! -x $venv/bin/diffcut ]]; then
          python3 -I -m venv "$venv"
          install=("$venv/bin/python" -I -m pip install --quiet --no-compile --disable-pip-version-check --no-deps)
          "${install[@]}" --require-hashes --only-binary :all: -r "$GITHUB_ACTION_PATH/action/$pins.txt"
          # An isolated build would fetch the latest build backend.
          "${install[@]}" --no-index --no-build-isolation "$GITHUB_ACTION_PATH"
        fi
        echo "diffcut=$venv/bin/diffcut" >> "$GITHUB_OUTPUT"

    - id: measure
      name: Measure
      if: steps.prepare.outputs.mode == 'verify' || steps.prepare.outputs.mode == 'measure'
      shell: bash
      env:
        DIFFCUT: ${{ steps.install.outputs.diffcut }}
        RESULTS: ${{ steps.prepare.outputs.results }}
        MODE: ${{ steps.prepare.outputs.mode }}
        PROBE: ${{ inputs.probe }}
        CANDIDATE: ${{ inputs.candidate }}
        BASELINE: ${{ inputs.baseline }}
        BUDGET: ${{ inputs.budget }}
        ONTO_RELEASE: ${{ inputs.onto-release }}
        EXPECT_FIX: ${{ inputs.expect-fix }}
        EXPECT_SAME: ${{ inputs.expect-same }}
        SHARD: ${{ inputs.shard }}
        AS_OF: ${{ inputs.as-of }}
        INDEX_URL: ${{ inputs.index-url }}
        ARGS: ${{ inputs.args }}
      run: |
        if [[ $MODE == verify ]]; then
          name=verify subject=${CANDIDATE:=.} options=(verify)
          while read -r line; do
            [[ -z $line ]] || options+=("--probe=$line")
          done <<< "$PROBE"
        else
          name=${PROBE##*/}${SHARD:+-${SHARD/\//-of-}} subject=$PROBE options=(compare "--candidate=$CANDIDATE")
          BASELINE=${BASELINE:-latest}
        fi
        file=$RESULTS/${name//[^A-Za-z0-9_-]/-}.json
        rm -f "$file" "${file%.json}.refused"  # An earlier result must not pass for this run's.
        options+=(--format=markdown "--output=$file")
        [[ -z $BASELINE ]] || options+=("--baseline=$BASELINE")
        [[ -z $BUDGET ]] || options+=("--budget=$BUDGET")
        [[ $ONTO_RELEASE == false ]] || options+=(--onto-release)
        [[ $EXPECT_FIX == false ]] || options+=(--expect-fix)
        [[ $EXPECT_SAME == false ]] || options+=(--expect-same)
        [[ -z $SHARD ]] || options+=("--shard=$SHARD")
        [[ -z $AS_OF ]] || options+=("--as-of=$AS_OF")
        [[ -z $INDEX_URL ]] || options+=("--index-url=$INDEX_URL")
        # A checkout does not know which branch its pull request is meant for.
        checkout=.
        [[ ! -d $CANDIDATE ]] || checkout=$CANDIDATE
        if [[ $GITHUB_BASE_REF ]]; then
          base=origin/$GITHUB_BASE_REF
          # Once the pull request is merged, both parents of GitHub's trial merge are merge bases,
          # and git may pick the one that makes the base branch's commits look like the change.
          if [[ $(git -C "$checkout" rev-parse HEAD 2> /dev/null) == "$GITHUB_SHA" ]] &&
            git -C "$checkout" merge-base --is-ancestor HEAD^2 "$base" 2> /dev/null; then
            base=$(git -C "$checkout" rev-parse HEAD^1)
          fi
          if [[ -e $CANDIDATE && ($MODE == verify || $ONTO_RELEASE == true || $BASELINE == merge-base) ]]; then
            options+=("--base=$base")
          fi
          # A change does not set its own check. `verify` sees to that by itself.
          if [[ $MODE == measure ]] && start=$(git -C "$checkout" merge-base HEAD "$base" 2> /dev/null); then
            subject+=@$start
          elif [[ $MODE == measure && $(git -C "$checkout" rev-parse --is-shallow-repository 2> /dev/null) == true ]]; then
            echo "::error::The probe and the project file come from the base branch, which this checkout lacks. Give the checkout step fetch-depth: 0."
            exit 2
          fi
        fi
        while read -r line; do
          [[ -z $line ]] || options+=("$line")
        done <<< "$ARGS"

        mkdir -p "$RESULTS"
        work=$(mktemp -d)
        mkfifo "$work/messages"
        tee "$work/log" < "$work/messages" >&2 &
        "$DIFFCUT" "${options[@]}" -- "$subject" > "$work/report" 2> "$work/messages" &
        pid=$!
        # A cancelled job signals this shell alone. Told of it, diffcut saves the rows that it has.
        trap 'trap "" INT TERM; kill -TERM "$pid"; cancelled=1' INT TERM
        code=0 cancelled=
        wait "$pid" || code=$?
        [[ -z $cancelled ]] || wait "$pid" || code=$?
        wait
        tee -a "$GITHUB_STEP_SUMMARY" < "$work/report"
        if [[ ! -f $file && $code != 0 ]]; then
          touch "${file%.json}.refused"
          # Indented, so that it is shown as it is. It may quote a pull request's text.
          { printf '**diffcut gave no result.**\n\n'; sed -n '/^diffcut[a-z ]*: /,$s/^/    /p' "$work/log"; } >> "$GITHUB_STEP_SUMMARY"
        fi
        rm -r "$work"
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        # An interrupted run has a file too, but what it left out may hold a regression.
        if [[ $MODE == verify && -f $file && $code != 130 ]]; then
          python3 -I -c 'import json, sys; print("outcome=" + (json.load(sys.stdin.buffer)["outcome"] or ""))' \
            < "$file" >> "$GITHUB_OUTPUT"
        fi
        exit "$code"

    - id: report
      name: Report
      if: steps.prepare.outputs.mode == 'report'
      shell: bash
      env:
        DIFFCUT: ${{ steps.install.outputs.diffcut }}
        RESULTS: ${{ steps.prepare.outputs.results }}
      run: |
        shopt -s nullglob
        code=0
        "$DIFFCUT" report "$RESULTS"/{,*/}*.json{,.xz} --format=markdown >> "$GITHUB_STEP_SUMMARY" || code=$?
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        exit "$code"

    - id: comment
      name: Comment
      if: steps.prepare.outputs.mode == 'comment'
      shell: bash
      env:
        DIFFCUT: ${{ steps.install.outputs.diffcut }}
        RESULTS: ${{ steps.prepare.outputs.results }}
        PR: ${{ inputs.pr }}
        GH_TOKEN: ${{ inputs.token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.token }}
      run: |
        # The pull request comes from GitHub, never from the artifact, which a fork could forge.
        if [[ -z $PR && $GITHUB_EVENT_NAME == workflow_run ]]; then
          # The event lists no pull request for a fork, so look for the one at the measured commit.
          run=$(jq -c .workflow_run "$GITHUB_EVENT_PATH")
          head=$(jq -r '"\(.head_repository.owner.login):\(.head_branch)" | @uri' <<< "$run")
          pulls=$(curl --silent --show-error --fail --retry 3 --max-time 60 \
            --header @- "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pulls?state=open&per_page=100&head=$head" \
            <<< "Authorization: Bearer $GH_TOKEN")
          number=$(jq -r --argjson run "$run" '
            map(select(.head.sha == $run.head_sha and .head.repo.full_name == $run.head_repository.full_name))
            | map(.number | tostring) | join(" and ")' <<< "$pulls")
          case $number in
            "") echo "::notice::No open pull request is still at the measured commit, so nothing was posted."; exit 0 ;;
            *and*) echo "::error::Pull requests $number are at the measured commit. Close all but one, or give pr."; exit 2 ;;
          esac
          PR=$GITHUB_REPOSITORY#$number
          DIFFCUT_HEAD_SHA=$(jq -r .head_sha <<< "$run")
        elif [[ -z $PR ]]; then
          number=$(jq -r '.pull_request.number // ""' "$GITHUB_EVENT_PATH")
          [[ $number ]] || { echo "::error::A $GITHUB_EVENT_NAME event has no pull request. Give pr."; exit 2; }
          PR=$GITHUB_REPOSITORY#$number
          DIFFCUT_HEAD_SHA=$(jq -r '.pull_request.head.sha // ""' "$GITHUB_EVENT_PATH")
        fi
        export DIFFCUT_HEAD_SHA
        shopt -s nullglob
        urls=$("$DIFFCUT" comment "$RESULTS"/{,*/}*.json{,.xz} "--pr=$PR")
        echo "$urls"
        echo "url=${urls%%$'\n'*}" >> "$GITHUB_OUTPUT"
