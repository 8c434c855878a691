site_name: jc-envs
site_description: A gym for the memory of LLM agents
use_directory_urls: false  # So that the built pages open from the disk.
strict: true
hooks: [docs/hooks.py]
watch: [README.md, CHANGELOG.md]
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Fonts would be fetched from the network.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: indigo}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: indigo}

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search

nav:
  - Home: index.md
  - concepts.md
  - Tutorials:
      - tutorials/train.md
      - tutorials/compare.md
      - tutorials/own-agent.md
      - tutorials/own-memory.md
      - tutorials/audit.md
  - Policies:
      - keeping.md
      - memories.md
      - modes.md
      - pruning.md
      - trainers.md
  - Compare:
      - running-studies.md
      - forecast.md
      - protocols.md
      - reports.md
      - statistics.md
      - explain.md
  - Care for a store:
      - lint.md
      - audit.md
  - Who acts:
      - models.md
      - local-models.md
      - acting.md
      - model-free.md
      - extending.md
  - Tasks:
      - environments.md
      - evidence.md
      - labels.md
      - own-env.md
      - data.md
  - Results:
      - results.md
      - results/keeping.md
      - results/real-model.md
      - results/evidence.md
      - results/lint.md
      - results/audit.md
      - results/pruning.md
      - results/model-stage.md
      - results/experience.md
      - results/modes.md
      - results/errors.md
  - Project:
      - papers.md
      - studies.md
      - changelog.md
      - upgrading.md
      - contributing.md
  - Reference:
      - reference/command.md
      - reference/settings.md
      - Environments:
          - reference/ids.md
          - reference/jointcore.md
          - reference/hidden-rule.md
          - reference/alfworld.md
          - reference/webshop.md
          - reference/scienceworld.md
          - reference/evidence.md
          - reference/labels.md
      - Python:
          - reference/core.md
          - reference/wrappers.md
          - reference/keeping.md
          - reference/pruning.md
          - reference/agents.md
          - reference/stores.md
          - reference/experiments.md
          - reference/data.md
