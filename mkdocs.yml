site_name: Ebbtide
site_dir: dist/site
strict: true
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

nav:
  - index.md
  - tutorial.md
  - concepts.md
  - limits.md
  - Guides:
      - guides/deploy.md
      - guides/move-over.md
      - guides/approval.md
      - guides/monorepo.md
      - guides/recover-state.md
      - guides/clean-up.md
      - guides/size-requests.md
      - guides/kustomize.md
      - guides/knative.md
      - guides/lambda.md
  - Stacks:
      - reference/stacks.md
      - reference/sources.md
      - reference/engines.md
      - reference/state.md
      - reference/workspaces.md
      - reference/pods.md
  - Any workload:
      - reference/cleanup.md
      - reference/undo.md
      - reference/sizing.md
      - reference/defaults.md
      - reference/scratch.md
  - Operating:
      - reference/running.md
      - reference/status.md
      - reference/queues.md
      - scale.md
  - Looking up:
      - reference/commands.md
      - reference/settings.md
      - reference/fields.md
      - reference/annotations.md
      - reference/events.md
      - reference/input.md
  - Internals:
      - benchmarks.md
      - internals/faults.md
      - internals/architecture.md
      - internals/adding-a-function.md
