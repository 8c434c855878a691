site_name: jc-envs
site_description: Which memory policy should your LLM agent use, and which of its memories do harm?
use_directory_urls: false  # So that the built pages open from the disk.
strict: true
hooks: [docs/hooks.py]
watch: [README.md]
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
  - Tutorials:
      - tutorials/compare.md
      - tutorials/own-memory.md
      - tutorials/audit.md
  - concepts.md
  - Compare:
      - running-studies.md
      - reports.md
      - statistics.md
      - protocols.md
      - memories.md
      - modes.md
      - pruning.md
      - model-free.md
      - extending.md
  - Find harm:
      - audit.md
      - explain.md
  - Models:
      - models.md
      - local-models.md
      - acting.md
  - Tasks:
      - environments.md
      - evidence.md
      - data.md
  - Results:
      - results.md
      - results/evidence.md
      - results/real-model.md
      - results/pruning.md
      - results/audit.md
      - results/experience.md
      - results/modes.md
      - results/errors.md
      - results/model-stage.md
  - Project:
      - papers.md
      - studies.md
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
      - Python:
          - reference/core.md
          - reference/wrappers.md
          - reference/pruning.md
          - reference/agents.md
          - reference/experiments.md
          - reference/data.md
