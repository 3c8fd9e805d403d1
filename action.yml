name: warpgrind
description: Runs CUDA tests on the CPU, finds memory errors and races, and shows each finding beside its line
branding: {icon: search, color: green}

inputs:
  command:
    description: The shell commands to check, such as `pytest tests`. Every process that they start is checked
    required: true
  options:
    description: Options for the run, such as `--arch sm_80 --timeout 1800`
  build:
    description: Shell commands that build the project, to run under `warpgrind build` first
  build-options:
    description: Options for `warpgrind build`
    default: --ptx-only
  package:
    description: The path or URL of a wheel to install, in place of the action's own version of warpgrind
  sarif:
    description: The file for the findings
    default: warpgrind.sarif
  upload:
    description: "Whether to send that file to code scanning, which needs the permission `security-events: write`"
    default: "true"
  category:
    description: Keeps the findings of one job apart from those of another in code scanning
    default: warpgrind

outputs:
  status:
    description: warpgrind's exit status
    value: ${{ steps.check.outputs.status }}

runs:
  using: composite
  steps:
    - name: Look for a released wheel
      id: find
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" find'
      env:
        PACKAGE: ${{ inputs.package }}
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}

    - id: cache
      if: steps.find.outputs.key != ''
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.find.outputs.key }}
        path: ${{ steps.find.outputs.folder }}

    - name: Compile warpgrind
      id: compile
      if: steps.find.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" compile'

    # Now, since the end of a job that fails saves nothing.
    - if: steps.compile.outcome == 'success'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.find.outputs.key }}
        path: ${{ steps.find.outputs.folder }}

    - name: Install warpgrind
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" install'
      env:
        PACKAGE: ${{ inputs.package }}

    - name: Build the project
      if: inputs.build != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" build'
      env:
        COMMAND: ${{ inputs.build }}
        OPTIONS: ${{ inputs.build-options }}

    - name: Run under warpgrind
      id: check
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" check'
      env:
        COMMAND: ${{ inputs.command }}
        OPTIONS: ${{ inputs.options }}
        SARIF: ${{ inputs.sarif }}

    - if: ${{ !cancelled() && inputs.upload == 'true' && steps.check.outputs.reported == 'true' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ inputs.sarif }}
        category: ${{ inputs.category }}
